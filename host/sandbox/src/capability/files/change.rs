//! Changes to granted files that are all or nothing, for the built-in plugin `files`. Every function here blocks.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cap_primitives::fs::{self as within, FollowSymlinks, OpenOptions};

use super::grant::FolderGrant;
use super::links::{self, Location};
use crate::draft::{Draft, LockedFolder};
use crate::system::{self, FileId, FileVersion};

/// The most links that are followed in a row, as by the system.
const MAX_LINKS: usize = 40;
/// What a folder is called while it is being deleted.
const NAME_WHILE_DELETING: &str = ".toolcrib-deleted";

/// The outcome of something that needs a folder's lock.
pub(super) enum Attempt<T> {
    Done(T),
    /// Another change is under way in the folder, so nothing was done.
    FolderLocked,
}

/// A name in a folder that a plugin may write.
pub(super) struct Entry {
    folder: File,
    name: OsString,
}

impl Entry {
    /// The entry at the guest's `path`, or with `follow` the one that a link there leads to.
    pub fn locate(grants: &[FolderGrant], path: &str, follow: FollowSymlinks) -> io::Result<Self> {
        let Some((grant, below)) = innermost_grant(grants, Path::new(path)) else {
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
            let target = match within::read_link_contents(&folder, name.as_ref()) {
                Ok(target) if follow == FollowSymlinks::Yes => target,
                _ => return Ok(Self { folder, name: name.into() }),
            };
            if target.has_root() {
                return Err(ErrorKind::PermissionDenied.into());
            }
            below = parent.join(target);
        }
        Err(io::Error::other("is a loop of links"))
    }

    fn name(&self) -> &Path {
        self.name.as_ref()
    }

    fn location(&self) -> Location<'_> {
        Location { folder: &self.folder, path: self.name() }
    }

    /// What is there, without following a link.
    fn metadata(&self) -> io::Result<Option<within::Metadata>> {
        match within::stat(&self.folder, self.name(), FollowSymlinks::No) {
            Ok(metadata) => Ok(Some(metadata)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    /// Locks the entry's folder. That is opened again, since a lock lasts for as long as any copy of its descriptor.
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

/// The grant with the longest mount that holds the guest's `path`, and the rest of `path` below that mount.
fn innermost_grant<'a>(grants: &'a [FolderGrant], path: &'a Path) -> Option<(&'a FolderGrant, &'a Path)> {
    let grant = grants.iter().filter(|grant| path.starts_with(&grant.mount)).max_by_key(|grant| grant.mount.len())?;
    let below = path.strip_prefix(&grant.mount).ok()?;
    Some((grant, below))
}

/// One file that is being replaced, created or appended to.
pub(super) struct Change {
    entry: Entry,
    folder: LockedFolder,
    old: Option<OldFile>,
    draft: Option<Draft>,
}

/// A file as it was when a change to it began.
struct OldFile {
    file: File,
    metadata: Metadata,
}

impl Change {
    /// Locks the folder of `entry` and begins to change that file.
    pub fn try_begin(entry: Entry, keep_contents: bool) -> io::Result<Attempt<Self>> {
        let Some(folder) = entry.try_lock()? else {
            return Ok(Attempt::FolderLocked);
        };
        let old = match entry.open()? {
            Some(file) => Some(OldFile { metadata: file.metadata()?, file }),
            None => None,
        };
        let mut change = Self { entry, folder, old, draft: None };
        if keep_contents && let Some(old) = &change.old {
            let mut contents = old.file.try_clone()?;
            io::copy(&mut contents, change.draft()?.file())?;
        }
        Ok(Attempt::Done(change))
    }

    /// The draft of the new contents, which is created when it is first needed.
    fn draft(&mut self) -> io::Result<&mut Draft> {
        let draft = match self.draft.take() {
            Some(draft) => draft,
            None => self.folder.draft(self.old.as_ref().map(|old| &old.file)).map_err(explain_refused_draft)?,
        };
        Ok(self.draft.insert(draft))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.draft()?.file().write_all(bytes)
    }

    /// Puts the new contents in place, and says whether the old file has other names, which keep the old contents.
    pub fn commit(mut self) -> io::Result<bool> {
        self.draft()?.file().sync_all()?;
        // Other programs take no lock, so this is the last chance to see that one has saved the file meanwhile.
        let version_now = match self.entry.open()? {
            Some(file) => Some(FileVersion::of(&file.metadata()?)),
            None => None,
        };
        let before = self.old.as_ref().map(|old| &old.metadata);
        if version_now != before.map(FileVersion::of) {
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
        let Some(OldFile { file, .. }) = &mut self.old else {
            self.write(bytes)?;
            self.commit()?;
            return Ok(());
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

/// Renames `source`, unless a change is under way in either folder.
pub(super) fn try_move(
    source: &Entry,
    destination: &Entry,
    overwrite: bool,
    grants: &[FolderGrant],
) -> io::Result<Attempt<()>> {
    let Some(source_folder) = source.try_lock()? else {
        return Ok(Attempt::FolderLocked);
    };
    let is_same_folder = FileId::of(&source.folder.metadata()?) == FileId::of(&destination.folder.metadata()?);
    let destination_folder = if is_same_folder { Some(source_folder.clone()) } else { destination.try_lock()? };
    let Some(destination_folder) = destination_folder else {
        return Ok(Attempt::FolderLocked);
    };
    if !overwrite && destination.metadata()?.is_some() {
        return Err(io::Error::other("exists already; choose another path, or set `overwrite`"));
    }
    if !links::may_move(source.location(), destination.location(), grants)? {
        return Err(io::Error::other("would have a link that leads out of the granted folder"));
    }
    within::rename(&source.folder, source.name(), &destination.folder, destination.name())?;
    destination_folder.sync();
    Ok(Attempt::Done(()))
}

/// Deletes `entry`, unless a change is under way in its folder.
pub(super) fn try_delete(entry: &Entry, recursive: bool) -> io::Result<Attempt<()>> {
    let Some(_lock) = entry.try_lock()? else {
        return Ok(Attempt::FolderLocked);
    };
    let folder = &entry.folder;
    // A process that was killed while it deleted a folder has left the rest under this name.
    let _ = within::remove_dir_all(folder, NAME_WHILE_DELETING.as_ref());
    let found = entry.metadata()?.ok_or(ErrorKind::NotFound)?;
    if !found.is_dir() {
        within::remove_file(folder, entry.name())?;
    } else if !recursive {
        within::remove_dir(folder, entry.name())?;
    } else {
        check_deletable(folder, entry.name())?;
        // From here on the folder is gone as a whole, whatever cuts the rest short.
        within::rename(folder, entry.name(), folder, NAME_WHILE_DELETING.as_ref())?;
        if let Err(cause) = within::remove_dir_all(folder, NAME_WHILE_DELETING.as_ref()) {
            within::rename(folder, NAME_WHILE_DELETING.as_ref(), folder, entry.name())?;
            return Err(io::Error::other(format!("was deleted only in part: {cause}")));
        }
    }
    Ok(Attempt::Done(()))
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
