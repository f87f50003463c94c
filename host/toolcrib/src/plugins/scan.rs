//! Finds the components and settings files in the plugin folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::plugin_folder;

/// The files in the plugin folders that bear one name, in the order of their folders.
#[derive(Default)]
pub(super) struct PluginFiles {
    pub components: Vec<PathBuf>,
    pub settings: Vec<PathBuf>,
}

/// What is in the plugin folders.
#[derive(Default)]
pub(super) struct FolderScan {
    /// The files by their plugin's name.
    pub plugins: BTreeMap<String, PluginFiles>,
    pub warnings: Vec<String>,
    /// The folders that were read, and the plugins' files in them.
    pub inputs: BTreeSet<PathBuf>,
}

/// Reads `folders`, which come in their order of precedence. `config_file` may be in one of them, and is not taken for
/// a plugin's settings.
pub(super) fn scan_folders(folders: &[PathBuf], config_file: &Path) -> FolderScan {
    let real_config_file = fs::canonicalize(config_file).ok();
    let mut scan = FolderScan::default();
    let mut scanned = BTreeSet::new();
    for folder in folders {
        let real_folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.clone());
        if !scanned.insert(real_folder) {
            continue;
        }
        scan.inputs.insert(folder.clone());
        if let Err(cause) = plugin_folder::finish_pending_change(folder) {
            scan.warnings.push(format!("a change to the plugin folder {} is unfinished: {cause}", folder.display()));
        }
        // The last folder is the home's own. Nobody asked for it by name, so it may be missing.
        let may_be_missing = Some(folder) == folders.last();
        match sorted_entries(folder) {
            Ok(paths) => {
                for path in paths {
                    scan.add_file(path, real_config_file.as_deref());
                }
            }
            Err(cause) if may_be_missing && cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => scan.warnings.push(format!("the plugin folder {} cannot be read: {cause}", folder.display())),
        }
    }
    scan
}

impl FolderScan {
    /// Records `path` if it is a plugin's component or settings file.
    fn add_file(&mut self, path: PathBuf, real_config_file: Option<&Path>) {
        let Some(stem) = path.file_stem() else {
            return;
        };
        let name = stem.to_string_lossy().into_owned();
        // Editors and copying programs keep their scraps in hidden files.
        if name.starts_with('.') {
            return;
        }
        // A broken link is not skipped, so that its plugin gets an error and does not just vanish.
        if !path.is_file() && path.exists() {
            return;
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("wasm") => self.plugins.entry(name).or_default().components.push(path.clone()),
            Some("yaml" | "yml") if fs::canonicalize(&path).ok().as_deref() != real_config_file => {
                self.plugins.entry(name).or_default().settings.push(path.clone());
            }
            _ => return,
        }
        self.inputs.insert(path);
    }
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}
