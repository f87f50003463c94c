//! Changes to granted files that are all or nothing, for the built-in plugin `files`. All of this blocks.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cap_primitives::fs::{self as within, FollowSymlinks, OpenOptions};

use super::links;
use crate::draft::{Draft, LockedFolder};
use crate::settings::FolderGrant;
use crate::system;

/// The most links that are followed in a row, as by the system.
const MAX_LINKS: usize = 40;
/// What a folder is called while it is being deleted.
const DELETED: &str = ".toolcrib-deleted";

/// A name in a folder that a plugin may write.
pub(super) struct Entry {
    folder: File,
    name: OsString,
}

impl Entry {
    /// The entry at the guest's `path`. With `follow`, it is the one that a link there leads to.
    pub fn locate(grants: &[FolderGrant], path: &str, follow: FollowSymlinks) -> io::Result<Self> {
        let holders = grants.iter().filter_map(|grant| Some((grant, Path::new(path).strip_prefix(&grant.mount).ok()?)));
        let Some((grant, below)) = holders.max_by_key(|(grant, _)| grant.mount.len()) else {
            return Err(ErrorKind::PermissionDenied.into());
        };
        if !grant.write {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let root = system::with_real_folder(&grant.path, |path| File::open(path))??;
        let mut below = PathBuf::from(below);
        for _ in 0..MAX_LINKS {
            let Some(name) = below.file_name() else {
                return Err(io::Error::other("is a granted folder, or leads to a folder"));
            };
            let parent = Path::new(".").join(below.parent().unwrap_or(Path::new("")));
            // cap-primitives refuses a path that leads out of `root`, by `..` or by a link.
            let folder = within::open(&root, &parent.join("."), OpenOptions::new().read(true))?;
            match within::read_link_contents(&folder, name.as_ref()) {
                Ok(target) if follow == FollowSymlinks::Yes && target.has_root() => {
                    return Err(ErrorKind::PermissionDenied.into());
                }
                Ok(target) if follow == FollowSymlinks::Yes => below = parent.join(target),
                _ => return Ok(Self { folder, name: name.into() }),
            }
        }
        Err(io::Error::other("is a loop of links"))
    }

    fn name(&self) -> &Path {
        self.name.as_ref()
    }

    /// What is there, without following a link.
    fn metadata(&self) -> io::Result<Option<within::Metadata>> {
        match within::stat(&self.folder, self.name(), FollowSymlinks::No) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Its folder is opened again, since a lock lasts for as long as any copy of its descriptor.
    fn try_lock(&self) -> io::Result<Option<LockedFolder>> {
        LockedFolder::try_lock(within::open(&self.folder, ".".as_ref(), OpenOptions::new().read(true))?)
    }

    /// Opens the file for appending. That also shows that this user may change it, which renaming would not ask.
    fn open(&self) -> io::Result<Option<File>> {
        match self.metadata()? {
            None => Ok(None),
            Some(found) if found.is_file() => {
                within::open(&self.folder, self.name(), OpenOptions::new().read(true).append(true)).map(Some)
            }
            Some(_) => Err(io::Error::other("names a folder, or something else that is not a regular file")),
        }
    }
}

/// One file that is being replaced, created or appended to.
pub(super) struct Change {
    entry: Entry,
    folder: LockedFolder,
    /// The file as it was when the change began.
    old: Option<(File, Metadata)>,
    draft: Option<Draft>,
}

impl Change {
    /// There is none yet if another change is under way in that folder.
    pub fn try_begin(entry: Entry, keep_contents: bool) -> io::Result<Option<Self>> {
        let Some(folder) = entry.try_lock()? else {
            return Ok(None);
        };
        let old = match entry.open()? {
            Some(file) => file.metadata().map(|metadata| Some((file, metadata)))?,
            None => None,
        };
        let mut change = Self { entry, folder, old, draft: None };
        if keep_contents && let Some((file, _)) = &change.old {
            let mut contents = file.try_clone()?;
            io::copy(&mut contents, change.draft()?.file())?;
        }
        Ok(Some(change))
    }

    fn draft(&mut self) -> io::Result<&mut Draft> {
        let draft = match self.draft.take() {
            Some(draft) => draft,
            None => self.folder.draft(self.old.as_ref().map(|(file, _)| file)).map_err(explain_refused_draft)?,
        };
        Ok(self.draft.insert(draft))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.draft()?.file().write_all(bytes)
    }

    /// Says whether the old file has other names, which keep the old contents.
    pub fn commit(mut self) -> io::Result<bool> {
        self.draft()?.file().sync_all()?;
        // Other programs take no lock, so this is the last chance to see that one has saved the file meanwhile.
        let now = self.entry.open()?.map(|file| file.metadata()).transpose()?;
        let before = self.old.as_ref().map(|(_, metadata)| metadata);
        if now.as_ref().map(system::version_of) != before.map(system::version_of) {
            return Err(io::Error::other("was changed by another program just now, and is left as that saved it"));
        }
        if let Some(draft) = self.draft.take() {
            draft.put(&self.entry.name)?;
        }
        self.folder.sync();
        Ok(before.is_some_and(system::has_other_names))
    }

    /// Adds `bytes` with one write, so that a program which has the file open, as with a log, goes on using it.
    pub fn append_in_place(mut self, bytes: &[u8]) -> io::Result<()> {
        let Some((file, _)) = &mut self.old else {
            self.write(bytes)?;
            return self.commit().map(drop);
        };
        let old_size = file.metadata()?.len();
        let appended = file.write_all(bytes);
        if appended.is_err() {
            file.set_len(old_size)?;
        }
        appended
    }
}

fn explain_refused_draft(cause: io::Error) -> io::Error {
    if cause.kind() != ErrorKind::PermissionDenied {
        return cause;
    }
    io::Error::other("cannot be changed in one step, since this user may not create a file in its folder")
}

/// Renames `source`. It says `false`, and does nothing, if a change is under way in either folder.
pub(super) fn try_move(
    source: &Entry,
    destination: &Entry,
    overwrite: bool,
    grants: &[FolderGrant],
) -> io::Result<bool> {
    let Some(source_folder) = source.try_lock()? else {
        return Ok(false);
    };
    let is_same_folder =
        system::identity(&source.folder.metadata()?) == system::identity(&destination.folder.metadata()?);
    let destination_folder = if is_same_folder { Some(source_folder.clone()) } else { destination.try_lock()? };
    let Some(destination_folder) = destination_folder else {
        return Ok(false);
    };
    if !overwrite && destination.metadata()?.is_some() {
        return Err(io::Error::other("exists already; choose another path, or set `overwrite`"));
    }
    if !links::may_move((&source.folder, source.name()), (&destination.folder, destination.name()), grants)? {
        return Err(io::Error::other("would have a link that leads out of the granted folder"));
    }
    within::rename(&source.folder, source.name(), &destination.folder, destination.name())?;
    destination_folder.sync();
    Ok(true)
}

/// Deletes `entry`. It says `false`, and does nothing, if a change is under way in its folder.
pub(super) fn try_delete(entry: &Entry, recursive: bool) -> io::Result<bool> {
    let Some(_lock) = entry.try_lock()? else {
        return Ok(false);
    };
    let folder = &entry.folder;
    // A process that was killed while it deleted a folder has left the rest under this name.
    let _ = within::remove_dir_all(folder, DELETED.as_ref());
    let found = entry.metadata()?.ok_or(ErrorKind::NotFound)?;
    if !found.is_dir() {
        within::remove_file(folder, entry.name())?;
    } else if !recursive {
        within::remove_dir(folder, entry.name())?;
    } else {
        check_deletable(folder, entry.name())?;
        // From here on it is gone as a whole, whatever cuts the rest short.
        within::rename(folder, entry.name(), folder, DELETED.as_ref())?;
        if let Err(cause) = within::remove_dir_all(folder, DELETED.as_ref()) {
            within::rename(folder, DELETED.as_ref(), folder, entry.name())?;
            return Err(io::Error::other(format!("was deleted only in part: {cause}")));
        }
    }
    Ok(true)
}

/// Fails if a folder at or below `top` cannot be emptied, so that this is found before anything has gone.
fn check_deletable(start: &File, top: &Path) -> io::Result<()> {
    let may_change = within::AccessModes { readable: true, writable: true, executable: true };
    let mut folders = vec![PathBuf::from(top)];
    while let Some(folder) = folders.pop() {
        let mut entries = within::read_dir(start, &folder)?.peekable();
        if entries.peek().is_some() {
            within::access(start, &folder, within::AccessType::Access(may_change), FollowSymlinks::No)?;
        }
        for entry in entries {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(folder.join(entry.file_name()));
            }
        }
    }
    Ok(())
}
