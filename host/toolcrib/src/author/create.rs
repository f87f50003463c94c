//! Makes the folder of a new plugin.

use std::fs;
use std::path::{self, Path};

use super::error::{Result, io_error_at};
use super::project::{Language, Project};
use super::sdk_files;

/// Makes `folder`, with a working plugin in it. The folder may be there already if it is empty.
pub fn create_project(folder: &Path, language: Language) -> Result<Project> {
    let folder = path::absolute(folder).map_err(io_error_at(folder))?;
    let project = Project::new(folder, language)?;
    if !project.name.starts_with(|c: char| c.is_ascii_alphabetic()) || project.name.contains('.') {
        return Err("a new plugin's name starts with a letter, and has only letters, digits, `-` and `_`".into());
    }
    if !project.folder.exists() {
        write_files_then_rename(&project)?;
    } else if is_empty_folder(&project.folder) {
        // The user's shell may be in the empty folder, so that folder stays.
        write_files(&project)?;
    } else {
        return Err(format!("{} is there already; choose another name", project.folder.display()));
    }
    Ok(project)
}

fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Gives the folder its name last, so that an attempt which is cut short is not in the way of the next.
fn write_files_then_rename(project: &Project) -> Result {
    let parent = project.folder.parent().unwrap_or(&project.folder);
    fs::create_dir_all(parent).map_err(io_error_at(parent))?;
    let staging = tempfile::Builder::new().prefix(".toolcrib-new-").tempdir_in(parent).map_err(io_error_at(parent))?;
    let staged = Project::new(staging.path().join(&project.name), project.language)?;
    write_files(&staged)?;
    fs::rename(&staged.folder, &project.folder).map_err(io_error_at(&project.folder))
}

fn write_files(project: &Project) -> Result {
    sdk_files::write_template(project)?;
    sdk_files::write_sdk(project)
}
