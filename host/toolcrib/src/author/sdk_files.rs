//! The SDKs, their templates and the WIT, which are embedded so that an author needs no checkout.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::error::{Result, io_error_at};
use super::project::{Language, Project, readable_entries};

/// Each file's path in the repository, and its text. The build script lists them.
static EMBEDDED_FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

/// The embedded files under `folder`: each one's path from there, and its text.
fn embedded_under(folder: &str) -> Vec<(&'static str, &'static str)> {
    let prefix = format!("{folder}/");
    let mut files = Vec::new();
    for &(path, text) in EMBEDDED_FILES {
        if let Some(relative_path) = path.strip_prefix(&prefix) {
            files.push((relative_path, text));
        }
    }
    files
}

fn sdk_folder(language: Language) -> &'static str {
    match language {
        Language::Rust => "sdk/rust",
        Language::Python => "sdk/python",
        Language::Js | Language::Ts => "sdk/js",
        Language::C => "sdk/c",
    }
}

/// Writes the files of a new plugin into the project's folder.
pub fn write_template(project: &Project) -> Result {
    let template = if project.language == Language::Ts { "template-ts" } else { "template" };
    for (path, text) in embedded_under(&format!("{}/{template}", sdk_folder(project.language))) {
        // Under their real names, git and cargo would take these files for the repository's own.
        let path = if path == "gitignore" { ".gitignore" } else { path.trim_end_matches(".in") };
        write_if_different(&project.folder.join(path), &text.replace("{{name}}", &project.name))?;
    }
    Ok(())
}

/// Makes the project's copy of the SDK and the WIT that of this toolcrib.
pub fn write_sdk(project: &Project) -> Result {
    let sdk_copy = project.build_folder().join("sdk");
    let wit_copy = project.build_folder().join("wit/deps");

    let mut files = HashMap::new();
    for (path, text) in embedded_under(sdk_folder(project.language)) {
        if !path.starts_with("template") {
            files.insert(sdk_copy.join(path), text);
        }
    }
    for (path, text) in embedded_under("wit") {
        files.insert(wit_copy.join("toolcrib").join(path), text);
    }
    for (path, text) in embedded_under("sdk/wasi") {
        files.insert(wit_copy.join(path), text);
    }

    remove_stale_files(&sdk_copy, &files);
    remove_stale_files(&wit_copy, &files);
    for (path, text) in &files {
        write_if_different(path, text)?;
    }
    Ok(())
}

/// Removes the files that another version of toolcrib has left under `folder`.
fn remove_stale_files(folder: &Path, wanted: &HashMap<PathBuf, &str>) {
    for entry in readable_entries(folder) {
        if entry.file_name() == "node_modules" || entry.file_name() == "__pycache__" {
            continue;
        }
        let path = entry.path();
        if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            remove_stale_files(&path, wanted);
        } else if !wanted.contains_key(&path) {
            let _ = fs::remove_file(path);
        }
    }
}

/// A file that is right is left alone, so that its toolchain does not build it again.
fn write_if_different(path: &Path, text: &str) -> Result {
    if fs::read_to_string(path).is_ok_and(|existing| existing == text) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path)).map_err(io_error_at(path))?;
    fs::write(path, text).map_err(io_error_at(path))
}
