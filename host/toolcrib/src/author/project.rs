//! A plugin's source folder, and the files in it.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use super::error::{Result, io_error_at};
use crate::sharing::check_plugin_name;

/// The most files and folders that are watched.
const MAX_SOURCES: usize = 10_000;
/// What the toolchains make in a project's folder, beside hidden files and components.
const GENERATED_NAMES: [&str; 5] = ["Cargo.lock", "__pycache__", "node_modules", "package-lock.json", "target"];

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "typescript")]
    Ts,
    C,
}

/// A folder with the source of one plugin.
pub struct Project {
    pub folder: PathBuf,
    /// The name of the folder, which is the plugin's too.
    pub name: String,
    pub(super) language: Language,
}

impl Project {
    /// `folder` is absolute, and need not exist.
    pub(super) fn new(folder: PathBuf, language: Language) -> Result<Self> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        check_plugin_name(&name).map_err(|reason| format!("a plugin is named after its folder, and {reason}"))?;
        Ok(Self { folder, name, language })
    }

    /// Opens the project that is in `folder`, and tells its language by its files.
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(io_error_at(folder))?;
        let Some(language) = detect_language(&folder) else {
            return Err(format!(
                "{} has no Cargo.toml, plugin.py, package.json or .c file; \
                 start a plugin with `toolcrib plugin new NAME --lang LANG`",
                folder.display()
            ));
        };
        Self::new(folder, language)
    }

    /// Where a build keeps the SDK, its tools and its intermediate files.
    pub(super) fn build_folder(&self) -> PathBuf {
        self.folder.join(".toolcrib")
    }

    /// The files and folders in which an edit could make for another build.
    pub fn source_paths(&self) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::from([self.folder.clone()]);
        let mut unvisited = vec![self.folder.clone()];
        while found.len() < MAX_SOURCES
            && let Some(folder) = unvisited.pop()
        {
            for entry in readable_entries(&folder) {
                if is_generated(&entry.file_name().to_string_lossy()) {
                    continue;
                }
                if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                    unvisited.push(entry.path());
                }
                found.insert(entry.path());
            }
        }
        found
    }
}

/// TypeScript is built as JavaScript is, so the two need not be told apart.
fn detect_language(folder: &Path) -> Option<Language> {
    if folder.join("Cargo.toml").is_file() {
        Some(Language::Rust)
    } else if folder.join("plugin.py").is_file() {
        Some(Language::Python)
    } else if folder.join("package.json").is_file() {
        Some(Language::Js)
    } else if !c_files(folder).is_empty() {
        Some(Language::C)
    } else {
        None
    }
}

fn is_generated(file_name: &str) -> bool {
    file_name.starts_with('.') || file_name.ends_with(".wasm") || GENERATED_NAMES.contains(&file_name)
}

/// The C files in `folder` and in its `src`, by their paths from `folder`.
pub(super) fn c_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for subfolder in [".", "./src"] {
        for entry in readable_entries(&folder.join(subfolder)) {
            let file = Path::new(subfolder).join(entry.file_name());
            if file.extension().is_some_and(|extension| extension == "c") {
                files.push(file);
            }
        }
    }
    files.sort();
    files
}

/// The entries of `folder`. A folder that is missing or cannot be read has none.
pub(super) fn readable_entries(folder: &Path) -> Vec<DirEntry> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().collect(),
        Err(_) => Vec::new(),
    }
}
