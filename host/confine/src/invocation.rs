//! A program to run.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

/// A program, with all that it is started with.
#[derive(Clone, Default)]
pub struct Invocation {
    /// A path, or a name to look for on the `PATH` in `env`.
    pub command: String,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The program's whole environment.
    pub env: BTreeMap<String, String>,
    /// Where the program runs.
    pub cwd: PathBuf,
}

impl Invocation {
    /// The command without its folder.
    pub fn name(&self) -> &str {
        self.command.rsplit('/').next().unwrap_or(&self.command)
    }

    /// The home folder that the environment names.
    pub fn home(&self) -> Option<&Path> {
        self.env.get("HOME").map(Path::new)
    }

    /// The folders of `PATH`, in their order.
    pub(crate) fn search_path(&self) -> Vec<PathBuf> {
        let path = self.env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        env::split_paths(path).map(|folder| self.cwd.join(folder)).collect()
    }

    pub(crate) fn set_search_path(&mut self, folders: Vec<PathBuf>) {
        if let Ok(path) = env::join_paths(folders) {
            self.env.insert("PATH".into(), path.to_string_lossy().into_owned());
        }
    }

    /// Makes `folder` the first on `PATH`.
    pub(crate) fn search_first_in(&mut self, folder: &Path) {
        let mut folders = self.search_path();
        folders.insert(0, folder.into());
        self.set_search_path(folders);
    }

    /// Sets the variable `name` to a path.
    pub fn set_path_variable(&mut self, name: &str, path: &Path) {
        self.env.insert(name.into(), path.to_string_lossy().into_owned());
    }
}
