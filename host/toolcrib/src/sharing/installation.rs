//! The files of one plugin in a plugin folder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{Lock, Request, draft};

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
        self.settings.exists() && fs::read_to_string(&self.settings).ok().is_none_or(|there| Some(there) != written)
    }

    /// Everything is written before anything is replaced. `sets_grants` says whether the settings are ours to write.
    pub fn put(&self, component: &[u8], lock: &Lock, sets_grants: bool) -> io::Result<()> {
        let lock_file = Lock::file_of(&self.component);
        let mut files = vec![
            (&lock_file, format!("{:#}\n", serde_json::json!(lock)).into_bytes()),
            (&self.component, component.into()),
        ];
        files.extend(
            (sets_grants && !lock.granted.is_empty()).then(|| (&self.settings, text(&lock.granted).into_bytes())),
        );
        let drafts = files.iter().map(|(file, bytes)| draft(file, bytes)).collect::<io::Result<Vec<_>>>()?;
        // Two at once would mix their files. Not every system can lock a folder.
        let _turn = self.component.parent().map(|folder| fs::File::open(folder).and_then(|it| it.lock().map(|()| it)));
        // First, so that wherever this is cut off, no code has grants that were agreed for other code.
        if sets_grants {
            remove(&self.settings)?;
        }
        drafts.into_iter().zip(&files).try_for_each(|(draft, (file, _))| Ok(draft.persist(file).map(drop)?))
    }

    /// Puts an author's own build in place, which has no digest to keep to.
    pub fn put_build(&self, component: &[u8]) -> io::Result<()> {
        let draft = draft(&self.component, component)?;
        self.obstacle().map_or_else(|| remove(&Lock::file_of(&self.component)), |_| Ok(()))?;
        Ok(draft.persist(&self.component).map(drop)?)
    }

    /// Gives where the settings have gone, if they were the operator's own. Left in place, they would
    /// grant the same to the next plugin of that name.
    pub fn remove(&self) -> io::Result<Option<PathBuf>> {
        let mut free = (0_u32..).map(|n| {
            self.settings.with_added_extension(if n == 0 { "removed".into() } else { format!("removed-{n}") })
        });
        let kept = free.find(|file| !file.exists()).filter(|_| self.has_own_settings());
        kept.as_ref().map_or_else(|| remove(&self.settings), |kept| fs::rename(&self.settings, kept))?;
        let lock = self.obstacle().is_none().then(|| Lock::file_of(&self.component));
        [&self.component].into_iter().chain(&lock).try_for_each(|file| remove(file)).map(|()| kept)
    }
}

fn text(granted: &[Request]) -> String {
    format!("{HEADING}{}", Request::settings(granted))
}

fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file).or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}
