//! Keeps a plugin from leaving a symbolic link that leads out of its folder. WASI would not follow one, but the user's
//! other programs would. Every function here blocks.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_primitives::ambient_authority;
use cap_primitives::fs::{self as within, FollowSymlinks};
use tokio::sync::Mutex;

use super::grant::FolderGrant;
use crate::system::FileId;

/// Held from checking where a link would lead until it is there, so that no other guest moves its folder in between.
pub(super) static LINK_CHANGES: Mutex<()> = Mutex::const_new(());

/// A path below an open folder.
#[derive(Clone, Copy)]
pub(super) struct Location<'a> {
    pub folder: &'a File,
    pub path: &'a Path,
}

/// Whether a link to `target` may be made at `link`.
pub(super) fn may_create(link: Location<'_>, target: &Path, grants: &[FolderGrant]) -> io::Result<bool> {
    // A `..` after a name could lead anywhere, since that name may be a link too, now or later.
    let mut after_leading_dots =
        target.components().skip_while(|part| matches!(part, Component::ParentDir | Component::CurDir));
    let goes_on_with_names_only = after_leading_dots.all(|part| matches!(part, Component::Normal(_)));
    if !goes_on_with_names_only {
        return Ok(false);
    }
    Ok(levels_up(target) <= depth_in_grant(link, grants)?)
}

/// A file, folder or link that would be moved.
struct MovedEntry {
    path: PathBuf,
    file_type: within::FileType,
    /// How far below the granted folder the entry would be after the move.
    new_depth: usize,
}

/// Whether the links at and below `source` would stay inside, if that were moved to `destination`.
pub(super) fn may_move(source: Location<'_>, destination: Location<'_>, grants: &[FolderGrant]) -> io::Result<bool> {
    let new_depth = depth_in_grant(destination, grants)?;
    if new_depth >= depth_in_grant(source, grants)? {
        return Ok(true);
    }
    let file_type = within::stat(source.folder, source.path, FollowSymlinks::No)?.file_type();
    let mut unvisited = vec![MovedEntry { path: source.path.into(), file_type, new_depth }];
    while let Some(moved) = unvisited.pop() {
        if moved.file_type.is_symlink() {
            let target = within::read_link_contents(source.folder, &moved.path)?;
            // An absolute link is the user's own, and leads to the same place from anywhere.
            if !target.has_root() && levels_up(&target) > moved.new_depth {
                return Ok(false);
            }
        } else if moved.file_type.is_dir() {
            for child in within::read_dir(source.folder, &moved.path)? {
                let child = child?;
                unvisited.push(MovedEntry {
                    path: moved.path.join(child.file_name()),
                    file_type: child.file_type()?,
                    new_depth: moved.new_depth + 1,
                });
            }
        }
    }
    Ok(true)
}

/// How far above its own folder a link to `target` reaches.
fn levels_up(target: &Path) -> usize {
    let mut level = 0_isize;
    let mut highest = 0;
    for part in target.components() {
        match part {
            Component::ParentDir => level += 1,
            Component::Normal(_) => level -= 1,
            _ => {}
        }
        highest = highest.max(level);
    }
    highest.unsigned_abs()
}

/// How many folders lie between the nearest granted one and `location`, whatever links its path goes through.
fn depth_in_grant(location: Location<'_>, grants: &[FolderGrant]) -> io::Result<usize> {
    let mut granted_folders = Vec::new();
    for grant in grants {
        if let Ok(metadata) = grant.path.metadata() {
            granted_folders.push(FileId::of(&metadata));
        }
    }
    let parent = Path::new(".").join(location.path.parent().unwrap_or(Path::new("")));
    let mut folder = within::open_dir(location.folder, &parent)?;
    let mut depth = 0;
    loop {
        let here = FileId::of(&folder.metadata()?);
        if granted_folders.contains(&here) {
            return Ok(depth);
        }
        folder = within::open_parent_dir(&folder, ambient_authority())?;
        let has_reached_root = FileId::of(&folder.metadata()?) == here;
        if has_reached_root {
            return Ok(0);
        }
        depth += 1;
    }
}
