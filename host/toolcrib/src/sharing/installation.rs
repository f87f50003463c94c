//! The files of one plugin in a plugin folder: its component, its settings and its lock.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::json;

use super::requests;
use crate::plugin_folder::{AccessRequest, FolderChange, Lock};

const SETTINGS_HEADING: &str =
    "# What was agreed to when the plugin was added. Once this is edited, `plugin add` leaves it alone.\n";

/// The paths of a plugin's files. None of them has to exist.
pub struct Installation {
    pub component: PathBuf,
    pub settings: PathBuf,
}

/// Who writes a plugin's settings.
#[derive(Clone, Copy, PartialEq)]
pub enum SettingsOwner {
    /// `plugin add` writes them, from what was agreed to.
    Toolcrib,
    /// The operator has written or edited them, so they are left alone.
    Operator,
}

impl Installation {
    /// `name` has to be a valid plugin's name. The `config_file` may be in the folder, and is no plugin's settings.
    pub fn new(folder: &Path, name: &str, config_file: &Path) -> Self {
        let yaml = folder.join(format!("{name}.yaml"));
        let yml = folder.join(format!("{name}.yml"));
        let has_only_yml = !yaml.exists() && yml.exists() && !is_same_file(&yml, config_file);
        let settings = if is_same_file(&yaml, config_file) || has_only_yml { yml } else { yaml };
        Self { component: folder.join(format!("{name}.wasm")), settings }
    }

    /// The plugin's lock, if it has one that can be read.
    pub fn lock(&self) -> Option<Lock> {
        Lock::read_for(&self.component).ok().flatten()
    }

    /// What was agreed to, as long as that is still what is granted.
    pub fn granted(&self) -> Vec<AccessRequest> {
        if !self.component.exists() || !self.settings.exists() || self.has_operator_settings() {
            return Vec::new();
        }
        self.lock().map(|lock| lock.granted).unwrap_or_default()
    }

    /// A file that has the name of the plugin's lock, and has nothing to do with the plugin.
    pub fn unrelated_lock_file(&self) -> Option<PathBuf> {
        if self.component.exists() || Lock::read_for(&self.component).is_ok() {
            return None;
        }
        Some(Lock::path_for(&self.component))
    }

    /// Whether there is a settings file that is not just what `plugin add` wrote.
    pub fn has_operator_settings(&self) -> bool {
        if self.settings.is_symlink() {
            return true;
        }
        if !self.settings.exists() {
            return false;
        }
        let Some(lock) = self.lock() else { return true };
        let Ok(text) = fs::read_to_string(&self.settings) else { return true };
        text != settings_text(&lock.granted)
    }

    /// Puts all of the plugin's files in place, or none.
    pub fn install(&self, component: &[u8], lock: &Lock, settings_owner: SettingsOwner) -> io::Result<()> {
        let mut change = self.begin_change()?;
        let writes_settings = settings_owner == SettingsOwner::Toolcrib;
        if writes_settings && self.has_operator_settings() {
            return Err(io::Error::other(format!("{} was edited meanwhile; add it again", self.settings.display())));
        }
        change.write(&self.component, component)?;
        change.write(&Lock::path_for(&self.component), format!("{:#}\n", json!(lock)).as_bytes())?;
        if writes_settings {
            if lock.granted.is_empty() {
                change.remove(&self.settings);
            } else {
                change.write(&self.settings, settings_text(&lock.granted).as_bytes())?;
            }
        }
        change.commit()
    }

    /// Puts an author's own build in place. It gets no lock, since it has no digest to keep to.
    pub fn install_build(&self, component: &[u8]) -> io::Result<()> {
        let mut change = self.begin_change()?;
        change.write(&self.component, component)?;
        self.remove_lock(&mut change);
        change.commit()
    }

    /// Removes the plugin's files. Settings that are the operator's own are renamed, and their new path is returned.
    /// Left in place, they would grant the same to the next plugin of that name.
    pub fn remove(&self) -> io::Result<Option<PathBuf>> {
        let mut change = self.begin_change()?;
        let backup = if self.has_operator_settings() { Some(self.unused_backup_path()) } else { None };
        if let Some(backup) = &backup {
            change.copy(&self.settings, backup)?;
        }
        change.remove(&self.settings);
        change.remove(&self.component);
        self.remove_lock(&mut change);
        change.commit()?;
        Ok(backup)
    }

    fn remove_lock(&self, change: &mut FolderChange) {
        if self.unrelated_lock_file().is_none() {
            change.remove(&Lock::path_for(&self.component));
        }
    }

    /// The first of `NAME.yaml.removed`, `NAME.yaml.removed-1` and so on that does not exist.
    fn unused_backup_path(&self) -> PathBuf {
        let mut path = self.settings.with_added_extension("removed");
        let mut number = 0_u32;
        while path.exists() {
            number += 1;
            path = self.settings.with_added_extension(format!("removed-{number}"));
        }
        path
    }

    fn begin_change(&self) -> io::Result<FolderChange> {
        FolderChange::begin(self.component.parent().unwrap_or(&self.component))
    }
}

/// Whether both paths lead to one file, which exists.
fn is_same_file(first: &Path, second: &Path) -> bool {
    let Ok(first) = first.canonicalize() else { return false };
    second.canonicalize().is_ok_and(|second| first == second)
}

fn settings_text(granted: &[AccessRequest]) -> String {
    format!("{SETTINGS_HEADING}{}", requests::to_settings_yaml(granted))
}
