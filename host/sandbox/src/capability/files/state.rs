//! What one call has going on with files.

use super::change::Change;

#[derive(Default)]
pub(crate) struct FileState {
    /// The change that the built-in plugin `files` has begun and not yet committed.
    pub(super) change: Option<Change>,
    /// How many names the call's listings have left out.
    pub(super) unlisted: u32,
    /// Whether the guest has asked for `unlisted`, and so says that number in its own result.
    pub(super) is_reporting_unlisted: bool,
}

impl FileState {
    /// What the call's result has to say beside the guest's own words.
    pub fn remark(&self) -> Option<String> {
        if self.unlisted == 0 || self.is_reporting_unlisted {
            return None;
        }
        Some(format!("The plugin was not shown {} file names that are not UTF-8 or cannot be read.", self.unlisted))
    }
}
