//! Builds a plugin in Python, with componentize-py.

use std::ffi::OsStr;
use std::fs;

use super::error::Result;
use super::project::Project;
use super::steps::{command_in, install_dependencies, run, run_sdk_builder, tools_from_pypi};
use super::toolchain::{self, PYTHON};

const INSTALL_HINT: &str =
    "install Python 3.11 or later: `sudo apt install python3 python3-venv`, or `brew install python`";
const REQUIREMENTS: &str = "requirements.txt";
const PACKAGES_FOLDER: &str = ".toolcrib/packages";

/// Returns the component's bytes.
pub fn build(project: &Project) -> Result<Vec<u8>> {
    if toolchain::output_of(PYTHON, &["--version"]).is_none() {
        return Err(format!("there is no {PYTHON}; {INSTALL_HINT}"));
    }
    let search_path = tools_from_pypi(project).componentize_py()?;
    install_dependencies(project, REQUIREMENTS, PACKAGES_FOLDER, || pip_install(project, &search_path))?;
    let mut builder = command_in(project, PYTHON);
    builder.env("PATH", search_path).env("PYTHONPATH", ".toolcrib/sdk/src").args(["-m", "toolcrib_sdk.build"]);
    run_sdk_builder(project, &mut builder, INSTALL_HINT)
}

fn pip_install(project: &Project, search_path: &OsStr) -> Result {
    let _ = fs::remove_dir_all(project.folder.join(PACKAGES_FOLDER));
    let mut pip = command_in(project, PYTHON);
    pip.env("PATH", search_path);
    pip.args(["-m", "pip", "install", "--quiet", "--requirement", REQUIREMENTS, "--target", PACKAGES_FOLDER]);
    run(&mut pip, INSTALL_HINT)?;
    Ok(())
}
