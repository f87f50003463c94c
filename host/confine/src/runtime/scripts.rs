//! Finding a server's script, and the code that the script can import.
//!
//! The other files near a script, such as `.env` or the user's data, are not part of it.

use std::fs;
use std::path::{Path, PathBuf};

use super::programs::{interpreter_of, is_home_or_above};
use crate::invocation::Invocation;

/// How many entries of a folder are looked at.
const MAX_ENTRIES: usize = 10_000;
/// How many of a folder's entries may become part of a script.
const MAX_NEIGHBOURS: usize = 500;

struct Language {
    /// The interpreters' names, without a version.
    interpreters: &'static [&'static str],
    extensions: &'static [&'static str],
    /// The file that marks a project's top folder.
    manifest: Option<&'static str>,
    /// The other files in that folder which say how its code is run.
    settings: &'static [&'static str],
}

/// A language whose scripts have no project.
const PLAIN: Language = Language { interpreters: &[], extensions: &[], manifest: None, settings: &[] };

const LANGUAGES: [Language; 7] = [
    Language {
        interpreters: &["node", "nodejs", "bun", "deno", "tsx", "ts-node", "npm", "pnpm", "yarn"],
        extensions: &["js", "mjs", "cjs", "ts", "mts", "cts", "node", "wasm"],
        manifest: Some("package.json"),
        settings: &["deno.json", "jsconfig.json", "tsconfig.base.json", "tsconfig.json"],
    },
    Language {
        interpreters: &["python", "pypy", "fastmcp", "uv"],
        extensions: &["py", "so"],
        manifest: Some("pyproject.toml"),
        settings: &[".python-version", "uv.lock"],
    },
    Language { interpreters: &["ruby"], extensions: &["rb"], manifest: Some("Gemfile"), settings: &["Gemfile.lock"] },
    Language { interpreters: &["php"], extensions: &["php", "phar"], manifest: Some("composer.json"), ..PLAIN },
    Language { interpreters: &["perl"], extensions: &["pl", "pm"], ..PLAIN },
    Language { interpreters: &["java"], extensions: &["jar"], ..PLAIN },
    Language { interpreters: &["sh", "bash", "dash", "zsh"], extensions: &["sh"], ..PLAIN },
];

/// The commands that run the project in their working directory, unless an argument names another.
const PROJECT_RUNNERS: [&str; 4] = ["npm", "pnpm", "uv", "yarn"];

#[derive(Default)]
pub struct ScriptFiles {
    pub readable: Vec<PathBuf>,
    pub listable: Vec<PathBuf>,
}

impl Language {
    fn of_interpreter(command: &str) -> Option<&'static Self> {
        let name = command.rsplit('/').next()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        LANGUAGES.iter().find(|language| language.interpreters.contains(&name))
    }

    fn is_source(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| self.extensions.iter().any(|known| extension == *known))
    }

    fn has_manifest(&self, folder: &Path) -> bool {
        self.manifest.is_some_and(|manifest| folder.join(manifest).is_file())
    }

    /// Whether `path`, which has no link in it, is something that the interpreter could be asked to run.
    fn is_script(&self, path: &Path) -> bool {
        if path.is_dir() {
            return self.has_manifest(path) || is_python_package(path);
        }
        path.is_file() && (self.is_source(path) || interpreter_of(path).is_some())
    }
}

/// The first argument that names a script, if the command is an interpreter.
pub fn script_in_arguments(invocation: &Invocation) -> Option<PathBuf> {
    let language = Language::of_interpreter(&invocation.command)?;
    let mut candidates = Vec::new();
    let mut args = invocation.args.iter();
    while let Some(arg) = args.next() {
        match arg.as_str() {
            // The code is on the command line, and the remaining arguments are its own.
            "-c" | "-e" | "--eval" => break,
            "-m" => {
                let package = args.next()?.split('.').next()?;
                candidates.extend([package.to_owned(), format!("{package}.py"), format!("src/{package}")]);
                break;
            }
            _ => candidates.push(arg.clone()),
        }
    }
    if PROJECT_RUNNERS.contains(&invocation.name()) {
        candidates.push(".".into());
    }
    let mut paths = candidates.iter().filter_map(|candidate| invocation.cwd.join(candidate).canonicalize().ok());
    paths.find(|path| language.is_script(path))
}

/// `script`, the code around it, and the packages that it can import.
pub fn files_of(script: &Path, interpreter: &str, user_home: Option<&Path>) -> ScriptFiles {
    let mut files = ScriptFiles::default();
    let (Some(language), Ok(script)) = (Language::of_interpreter(interpreter), script.canonicalize()) else {
        return files;
    };
    let is_node = language.manifest == Some("package.json");
    if is_node {
        files.readable.extend(script.ancestors().filter_map(node_modules_in));
    }
    if script.is_file() || is_python_package(&script) {
        files.readable.push(script.clone());
    }
    if files.readable.iter().any(|folder| *folder != script && script.starts_with(folder)) {
        return files;
    }

    let mut own_folders = script.ancestors().take_while(|folder| !is_home_or_above(folder, user_home));
    match own_folders.find(|folder| language.has_manifest(folder)) {
        Some(project) => add_project(&mut files, project, &script, language),
        None => add_neighbours(&mut files, script.parent().unwrap_or(&script), language, is_python_package),
    }
    files
}

/// Adds a project's manifest, and its files and folders of code.
fn add_project(files: &mut ScriptFiles, project: &Path, script: &Path, language: &Language) {
    files.readable.extend(language.manifest.iter().chain(language.settings).map(|name| project.join(name)));
    add_neighbours(files, project, language, |folder| {
        script.starts_with(folder)
            || ["lib", "src", "vendor"].iter().any(|name| folder.ends_with(name))
            || entries_of(folder).any(|entry| language.is_source(&entry.path()))
    });
}

/// Adds the source files in `folder`, and those of its folders that are code. Links and hidden entries are left out.
fn add_neighbours(files: &mut ScriptFiles, folder: &Path, language: &Language, is_code: impl Fn(&Path) -> bool) {
    files.listable.push(folder.into());
    let neighbours = entries_of(folder).filter(|entry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        match entry.file_type() {
            _ if is_hidden => false,
            Ok(kind) if kind.is_file() => language.is_source(&entry.path()),
            Ok(kind) if kind.is_dir() => entry.file_name() == "__pycache__" || is_code(&entry.path()),
            _ => false,
        }
    });
    files.readable.extend(neighbours.take(MAX_NEIGHBOURS).map(|entry| entry.path()));
}

fn node_modules_in(folder: &Path) -> Option<PathBuf> {
    let packages = folder.join("node_modules").canonicalize().ok()?;
    if packages.ends_with("node_modules") { Some(packages) } else { None }
}

fn is_python_package(folder: &Path) -> bool {
    folder.join("__init__.py").is_file() || folder.join("__main__.py").is_file()
}

fn entries_of(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES)
}
