//! Builds a project with the toolchain of its language.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::{Result, io_error_at};
use super::project::{Language, Project};
use super::{c, javascript, python, rust, sdk_files};
use crate::atomic_file::write_atomically;

/// Builds `NAME.wasm`, and returns its path. The toolchain's own messages go to stderr. A build that fails leaves the
/// last one's file. `check_loads` is given a component's file, and says why it would not load.
pub fn build_project(project: &Project, check_loads: impl FnOnce(&Path) -> Result) -> Result<PathBuf> {
    sdk_files::write_sdk(project)?;
    let component = match project.language {
        Language::Rust => rust::build(project)?,
        Language::Python => python::build(project)?,
        Language::Js | Language::Ts => javascript::build(project)?,
        Language::C => c::build(project)?,
    };
    let file_name = format!("{}.wasm", project.name);
    // The other SDKs check what an author declares while they build. C's cannot before it runs.
    if project.language == Language::C {
        let trial = project.build_folder().join(&file_name);
        fs::write(&trial, &component).map_err(io_error_at(&trial))?;
        check_loads(&trial)?;
    }
    let output = project.folder.join(&file_name);
    write_atomically(&output, &component).map_err(io_error_at(&output))?;
    Ok(output)
}
