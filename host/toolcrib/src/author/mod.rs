//! A plugin's source folder: making one, and building it.

mod c;
mod drivers;
mod kit;
mod toolchain;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::sharing::{self, write_whole};

/// Where a build keeps the SDK, its tools and its scraps.
const WORKSHOP: &str = ".toolcrib";
/// The most files and folders that are watched.
const MAX_SOURCES: usize = 10_000;

/// Its message says what to do.
pub type Result<T = ()> = std::result::Result<T, String>;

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

pub struct Project {
    pub folder: PathBuf,
    /// The folder's.
    pub name: String,
    language: Language,
}

impl Project {
    /// Makes `folder`, with a working plugin in it. It may be there already if it is empty.
    pub fn create(folder: &Path, language: Language) -> Result<Self> {
        let folder = std::path::absolute(folder).map_err(at(folder))?;
        let project = Self { name: name_of(&folder)?, folder, language };
        if !project.name.starts_with(|c: char| c.is_ascii_alphabetic()) || project.name.contains('.') {
            return Err("a new plugin's name starts with a letter, and has only letters, digits, `-` and `_`".into());
        }
        if project.folder.exists() && !fs::read_dir(&project.folder).is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(format!("{} is there already; choose another name", project.folder.display()));
        }
        if project.folder.exists() {
            // The user's shell may be in the empty folder, so that stays.
            project.write_files()?;
            return Ok(project);
        }
        // The folder gets its name last, so that an attempt which is cut short is not in the way of the next.
        let parent = project.folder.parent().unwrap_or(&project.folder);
        fs::create_dir_all(parent).map_err(at(parent))?;
        let staging = tempfile::Builder::new().prefix(".toolcrib-new-").tempdir_in(parent).map_err(at(parent))?;
        let staged = Self { folder: staging.path().join(&project.name), name: project.name.clone(), language };
        staged.write_files()?;
        fs::rename(&staged.folder, &project.folder).map_err(at(&project.folder))?;
        Ok(project)
    }

    fn write_files(&self) -> Result {
        kit::write_template(self)?;
        kit::write_sdk(self)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(at(folder))?;
        let marks = [("Cargo.toml", Language::Rust), ("plugin.py", Language::Python), ("package.json", Language::Js)];
        let language = marks.into_iter().find(|(file, _)| folder.join(file).is_file()).map(|(_, language)| language);
        let language =
            language.or_else(|| (!c::sources(&folder).is_empty()).then_some(Language::C)).ok_or_else(|| {
                let marks = "Cargo.toml, plugin.py, package.json or .c file";
                format!(
                    "{} has no {marks}; start a plugin with `toolcrib plugin new NAME --lang LANG`",
                    folder.display()
                )
            })?;
        Ok(Self { name: name_of(&folder)?, folder, language })
    }

    /// Builds `NAME.wasm`, and gives its path. The toolchain's own messages go to stderr. A build that
    /// fails leaves the last one's file. `load` says why a component would not load.
    pub fn build(&self, load: impl FnOnce(&Path) -> Result) -> Result<PathBuf> {
        kit::write_sdk(self)?;
        let built = match self.language {
            Language::Rust => drivers::rust(self),
            Language::Python => drivers::python(self),
            Language::Js | Language::Ts => drivers::javascript(self),
            Language::C => c::build(self),
        }?;
        // The other SDKs check what an author declares while they build. C's cannot before it runs.
        if self.language == Language::C {
            let trial = self.workshop().join(format!("{}.wasm", self.name));
            fs::write(&trial, &built).map_err(at(&trial)).and_then(|()| load(&trial))?;
        }
        let output = self.folder.join(format!("{}.wasm", self.name));
        write_whole(&output, &built).map_err(at(&output)).map(|()| output)
    }

    /// The files and folders in which an edit could make for another build.
    pub fn sources(&self) -> BTreeSet<PathBuf> {
        let is_made = |name: &str| {
            name.starts_with('.')
                || name.ends_with(".wasm")
                || ["Cargo.lock", "__pycache__", "node_modules", "package-lock.json", "target"].contains(&name)
        };
        let (mut found, mut folders) = (BTreeSet::from([self.folder.clone()]), vec![self.folder.clone()]);
        while let Some(folder) = folders.pop().filter(|_| found.len() < MAX_SOURCES) {
            for entry in fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|it| !is_made(&it.file_name().to_string_lossy()))
            {
                folders.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then(|| entry.path()));
                found.insert(entry.path());
            }
        }
        found
    }

    fn workshop(&self) -> PathBuf {
        self.folder.join(WORKSHOP)
    }
}

fn name_of(folder: &Path) -> Result<String> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    sharing::check_name(&name)
        .map(|()| name.clone().into())
        .map_err(|why| format!("a plugin is named after its folder, and {why}"))
}

/// For an error of the system's about `path`.
fn at(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |cause| format!("{}: {cause}", path.display())
}
