//! This program as the two helpers that its crates start: one compiles a component, and one keeps a child.

use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};

use toolcrib_sandbox::Sandbox;

use crate::home::Home;

/// The first arguments of the helpers. They are no commands for people.
const COMPILER: &str = "--compile-helper";
const KEEPER: &str = "--keep-child";

/// Does a helper's work, if this process was started as one.
pub fn run() -> Option<ExitCode> {
    match std::env::args_os().nth(1)?.to_str()? {
        COMPILER => Some(toolcrib_sandbox::serve_compilation()),
        #[cfg(unix)]
        KEEPER => Some(toolcrib_mcp::keep_child()),
        _ => None,
    }
}

pub fn sandbox(home: &Home) -> toolcrib_core::Result<Sandbox> {
    Sandbox::new(&home.cache, Some(|| start(COMPILER)))
}

pub fn keeper() -> io::Result<Command> {
    start(KEEPER)
}

fn start(role: &str) -> io::Result<Command> {
    // This is the program that runs, even after an upgrade has replaced its file.
    let running = Path::new("/proc/self/exe");
    let mut command = Command::new(if running.exists() { running.into() } else { std::env::current_exe()? });
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut command, "toolcrib");
    command.arg(role);
    Ok(command)
}
