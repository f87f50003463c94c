//! Lists and reads the files beside a SKILL.md.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use toolcrib_core::{Result, ToolError, async_trait};
use toolcrib_gateway::SkillFiles;

const MAX_FILES: usize = 500;
const MAX_FOLDERS: usize = 100;
const MIB: u64 = 1 << 20;
const MAX_FILE_BYTES: u64 = 8 * MIB;

pub(super) struct SkillFolder {
    /// The skill's folder, with no link in its path.
    root: PathBuf,
    /// The files that can be read, relative to `root` and with `/` as the separator.
    files: Vec<String>,
    /// `root`, and the folders below it.
    pub folders: Vec<PathBuf>,
    /// Whether some files or folders are left out because there are too many.
    pub is_truncated: bool,
    /// What cannot be served: links that lead out of the folder, special files, and names that are not UTF-8.
    pub skipped: Vec<PathBuf>,
}

impl SkillFolder {
    /// Lists the files under `root`, except `main_file` and those that are hidden.
    pub fn open(root: &Path, main_file: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let main_file = root.join(main_file.file_name().unwrap_or_default());
        let mut listing =
            Self { folders: vec![root.clone()], root, files: Vec::new(), is_truncated: false, skipped: Vec::new() };
        // `folders` is also the queue of this breadth-first walk, and grows as it goes.
        let mut next = 0;
        while next < listing.folders.len() {
            for path in sorted_entries(&listing.folders[next]) {
                if !is_hidden(&path) && path != main_file {
                    listing.add(path);
                }
            }
            next += 1;
        }
        listing.files.sort();
        Ok(listing)
    }

    fn add(&mut self, path: PathBuf) {
        let is_folder = path.is_dir() && !path.is_symlink();
        if self.files.len() == MAX_FILES || (is_folder && self.folders.len() == MAX_FOLDERS) {
            self.is_truncated = true;
        } else if is_folder {
            self.folders.push(path);
        } else if let Some(name) = self.servable_name(&path) {
            self.files.push(name);
        } else {
            self.skipped.push(path);
        }
    }

    /// Returns the name under which `file` is listed, or `None` if the file cannot be served.
    fn servable_name(&self, file: &Path) -> Option<String> {
        let relative = file.strip_prefix(&self.root).ok()?.to_str()?;
        if self.resolve(file).is_err() {
            return None;
        }
        Some(relative.replace(std::path::MAIN_SEPARATOR, "/"))
    }

    /// Returns where `file` really is. Fails unless that is a plain file in this folder, and not a hidden one.
    pub fn resolve(&self, file: &Path) -> io::Result<PathBuf> {
        resolve_inside(&self.root, file)
    }
}

#[async_trait]
impl SkillFiles for SkillFolder {
    fn paths(&self) -> &[String] {
        &self.files
    }

    async fn read(&self, path: &str) -> Result<Vec<u8>> {
        let root = self.root.clone();
        let file = self.root.join(path);
        let reading = tokio::task::spawn_blocking(move || read_inside(&root, &file));
        let result = reading.await.map_err(ToolError::internal)?;
        let bytes = result.map_err(|cause| ToolError::failed(format!("`{path}` cannot be read: {cause}")))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(ToolError::limit("output", format!("`{path}` is larger than {} MiB", MAX_FILE_BYTES / MIB)));
        }
        Ok(bytes)
    }
}

/// Whether the name starts with a dot. Files such as `.git` and `.env` are never served.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Returns the paths in `folder`. A folder that cannot be read has none.
fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Resolves the links in `file`, and checks where they lead. A skill may be a stranger's, and its links could lead
/// anywhere.
fn resolve_inside(root: &Path, file: &Path) -> io::Result<PathBuf> {
    let real = file.canonicalize()?;
    let is_inside_and_visible = real.strip_prefix(root).is_ok_and(|relative| !relative.ancestors().any(is_hidden));
    if !is_inside_and_visible || !real.is_file() {
        return Err(io::Error::other("it is not a file inside the skill's folder"));
    }
    Ok(real)
}

/// Reads at most one byte more than a file may have, which is enough to tell that it is too large.
fn read_inside(root: &Path, file: &Path) -> io::Result<Vec<u8>> {
    let real = resolve_inside(root, file)?;
    let mut bytes = Vec::new();
    File::open(real)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
