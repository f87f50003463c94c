//! Looking at folders and at files' metadata.

use std::fs::{self, DirEntry, FileType, Metadata};
use std::io;

use jiff::Timestamp;
use toolcrib_sdk::files::mounts;
use toolcrib_sdk::{Result, data, tool};

use crate::granted_path::GrantedPath;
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
        if kind.is_file() {
            Self::File
        } else if kind.is_dir() {
            Self::Folder
        } else if kind.is_symlink() {
            Self::Link
        } else {
            Self::Other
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
        return Ok(list_granted_folders());
    };
    let folder = GrantedPath::for_reading(&path)?;
    let children = read_sorted(&folder).map_err(|cause| folder.io_error(cause))?;

    let start = start.max(1);
    let entries = children.iter().skip(start - 1).take(count).map(describe_entry).collect();
    let next_start = start.saturating_add(count);
    let next = if next_start <= children.len() { Some(next_start) } else { None };
    // A listing passes over nothing itself, but `Skipped` also reports the names that the host has left out.
    let skipped = Skipped::default();
    Ok(Listing { entries, next, skipped: skipped.count(), note: skipped.note() })
}

fn list_granted_folders() -> Listing {
    let entries = mounts().into_iter().map(|mount| Entry {
        name: mount.path.to_string_lossy().into_owned(),
        kind: Kind::Folder,
        size: None,
        writable: Some(mount.is_writable),
    });
    Listing { entries: entries.collect(), next: None, skipped: 0, note: None }
}

fn read_sorted(folder: &GrantedPath) -> io::Result<Vec<DirEntry>> {
    let mut children = fs::read_dir(folder.as_path())?.collect::<io::Result<Vec<_>>>()?;
    children.sort_by_cached_key(DirEntry::file_name);
    Ok(children)
}

fn describe_entry(child: &DirEntry) -> Entry {
    let kind = child.file_type().map_or(Kind::Other, Kind::from);
    let size = match child.metadata() {
        Ok(metadata) if metadata.is_file() => Some(metadata.len()),
        _ => None,
    };
    Entry { name: child.file_name().to_string_lossy().into_owned(), kind, size, writable: None }
}

#[data]
pub struct FileInfo {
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
) -> Result<FileInfo> {
    let granted = GrantedPath::for_reading(path)?;
    let metadata = granted.symlink_metadata()?;
    Ok(FileInfo {
        path: granted.to_text(),
        kind: metadata.file_type().into(),
        size: metadata.len(),
        modified: format_modified_time(&metadata),
        writable: GrantedPath::for_writing(path).is_ok(),
        target: granted.as_path().read_link().ok().map(|target| target.to_string_lossy().into_owned()),
    })
}

/// Writes the time in RFC 3339, in whole seconds.
fn format_modified_time(metadata: &Metadata) -> Option<String> {
    let modified = Timestamp::try_from(metadata.modified().ok()?).ok()?;
    Some(format!("{modified:.0}"))
}
