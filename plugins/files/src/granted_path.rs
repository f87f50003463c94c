//! From the path that a caller wrote to one in a granted folder, and the errors that name such a path.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use toolcrib_sdk::files::{Mount, mounts};
use toolcrib_sdk::{Error, Result, json};

use crate::host::Failure;

/// What a tool means to do with a path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
}

/// An absolute path, with no `.` or `..`, inside a granted folder.
pub struct GrantedPath {
    path: PathBuf,
}

impl GrantedPath {
    pub fn for_reading(path: &str) -> Result<Self> {
        Self::resolve(path, Access::Read)
    }

    pub fn for_writing(path: &str) -> Result<Self> {
        Self::resolve(path, Access::Write)
    }

    /// Where a search starts: at `path`, or without one at every granted folder.
    pub fn search_roots(path: Option<&str>) -> Result<Vec<Self>> {
        if let Some(path) = path {
            return Ok(vec![Self::for_reading(path)?]);
        }
        let mounts = mounts();
        if mounts.is_empty() {
            return Err(outside_grants_error(Path::new("/"), Access::Read, &mounts));
        }
        Ok(mounts.into_iter().map(|mount| Self { path: mount.path }).collect())
    }

    /// Resolves the path that a caller wrote. A relative path starts at the first granted folder.
    fn resolve(text: &str, access: Access) -> Result<Self> {
        if Path::new(text).starts_with("~") {
            return Err(Error::invalid_input("`~` has no meaning here; `list` with no path shows the granted folders"));
        }
        let mounts = mounts();
        let base = match mounts.first() {
            Some(first) => first.path.as_path(),
            None => Path::new("/"),
        };
        let path = normalize(&base.join(text));

        // Where granted folders are nested, the innermost decides.
        let containing = mounts.iter().filter(|mount| path.starts_with(&mount.path));
        let Some(mount) = containing.max_by_key(|mount| mount.path.as_os_str().len()) else {
            return Err(outside_grants_error(&path, access, &mounts));
        };
        if access == Access::Write && !mount.is_writable {
            let message =
                format!("{} is in {}, which is granted only for reading", path.display(), mount.path.display());
            return Err(missing_grant_error(message, &mount.path, access, &mounts));
        }
        Ok(Self { path })
    }

    pub fn as_path(&self) -> &Path {
        &self.path
    }

    pub fn to_text(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    /// Opens the file, if it is a regular one. Opening a named pipe would wait for ever.
    pub fn open(&self) -> Result<File> {
        let metadata = fs::metadata(&self.path).map_err(|cause| self.io_error(cause))?;
        if metadata.is_dir() {
            return Err(self.error("is a folder; use `list` on it"));
        }
        if !metadata.is_file() {
            return Err(self.error("is not a regular file"));
        }
        File::open(&self.path).map_err(|cause| self.io_error(cause))
    }

    /// The metadata of what is at this path. A link is not followed.
    pub fn symlink_metadata(&self) -> Result<fs::Metadata> {
        fs::symlink_metadata(&self.path).map_err(|cause| self.io_error(cause))
    }

    /// Whether this path is a granted folder, or has one below it.
    pub fn contains_granted_folder(&self) -> bool {
        mounts().iter().any(|mount| mount.path.starts_with(&self.path))
    }

    /// Creates the missing folders above this path, and does `change`. If either fails, the folders are removed again.
    pub fn with_parent_folders<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        // The innermost folder comes first.
        let missing: Vec<&Path> = self.path.ancestors().skip(1).take_while(|folder| is_missing(folder)).collect();
        let created = match missing.first() {
            Some(parent) => fs::create_dir_all(parent),
            None => Ok(()),
        };
        let outcome = match created {
            Ok(()) => change(),
            Err(cause) => Err(self.io_error(cause)),
        };
        if outcome.is_err() {
            for folder in missing {
                let _ = fs::remove_dir(folder);
            }
        }
        outcome
    }

    /// An error whose message is this path and then `problem`, such as "does not exist".
    pub fn error(&self, problem: &str) -> Error {
        Error::new(format!("{} {problem}", self.path.display()))
    }

    /// The error for a change at this path that the host could not make.
    pub fn host_error(&self, failure: Failure) -> Error {
        let error = self.error(&failure.what);
        if failure.is_denied { error.with_code("permission_denied") } else { error }
    }

    /// The error for an operation on this path that WASI could not do.
    pub fn io_error(&self, cause: io::Error) -> Error {
        match cause.kind() {
            ErrorKind::NotFound => self.error("does not exist"),
            ErrorKind::NotADirectory => self.error("is not a folder, or is below a file"),
            ErrorKind::StorageFull => self.error("cannot be made, since the disk is full; make room"),
            ErrorKind::PermissionDenied => self
                .error("is refused: it has a link that is absolute or leads out of the granted folder, or the system denies it")
                .with_code("permission_denied"),
            _ => self.error(&format!("cannot be used: {cause}")),
        }
    }
}

/// Makes `path` absolute and removes each `.` and `..`, without looking at the file system.
fn normalize(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::from("/");
    for component in path.components() {
        if component == Component::ParentDir {
            normalized.pop();
        } else {
            normalized.push(component);
        }
    }
    normalized
}

fn is_missing(path: &Path) -> bool {
    fs::metadata(path).is_err_and(|cause| cause.kind() == ErrorKind::NotFound)
}

fn outside_grants_error(path: &Path, access: Access, mounts: &[Mount]) -> Error {
    let folders: Vec<_> = mounts.iter().map(|mount| mount.path.to_string_lossy()).collect();
    let granted = if folders.is_empty() { "there are none".into() } else { folders.join(", ") };
    let message = format!("{} is outside the granted folders: {granted}", path.display());
    missing_grant_error(message, path.parent().unwrap_or(path), access, mounts)
}

/// A refusal whose details hold the entry of `allow.files` that would grant `access` to `folder`.
fn missing_grant_error(message: String, folder: &Path, access: Access, mounts: &[Mount]) -> Error {
    let is_mount = mounts.iter().any(|mount| mount.path == folder);
    let entry = if is_mount {
        // A mount says nothing of where its folder is on the host.
        json!({"mount": folder, "path": "…", "write": true})
    } else {
        json!({"path": folder, "write": access == Access::Write})
    };
    Error::new(message).with_code("permission_denied").with_detail("allow", json!({"files": [entry]}))
}
