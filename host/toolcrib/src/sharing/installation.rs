//! The files of one plugin in a plugin folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::change::Change;
use super::{Lock, Request};

const HEADING: &str =
    "# What was agreed to when the plugin was added. Once this is edited, `plugin add` leaves it alone.\n";

pub struct Installation {
    pub component: PathBuf,
    pub settings: PathBuf,
}

impl Installation {
    /// `name` has been checked. The `config` file may be in the folder, and is no plugin's settings.
    pub fn new(folder: &Path, name: &str, config: &Path) -> Self {
        let [component, usual, other] =
            ["wasm", "yaml", "yml"].map(|extension| folder.join(format!("{name}.{extension}")));
        let is_config =
            |file: &Path| file.canonicalize().is_ok_and(|it| config.canonicalize().is_ok_and(|config| it == config));
        let is_other = is_config(&usual) || !usual.exists() && other.exists() && !is_config(&other);
        Self { component, settings: if is_other { other } else { usual } }
    }

    /// What was agreed to, as long as that is still what is granted.
    pub fn granted(&self) -> Vec<Request> {
        let holds = self.component.exists() && self.settings.exists() && !self.has_own_settings();
        Lock::of(&self.component).ok().flatten().filter(|_| holds).map(|lock| lock.granted).unwrap_or_default()
    }

    /// A file that is in the way of its lock, and has nothing to do with it.
    pub fn obstacle(&self) -> Option<PathBuf> {
        (!self.component.exists() && Lock::of(&self.component).is_err()).then(|| Lock::file_of(&self.component))
    }

    /// Whether there is a settings file that is not just what `plugin add` wrote.
    pub fn has_own_settings(&self) -> bool {
        let written = Lock::of(&self.component).ok().flatten().map(|lock| text(&lock.granted));
        self.settings.is_symlink()
            || self.settings.exists()
                && fs::read_to_string(&self.settings).ok().is_none_or(|there| Some(there) != written)
    }

    /// Puts all of its files in place, or none. `sets_grants` says whether the settings are ours to write.
    pub fn put(&self, component: &[u8], lock: &Lock, sets_grants: bool) -> io::Result<()> {
        let mut change = self.begin_change()?;
        if sets_grants && self.has_own_settings() {
            return Err(io::Error::other(format!("{} was edited meanwhile; add it again", self.settings.display())));
        }
        change.write(&self.component, component)?;
        change.write(&Lock::file_of(&self.component), format!("{:#}\n", serde_json::json!(lock)).as_bytes())?;
        if sets_grants && lock.granted.is_empty() {
            change.remove(&self.settings);
        } else if sets_grants {
            change.write(&self.settings, text(&lock.granted).as_bytes())?;
        }
        change.commit()
    }

    /// Puts an author's own build in place, which has no digest to keep to.
    pub fn put_build(&self, component: &[u8]) -> io::Result<()> {
        let mut change = self.begin_change()?;
        change.write(&self.component, component)?;
        if self.obstacle().is_none() {
            change.remove(&Lock::file_of(&self.component));
        }
        change.commit()
    }

    /// Gives where the settings have gone, if they were the operator's own. Left in place, they would
    /// grant the same to the next plugin of that name.
    pub fn remove(&self) -> io::Result<Option<PathBuf>> {
        let mut change = self.begin_change()?;
        let mut free = (0_u32..).map(|n| {
            self.settings.with_added_extension(if n == 0 { "removed".into() } else { format!("removed-{n}") })
        });
        let kept = free.find(|file| !file.exists()).filter(|_| self.has_own_settings());
        if let Some(kept) = &kept {
            change.copy(&self.settings, kept)?;
        }
        change.remove(&self.settings);
        change.remove(&self.component);
        if self.obstacle().is_none() {
            change.remove(&Lock::file_of(&self.component));
        }
        change.commit()?;
        Ok(kept)
    }

    fn begin_change(&self) -> io::Result<Change> {
        Change::begin(self.component.parent().unwrap_or(&self.component))
    }
}

fn text(granted: &[Request]) -> String {
    format!("{HEADING}{}", Request::settings(granted))
}
