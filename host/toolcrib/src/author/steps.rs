//! The steps that the builds of several languages share.

use std::fs;
use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};

use super::error::{Result, io_error_at};
use super::project::Project;
use super::toolchain::PypiTools;

/// A command that runs in the project's folder. All that it prints goes to stderr, unless its stdout is piped.
pub fn command_in(project: &Project, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(&project.folder).stdin(Stdio::null()).stdout(io::stderr());
    command
}

/// Runs `command`, and returns its stdout if that was piped. `install_hint` is shown if the program is missing.
pub fn run(command: &mut Command, install_hint: &str) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    match command.spawn().and_then(|child| child.wait_with_output()) {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(format!("the build failed, and {program} says why above ({})", output.status)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Err(format!("there is no {program}; {install_hint}")),
        Err(cause) => Err(format!("{program} cannot be started: {cause}")),
    }
}

/// The project's own Python environment, for the tools that this machine lacks.
pub fn tools_from_pypi(project: &Project) -> PypiTools {
    PypiTools {
        folder: project.build_folder().join("tools"),
        announce: |message| tracing::info!(target: "status", "{message}"),
    }
}

/// Runs `install` if the project has the file `manifest`, unless `install` has succeeded since that file last changed
/// and `packages_folder` is still there.
pub fn install_dependencies(
    project: &Project,
    manifest: &str,
    packages_folder: &str,
    install: impl FnOnce() -> Result,
) -> Result {
    let Ok(wanted) = fs::read(project.folder.join(manifest)) else { return Ok(()) };
    let stamp = project.build_folder().join(format!("{manifest}.installed"));
    let is_up_to_date =
        project.folder.join(packages_folder).exists() && fs::read(&stamp).is_ok_and(|installed| installed == wanted);
    if is_up_to_date {
        return Ok(());
    }
    tracing::info!(target: "status", "installing what {manifest} names");
    install()?;
    fs::write(&stamp, wanted).map_err(io_error_at(&stamp))
}

/// Has one of the SDKs' own builders make the component, and returns its bytes.
pub fn run_sdk_builder(project: &Project, builder: &mut Command, install_hint: &str) -> Result<Vec<u8>> {
    let output = project.build_folder().join("component.wasm");
    run(builder.args(["--name", &project.name, "--output"]).arg(&output), install_hint)?;
    let component = fs::read(&output).map_err(io_error_at(&output))?;
    fs::remove_file(&output).map_err(io_error_at(&output))?;
    Ok(component)
}
