//! Empty folders that a guard allows before the server starts.
//!
//! No rule can be added to a Landlock sandbox later, but a rule stays with a folder that is moved. So when a guarded server
//! makes a folder where no rule applies, the supervisor moves a spare one there. The server can then use that folder without
//! the supervisor's help, and can run the programs that it puts in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{CWD, Mode, RenameFlags, fchmod, fstat, renameat_with};

use super::location::Location;

const SPARE_FOLDERS: usize = 32;

#[derive(Default)]
pub struct SpareFolders {
    paths: Vec<PathBuf>,
}

impl SpareFolders {
    pub fn make_in(folder: &Path) -> Self {
        let mut paths = Vec::new();
        for number in 0..SPARE_FOLDERS {
            let path = folder.join(number.to_string());
            if fs::create_dir(&path).is_ok() {
                paths.push(path);
            }
        }
        Self { paths }
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Moves a spare folder to `location`, and says whether it did. It does not if none is left, if the name is taken, or
    /// if `location` is on another file system.
    pub fn move_one_to(&mut self, location: &Location, mode: Mode) -> bool {
        let Some(path) = self.paths.last() else {
            return false;
        };
        // A folder that is made in such a parent inherits its group, and one that is moved there does not.
        let passes_on_group = fstat(&location.folder).is_ok_and(|parent| parent.st_mode & Mode::SGID.bits() != 0);
        if passes_on_group || !mode.contains(Mode::RWXU) {
            return false;
        }
        let Ok(spare) = File::open(path) else {
            return false;
        };
        let is_moved = fchmod(&spare, mode).is_ok()
            && spare.set_modified(SystemTime::now()).is_ok()
            && renameat_with(CWD, path, &location.folder, &location.name, RenameFlags::NOREPLACE).is_ok();
        if is_moved {
            self.paths.pop();
        }
        is_moved
    }
}
