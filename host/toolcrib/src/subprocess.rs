//! This program as the two helpers that its crates start: one compiles a component, and one sees to it that an
//! upstream's process ends when the server does.

use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};

use toolcrib_mcp::Keeper;
use toolcrib_sandbox::Sandbox;

use crate::home::Home;

/// The first arguments of the helpers. They are no commands for people.
const COMPILER_FLAG: &str = "--compile-helper";
const KEEPER_FLAG: &str = "--keep-child";

/// Whether this program would know what to do if it were started as a helper.
static CAN_RUN_AS_HELPER: AtomicBool = AtomicBool::new(false);

/// Makes the command that starts one of the helpers.
type HelperCommand = fn() -> io::Result<Command>;

/// Lets toolcrib start this program again as a helper. Call it first in `main`, and exit with the status
/// if there is one: this process was such a helper, and has done its work.
///
/// With helpers, compiling a plugin leaves no memory behind, and no upstream outlives a program that is
/// killed. Without this call both are done in the program's own process.
pub fn run_as_helper() -> Option<ExitCode> {
    CAN_RUN_AS_HELPER.store(true, Ordering::Relaxed);
    let first_argument = std::env::args_os().nth(1)?;
    match first_argument.to_str()? {
        COMPILER_FLAG => Some(toolcrib_sandbox::serve_compilation()),
        #[cfg(unix)]
        KEEPER_FLAG => Some(toolcrib_mcp::keep_child()),
        _ => None,
    }
}

/// A sandbox that compiles in a helper process, if this program can be one.
pub fn sandbox(home: &Home, total_memory: Option<usize>) -> toolcrib_core::Result<Sandbox> {
    let compiler = if_helpers_work(|| helper_command(COMPILER_FLAG));
    Sandbox::with_total_memory(&home.cache, compiler, total_memory)
}

/// How to start the helper that an upstream's process runs under, if this program can be one.
pub fn keeper() -> Option<Keeper> {
    if_helpers_work(|| helper_command(KEEPER_FLAG))
}

fn if_helpers_work(command: HelperCommand) -> Option<HelperCommand> {
    if CAN_RUN_AS_HELPER.load(Ordering::Relaxed) { Some(command) } else { None }
}

fn helper_command(flag: &str) -> io::Result<Command> {
    // This path is the program that runs, even after an upgrade has replaced its file.
    let running_program = Path::new("/proc/self/exe");
    let program = if running_program.exists() { running_program.into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut command, "toolcrib");
    command.arg(flag);
    Ok(command)
}
