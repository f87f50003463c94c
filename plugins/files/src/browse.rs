//! Looking at folders and at files' facts.

use std::fs::{self, FileType};

use jiff::Timestamp;
use toolcrib_sdk::files::mounts;
use toolcrib_sdk::{Result, data, tool};

use crate::place::Place;
use crate::skipped::{Skipped, is_zero};

#[data]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Folder,
    Link,
    Other,
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Folder,
            _ if kind.is_symlink() => Self::Link,
            _ => Self::Other,
        }
    }
}

#[data]
pub struct Listing {
    entries: Vec<Entry>,
    /// If there are more, the `start` from which to go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<usize>,
    /// How many names could not be read.
    #[serde(default, skip_serializing_if = "is_zero")]
    skipped: usize,
    /// What was passed over, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[data]
pub struct Entry {
    name: String,
    kind: Kind,
    /// Of a file, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    /// Of a granted folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    writable: Option<bool>,
}

/// Lists the files in a folder (a directory), by name. With no path, lists the granted folders.
#[tool(read_only, open_world = false, tags("ls"))]
#[example(title = "What may be used", args = {}, hint = "the granted folders, and whether each is writable")]
pub fn list(
    /// The folder. A relative path starts at the first granted folder.
    path: Option<String>,
    /// The first entry, counted from 1.
    #[default(1)]
    start: usize,
    /// The most entries.
    #[default(500)]
    #[schemars(range(min = 1))]
    count: usize,
) -> Result<Listing> {
    let Some(path) = path else {
        let entries = mounts().into_iter().map(|mount| Entry {
            name: mount.path.to_string_lossy().into_owned(),
            kind: Kind::Folder,
            size: None,
            writable: Some(mount.is_writable),
        });
        return Ok(Listing { entries: entries.collect(), next: None, skipped: 0, note: None });
    };
    let place = Place::to_read(&path)?;
    let mut all: Vec<_> = place.explain(fs::read_dir(&place.0).and_then(Iterator::collect))?;
    all.sort_by_cached_key(fs::DirEntry::file_name);

    let entry = |it: &fs::DirEntry| Entry {
        name: it.file_name().to_string_lossy().into_owned(),
        kind: it.file_type().map_or(Kind::Other, Kind::from),
        size: it.metadata().ok().filter(fs::Metadata::is_file).map(|metadata| metadata.len()),
        writable: None,
    };
    let next = start.max(1).checked_add(count).filter(|&next| next <= all.len());
    let entries = all.iter().skip(start.saturating_sub(1)).take(count).map(entry).collect();
    let skipped = Skipped::default();
    Ok(Listing { entries, next, skipped: skipped.count(), note: skipped.note() })
}

#[data]
pub struct Facts {
    /// The absolute path.
    path: String,
    kind: Kind,
    /// In bytes.
    size: u64,
    /// In RFC 3339.
    modified: Option<String>,
    /// Whether the grant allows changing it.
    writable: bool,
    /// Where a link points.
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
}

/// Gives the kind, size and modification time of a file or folder.
#[tool(read_only, open_world = false, tags("file", "info", "metadata", "exists"))]
#[example(title = "A file", args = {"path": "notes.md"}, hint = "path, kind, size, modified, writable")]
pub fn stat(
    /// The file or folder. A relative path starts at the first granted folder.
    path: &str,
) -> Result<Facts> {
    let place = Place::to_read(path)?;
    let metadata = place.explain(place.0.symlink_metadata())?;
    Ok(Facts {
        path: place.text(),
        kind: metadata.file_type().into(),
        size: metadata.len(),
        modified: metadata.modified().ok().and_then(|time| Some(format!("{:.0}", Timestamp::try_from(time).ok()?))),
        writable: Place::to_write(path).is_ok(),
        target: place.0.read_link().ok().map(|target| target.to_string_lossy().into_owned()),
    })
}
