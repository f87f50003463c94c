//! The files beside a SKILL.md.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use toolcrib_core::{Result, ToolError, async_trait};
use toolcrib_gateway::SkillFiles;

const MAX_FILES: usize = 500;
const MAX_FOLDERS: usize = 100;
const MAX_BYTES: u64 = 8 << 20;

pub(super) struct Folder {
    /// With no link in its path.
    root: PathBuf,
    paths: Vec<String>,
    pub subfolders: Vec<PathBuf>,
    /// Whether it has more than it may.
    pub is_cut: bool,
    /// What cannot be served: links that lead out of the folder, and names that are not UTF-8.
    pub skipped: Vec<PathBuf>,
}

/// Such as `.git` and `.env`, which are nobody's business.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

impl Folder {
    /// Lists all but `main_file`.
    pub fn open(root: &Path, main_file: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let main_file = root.join(main_file.file_name().unwrap_or_default());
        let mut folder =
            Self { subfolders: vec![root.clone()], root, paths: Vec::new(), is_cut: false, skipped: Vec::new() };
        let mut next = 0;
        while let Some(entries) = folder.subfolders.get(next).map(fs::read_dir) {
            next += 1;
            let mut paths: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
            paths.sort();
            paths.into_iter().filter(|path| !is_hidden(path) && *path != main_file).for_each(|path| folder.add(path));
        }
        folder.paths.sort();
        Ok(folder)
    }

    fn add(&mut self, path: PathBuf) {
        let is_folder = path.is_dir() && !path.is_symlink();
        if self.paths.len() == MAX_FILES || is_folder && self.subfolders.len() == MAX_FOLDERS {
            self.is_cut = true;
        } else if is_folder {
            self.subfolders.push(path);
        } else if let Some(own) =
            path.strip_prefix(&self.root).ok().and_then(Path::to_str).filter(|_| self.locate(&path).is_ok())
        {
            self.paths.push(own.replace(std::path::MAIN_SEPARATOR, "/"));
        } else {
            self.skipped.push(path);
        }
    }

    /// Where `file` really is, if that is a plain file that could be listed. A skill may be a stranger's,
    /// and its links could lead anywhere.
    pub fn locate(&self, file: &Path) -> io::Result<PathBuf> {
        locate(&self.root, file)
    }
}

fn locate(root: &Path, file: &Path) -> io::Result<PathBuf> {
    let real = file.canonicalize()?;
    let is_own = real.strip_prefix(root).is_ok_and(|own| !own.ancestors().any(is_hidden)) && real.is_file();
    is_own.then_some(real).ok_or_else(|| io::Error::other("it is not a file inside the skill's folder"))
}

#[async_trait]
impl SkillFiles for Folder {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    async fn read(&self, path: &str) -> Result<Vec<u8>> {
        let (root, file) = (self.root.clone(), self.root.join(path));
        let read = move || {
            let mut bytes = Vec::new();
            File::open(locate(&root, &file)?)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        match tokio::task::spawn_blocking(read).await.map_err(ToolError::internal)? {
            Ok(bytes) if bytes.len() as u64 <= MAX_BYTES => Ok(bytes),
            Ok(_) => Err(ToolError::limit("output", format!("`{path}` is larger than {} MiB", MAX_BYTES >> 20))),
            Err(cause) => Err(ToolError::failed(format!("`{path}` cannot be read: {cause}"))),
        }
    }
}
