//! Keeps a plugin from leaving a symbolic link that leads out of its folder. WASI would not follow one, but the user's
//! other programs would. All of this blocks.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_primitives::ambient_authority;
use cap_primitives::fs::{self as within, FollowSymlinks};

use crate::settings::FolderGrant;
use crate::system::identity;

/// A path below an open folder.
type Place<'a> = (&'a File, &'a Path);

/// Whether a link to `target` may be made at `link`.
pub(super) fn may_create(link: Place<'_>, target: &Path, grants: &[FolderGrant]) -> io::Result<bool> {
    // A `..` after a name could lead anywhere, since that name may be a link too, now or later.
    let is_leading = |part: &Component<'_>| matches!(part, Component::ParentDir | Component::CurDir);
    let has_only_names_after_that =
        target.components().skip_while(is_leading).all(|it| matches!(it, Component::Normal(_)));
    Ok(has_only_names_after_that && levels_up(target) <= depth(link, grants)?)
}

/// Whether the links at and below `source` would stay inside, if that were moved to `destination`.
pub(super) fn may_move(source: Place<'_>, destination: Place<'_>, grants: &[FolderGrant]) -> io::Result<bool> {
    let new_depth = depth(destination, grants)?;
    if new_depth >= depth(source, grants)? {
        return Ok(true);
    }
    let (start, top) = source;
    let mut unvisited =
        vec![(PathBuf::from(top), within::stat(start, top, FollowSymlinks::No)?.file_type(), new_depth)];
    while let Some((path, kind, depth)) = unvisited.pop() {
        if kind.is_symlink() {
            let target = within::read_link_contents(start, &path)?;
            // An absolute link is the user's own, and leads to the same place from anywhere.
            if !target.has_root() && levels_up(&target) > depth {
                return Ok(false);
            }
        } else if kind.is_dir() {
            for entry in within::read_dir(start, &path)? {
                let entry = entry?;
                unvisited.push((path.join(entry.file_name()), entry.file_type()?, depth + 1));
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

/// How many folders lie between the nearest granted one and the name at `place`, whatever links its path goes through.
fn depth((start, path): Place<'_>, grants: &[FolderGrant]) -> io::Result<usize> {
    let granted: Vec<_> =
        grants.iter().filter_map(|grant| grant.path.metadata().ok()).map(|it| identity(&it)).collect();
    let mut folder = within::open_dir(start, &Path::new(".").join(path.parent().unwrap_or(Path::new(""))))?;
    let mut depth = 0;
    loop {
        let here = identity(&folder.metadata()?);
        if granted.contains(&here) {
            return Ok(depth);
        }
        folder = within::open_parent_dir(&folder, ambient_authority())?;
        if identity(&folder.metadata()?) == here {
            return Ok(0);
        }
        depth += 1;
    }
}
