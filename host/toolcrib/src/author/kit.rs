//! The SDKs, their templates and the WIT, which are embedded so that an author needs no checkout.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Language, Project, Result, at};

/// By their paths in the repository.
static FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/kit.rs"));

fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, *text)))
}

fn sdk(language: Language) -> &'static str {
    match language {
        Language::Rust => "sdk/rust",
        Language::Python => "sdk/python",
        Language::Js | Language::Ts => "sdk/js",
        Language::C => "sdk/c",
    }
}

pub(super) fn write_template(Project { folder, name, language }: &Project) -> Result {
    let template = format!("{}/template{}", sdk(*language), if *language == Language::Ts { "-ts" } else { "" });
    under(&template).try_for_each(|(path, text)| {
        // Under their real names, git and cargo would take these for the repository's own.
        let path = if path == "gitignore" { ".gitignore" } else { path.trim_end_matches(".in") };
        write(&folder.join(path), &text.replace("{{name}}", name))
    })
}

/// Makes the project's copy that of this toolcrib. A file that is right is left alone, so that its
/// toolchain does not build it again.
pub(super) fn write_sdk(project: &Project) -> Result {
    let workshop = &project.workshop();
    let into =
        |folder: &'static str| move |(path, text): (&str, &'static str)| (workshop.join(folder).join(path), text);
    let own = under(sdk(project.language)).filter(|(path, _)| !path.starts_with("template"));
    let mut files: HashMap<_, _> = own.map(into("sdk")).collect();
    files.extend(under("wit").map(into("wit/deps/toolcrib")).chain(under("sdk/wasi").map(into("wit/deps"))));
    ["sdk", "wit/deps"].into_iter().for_each(|folder| prune(&workshop.join(folder), &files));
    files.iter().try_for_each(|(path, text)| write(path, text))
}

/// Removes what another version of toolcrib has left.
fn prune(folder: &Path, wanted: &HashMap<PathBuf, &str>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type() {
            _ if entry.file_name() == "node_modules" || entry.file_name() == "__pycache__" => {}
            Ok(kind) if kind.is_dir() => prune(&entry.path(), wanted),
            _ if !wanted.contains_key(&entry.path()) => _ = fs::remove_file(entry.path()),
            _ => {}
        }
    }
}

fn write(path: &Path, text: &str) -> Result {
    if fs::read_to_string(path).is_ok_and(|there| there == text) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, text)).map_err(at(path))
}
