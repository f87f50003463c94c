//! This program as the two helpers that its crates start: one compiles a component, and one keeps a child.

use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};

use toolcrib_mcp::Keeper;
use toolcrib_sandbox::Sandbox;

use crate::home::Home;

/// The first arguments of the helpers. They are no commands for people.
const COMPILER: &str = "--compile-helper";
const KEEPER: &str = "--keep-child";

/// Whether this program would know what to do if it were started as a helper.
static CAN_HELP: AtomicBool = AtomicBool::new(false);

/// Lets toolcrib start this program again as a helper. Call it first in `main`, and exit with the status
/// if there is one: this process was such a helper, and has done its work.
///
/// With helpers, compiling a plugin leaves no memory behind, and no upstream outlives a program that is
/// killed. Without this call both are done in the program's own process.
pub fn run_as_helper() -> Option<ExitCode> {
    CAN_HELP.store(true, Ordering::Relaxed);
    match std::env::args_os().nth(1)?.to_str()? {
        COMPILER => Some(toolcrib_sandbox::serve_compilation()),
        #[cfg(unix)]
        KEEPER => Some(toolcrib_mcp::keep_child()),
        _ => None,
    }
}

pub fn sandbox(home: &Home, total_memory: Option<usize>) -> toolcrib_core::Result<Sandbox> {
    Sandbox::with_total_memory(
        &home.cache,
        CAN_HELP.load(Ordering::Relaxed).then_some(|| start(COMPILER)),
        total_memory,
    )
}

pub fn keeper() -> Option<Keeper> {
    CAN_HELP.load(Ordering::Relaxed).then_some(|| start(KEEPER))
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
