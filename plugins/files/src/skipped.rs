//! What a listing or a search has passed over, so that its result can say so.

use crate::host;

#[derive(Default)]
pub struct Skipped {
    /// Files and folders that cannot be read, or are not text.
    pub unreadable: usize,
    /// What `.gitignore` files leave out, and `.git`.
    pub ignored: usize,
    /// Links that were not followed.
    pub links: usize,
    /// Lines of which only the start was searched.
    pub long_lines: usize,
}

impl Skipped {
    /// How many files were left out though nobody chose that.
    pub fn count(&self) -> usize {
        self.unreadable + host::unlisted() as usize
    }

    /// Says in words what was passed over, if anything was.
    pub fn note(&self) -> Option<String> {
        let kinds = [
            (host::unlisted() as usize, "names left out, as they are not UTF-8 or cannot be read"),
            (self.unreadable, "left out, as they are not text or cannot be read"),
            (self.ignored, "left out as `.git` or by `.gitignore`, unless `include_ignored` is set"),
            (self.links, "links not followed"),
            (self.long_lines, "lines searched only in their first MiB"),
        ];
        let parts: Vec<_> = kinds
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, description)| format!("{count} {description}"))
            .collect();
        if parts.is_empty() { None } else { Some(parts.join("; ")) }
    }
}

/// For serde's `skip_serializing_if`.
pub fn is_zero(count: &usize) -> bool {
    *count == 0
}
