//! From the path that a caller wrote to one in a granted folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use toolcrib_sdk::files::mounts;
use toolcrib_sdk::{Error, Result, json};

use crate::host::Failure;

/// An absolute path, with no `.` or `..`, inside a granted folder.
pub struct Place(pub PathBuf);

impl Place {
    pub fn to_read(path: &str) -> Result<Self> {
        Self::locate(path, false)
    }

    pub fn to_write(path: &str) -> Result<Self> {
        Self::locate(path, true)
    }

    /// The place that `path` names, or without one every granted folder.
    pub fn or_all(path: Option<String>) -> Result<Vec<Self>> {
        match path {
            None if !mounts().is_empty() => Ok(mounts().into_iter().map(|mount| Self(mount.path)).collect()),
            path => Self::to_read(&path.unwrap_or_default()).map(|place| vec![place]),
        }
    }

    /// A relative path starts at the first granted folder.
    fn locate(text: &str, write: bool) -> Result<Self> {
        if Path::new(text).starts_with("~") {
            return Err(Error::invalid_input("`~` has no meaning here; `list` with no path shows the granted folders"));
        }
        let mounts = mounts();
        let mut path = PathBuf::from("/");
        for part in mounts.first().map_or(Path::new("/"), |first| &first.path).join(text).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
        }
        let holders = mounts.iter().filter(|mount| path.starts_with(&mount.path));
        let (why, folder) = match holders.max_by_key(|mount| mount.path.as_os_str().len()) {
            Some(mount) if mount.is_writable || !write => return Ok(Self(path)),
            Some(mount) => (format!("is in {}, which is granted only for reading", mount.path.display()), &*mount.path),
            None => {
                let granted: Vec<_> = mounts.iter().map(|mount| mount.path.to_string_lossy()).collect();
                let granted = if granted.is_empty() { "there are none".into() } else { granted.join(", ") };
                (format!("is outside the granted folders: {granted}"), path.parent().unwrap_or(&path))
            }
        };
        let error = Error::new(format!("{} {why}", path.display())).with_code("permission_denied");
        // A mount says nothing of where its folder is on the host.
        let entry = if mounts.iter().any(|it| it.path == folder) {
            json!({"mount": folder, "path": "…", "write": true})
        } else {
            json!({"path": folder, "write": write})
        };
        Err(error.with_detail("allow", json!({"files": [entry]})))
    }

    pub fn text(&self) -> String {
        self.0.to_string_lossy().into_owned()
    }

    /// Opens a regular file. Opening a named pipe would wait for ever.
    pub fn open(&self) -> Result<File> {
        match self.explain(fs::metadata(&self.0))? {
            metadata if metadata.is_dir() => Err(self.fault("is a folder; use `list` on it")),
            metadata if metadata.is_file() => self.explain(File::open(&self.0)),
            _ => Err(self.fault("is not a regular file")),
        }
    }

    /// Whether it is a granted folder, or has one below it.
    pub fn holds_a_grant(&self) -> bool {
        mounts().iter().any(|mount| mount.path.starts_with(&self.0))
    }

    /// Creates the folders above it that are missing, and does `change`. If that fails, they are removed again.
    pub fn with_parents<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_missing = |folder: &&Path| fs::metadata(folder).is_err_and(|cause| cause.kind() == ErrorKind::NotFound);
        let missing: Vec<_> = self.0.ancestors().skip(1).take_while(is_missing).collect();
        let created = missing.first().map_or(Ok(()), fs::create_dir_all);
        let outcome = self.explain(created).and_then(|()| change());
        if outcome.is_err() {
            for folder in missing {
                let _ = fs::remove_dir(folder);
            }
        }
        outcome
    }

    /// The outcome of a change that the host has made here.
    pub fn explain_change<T>(&self, result: Result<T, Failure>) -> Result<T> {
        result.map_err(|failure| {
            let error = self.fault(&failure.what);
            if failure.is_denied { error.with_code("permission_denied") } else { error }
        })
    }

    pub fn fault(&self, what: &str) -> Error {
        Error::new(format!("{} {what}", self.0.display()))
    }

    pub fn explain<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => self.fault("does not exist"),
            ErrorKind::NotADirectory => self.fault("is not a folder, or is below a file"),
            ErrorKind::StorageFull => self.fault("cannot be made, since the disk is full; make room"),
            ErrorKind::PermissionDenied => self
                .fault("is refused: it has a link that is absolute or leads out of the granted folder, or the system denies it")
                .with_code("permission_denied"),
            _ => self.fault(&format!("cannot be used: {cause}")),
        })
    }
}
