//! Checks the files that a plugin's settings grant it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use toolcrib_sandbox::{Binary, FolderGrant};

use super::built_in;
use super::stamp::FileStamp;
use crate::config::{ConfigError, PluginSettings, resolve_path};
use crate::protected::{Grantee, Guard, check_read_only_folders_are_not_writable};

/// The files that a plugin may reach, once the guard has admitted them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileAccess {
    folders: Vec<FolderGrant>,
    spec: Option<SpecFile>,
}

/// The OpenAPI document of `builtin:openapi`.
#[derive(Debug, Clone, PartialEq)]
struct SpecFile {
    /// The document's path, with links resolved.
    path: PathBuf,
    /// The stamp makes the plugin differ, and so reload, when the document changes.
    stamp: Option<FileStamp>,
}

impl FileAccess {
    /// Checks the folders that `settings` grant, and the OpenAPI document `spec`. `writable` has every folder that any
    /// plugin may write, with links resolved.
    pub fn admit(
        settings: &PluginSettings,
        spec: Option<&Path>,
        guard: &Guard,
        writable: &[PathBuf],
    ) -> Result<Self, ConfigError> {
        let mut folders = Vec::new();
        for rule in &settings.allow.files {
            folders.push(guard.admit_folder(rule, Grantee::Plugin, writable)?);
        }
        check_mounts_differ(&folders)?;
        check_read_only_folders_are_not_writable(&folders)?;
        let spec = match spec {
            Some(file) => Some(SpecFile { path: guard.admit_spec(file, writable)?, stamp: FileStamp::of(file) }),
            None => None,
        };
        Ok(Self { folders, spec })
    }

    pub fn folders(&self) -> &[FolderGrant] {
        &self.folders
    }

    pub fn spec_file(&self) -> Option<&Path> {
        self.spec.as_ref().map(|spec| spec.path.as_path())
    }
}

fn check_mounts_differ(folders: &[FolderGrant]) -> Result<(), ConfigError> {
    let mut mounts = HashSet::new();
    for folder in folders {
        if !mounts.insert(&folder.mount) {
            let error = ConfigError::new(format!("two folders are granted as {}", folder.mount));
            return Err(error.hint("give each a `mount` of its own"));
        }
    }
    Ok(())
}

/// Returns the file that `builtin:openapi` is configured to read, unless its `spec` is a URL. A relative path starts at
/// `folder`. No other plugin is handed a file in this way.
pub(super) fn openapi_spec_file(binary: &Binary, settings: &PluginSettings, folder: &Path) -> Option<PathBuf> {
    if !built_in::is_named(binary, "openapi") {
        return None;
    }
    let spec = settings.config.get("spec")?.as_str()?;
    if spec.contains("://") {
        return None;
    }
    resolve_path(spec, folder).ok()
}
