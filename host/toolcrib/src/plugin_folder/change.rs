//! Changes several files of a plugin folder as one, so that a plugin is never half old and half new.
//!
//! The new files are gathered in a hidden folder. Renaming that folder commits the change, and its files are then
//! moved into place. If the program is killed on the way, whoever next reads the plugin folder finishes a change that
//! was committed, and discards one that was not.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use toolcrib_sandbox::{Draft, LockedFolder};

/// The hidden folder before and after the commit. The number is the version of this format.
const PREPARED: &str = ".toolcrib-prepared-1";
const COMMITTED: &str = ".toolcrib-committed-1";
/// In the hidden folder, the empty file `NAME.gone` says that `NAME` is to be removed.
const GONE: &str = "gone";

/// A change that has not been made yet. No other toolcrib changes the folder while this exists.
pub struct FolderChange {
    path: PathBuf,
    folder: LockedFolder,
    /// The new files, each with the name that it will have.
    written: Vec<(OsString, Draft)>,
    removed: Vec<OsString>,
}

impl FolderChange {
    /// Locks the plugin folder at `path`, which is created if it is missing.
    pub fn begin(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        let folder = LockedFolder::open(path)?;
        finish_in_locked_folder(path)?;
        Ok(Self { path: path.into(), folder, written: Vec::new(), removed: Vec::new() })
    }

    /// Writes `file`, which is directly in the folder. If it exists, it keeps its mode.
    pub fn write(&mut self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        self.write_with_mode_of(file, bytes, File::open(file).ok())
    }

    /// Copies a file. `to` is directly in the folder, and gets the mode of `from`.
    pub fn copy(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.write_with_mode_of(to, &fs::read(from)?, Some(File::open(from)?))
    }

    fn write_with_mode_of(&mut self, file: &Path, bytes: &[u8], model: Option<File>) -> io::Result<()> {
        let mut draft = self.folder.draft(model.as_ref())?;
        draft.file().write_all(bytes)?;
        draft.file().sync_all()?;
        self.written.push((file.file_name().unwrap_or_default().into(), draft));
        Ok(())
    }

    /// Removes `file`, which is directly in the folder and need not exist.
    pub fn remove(&mut self, file: &Path) {
        self.removed.push(file.file_name().unwrap_or_default().into());
    }

    /// Makes all the writes and removals take effect.
    pub fn commit(self) -> io::Result<()> {
        let prepared = self.path.join(PREPARED);
        fs::create_dir(&prepared)?;
        for (name, draft) in self.written {
            draft.put(Path::new(PREPARED).join(name).as_os_str())?;
        }
        for name in self.removed {
            File::create(prepared.join(name).with_added_extension(GONE))?;
        }
        // Not every file system can sync a folder.
        if let Ok(folder) = File::open(&prepared) {
            let _ = folder.sync_all();
        }
        fs::rename(&prepared, self.path.join(COMMITTED))?;
        finish_in_locked_folder(&self.path)?;
        self.folder.sync();
        Ok(())
    }
}

/// Waits for a change to the plugin folder `path` that is under way, and finishes one that was cut short.
pub fn finish_pending_change(path: &Path) -> io::Result<()> {
    if path.join(PREPARED).exists() || path.join(COMMITTED).exists() {
        let _locked = LockedFolder::open(path)?;
        finish_in_locked_folder(path)?;
    }
    Ok(())
}

/// Discards a change that was not committed, and moves the files of a committed one into place.
fn finish_in_locked_folder(path: &Path) -> io::Result<()> {
    ignore_not_found(fs::remove_dir_all(path.join(PREPARED)))?;
    let committed = path.join(COMMITTED);
    if !committed.exists() {
        return Ok(());
    }
    // The folder is listed first, since the loop takes files out of it.
    let entries = fs::read_dir(&committed)?.collect::<io::Result<Vec<_>>>()?;
    for entry in entries {
        let target = path.join(entry.file_name());
        if target.extension().is_some_and(|extension| extension == GONE) {
            ignore_not_found(fs::remove_file(target.with_extension("")))?;
        } else {
            fs::rename(entry.path(), target)?;
        }
    }
    fs::remove_dir_all(committed)
}

fn ignore_not_found(removal: io::Result<()>) -> io::Result<()> {
    match removal {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
