//! Version managers' shims.
//!
//! A shim picks a version by the user's own settings, which a confined server cannot read. So the manager is asked
//! beforehand which program the shim stands for. Managers that only change `PATH`, such as nvm and fnm, need none of this.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::programs;
use crate::invocation::Invocation;

/// The managers that keep their shims in `NAME/shims`. Each has the command `which`, and so does Volta.
const MANAGERS: [&str; 6] = ["asdf", "goenv", "mise", "nodenv", "pyenv", "rbenv"];

/// The program of the manager that `program` is a shim of, if it is a shim.
pub fn manager_of(program: &Path, invocation: &Invocation) -> Option<PathBuf> {
    let shims = program.parent()?;
    if shims.ends_with(".volta/bin")
        && let Ok(target) = program.canonicalize()
        && target.ends_with("volta-shim")
    {
        return Some(target.with_file_name("volta"));
    }
    if !shims.ends_with("shims") {
        return None;
    }
    let root = shims.parent()?;
    let name = root.file_name()?.to_str()?.trim_start_matches('.');
    if !MANAGERS.contains(&name) {
        return None;
    }
    let in_root = root.join("bin").join(name);
    if programs::is_executable(&in_root) {
        return Some(in_root);
    }
    // A shim of mise's is a link to mise itself.
    if let Ok(target) = program.canonicalize()
        && target.ends_with(name)
    {
        return Some(target);
    }
    programs::find(name, invocation)
}

/// Asks `manager` which program `shim` stands for.
pub async fn ask(manager: &Path, shim: &Path, invocation: &Invocation) -> Result<PathBuf, String> {
    let name = shim.file_name().unwrap_or_default();
    let mut command = tokio::process::Command::new(manager);
    // A project's settings for mise can run commands, and the server may have been able to write them.
    let folder = if manager.ends_with("mise") { Path::new("/") } else { &invocation.cwd };
    command.arg("which").arg(name).current_dir(folder).envs(&invocation.env);
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    if let Ok(output) = output
        && output.status.success()
    {
        let program = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
        if program.is_absolute() && programs::is_executable(&program) {
            return Ok(program);
        }
    }
    Err(format!(
        "{} is a shim, and `{} which {}` names no program; choose a version with that tool, or give the real program's \
         path as `command`",
        shim.display(),
        manager.display(),
        name.display()
    ))
}
