//! This program as the two helpers that its crates start: one compiles a component, and one sees to it that an
//! upstream's process ends when the server does.

use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};

use toolcrib_core::async_trait;
use toolcrib_mcp::{Keeper, Program};
use toolcrib_sandbox::{Helper, Sandbox};

use crate::home::Home;

/// The first arguments of the helpers. They are no commands for people.
const COMPILER_FLAG: &str = "--compile-helper";
const KEEPER_FLAG: &str = "--keep-child";

/// Whether this program would know what to do if it were started as a helper.
static CAN_RUN_AS_HELPER: AtomicBool = AtomicBool::new(false);

/// Lets toolcrib start this program again as a helper. Call it first in `main`, and exit with the status
/// if there is one: this process was such a helper, and has done its work.
///
/// With helpers, compiling a plugin leaves no memory behind, upstreams run in sandboxes, and none outlives a program that is
/// killed. Without this call, plugins compile in the program's own process, and an upstream with `allow` does not start.
pub fn run_as_helper() -> Option<ExitCode> {
    CAN_RUN_AS_HELPER.store(true, Ordering::Relaxed);
    let first_argument = std::env::args_os().nth(1)?;
    match first_argument.to_str()? {
        COMPILER_FLAG => Some(toolcrib_sandbox::serve_compilation()),
        #[cfg(unix)]
        KEEPER_FLAG => {
            let mut enforcer = toolcrib_confine::Enforcer::default();
            Some(toolcrib_mcp::keep_child(&mut |server| enforcer.spawn(server)))
        }
        _ => None,
    }
}

/// A sandbox that compiles in a helper process, if this program can be one.
pub fn sandbox(home: &Home, total_memory: Option<usize>) -> toolcrib_core::Result<Sandbox> {
    let compiler: Option<Helper> = if can_run_helpers() { Some(|| helper_command(COMPILER_FLAG)) } else { None };
    Sandbox::with_total_memory(&home.cache, compiler, total_memory)
}

pub fn can_run_helpers() -> bool {
    CAN_RUN_AS_HELPER.load(Ordering::Relaxed)
}

/// The command that starts a keeper for `program`, if this program can be one.
pub fn keeper_of(program: &Program) -> io::Result<Option<Command>> {
    if !cfg!(unix) || !can_run_helpers() {
        return Ok(None);
    }
    let mut keeper = helper_command(KEEPER_FLAG)?;
    toolcrib_mcp::hand_to_keeper(&mut keeper, program)?;
    Ok(Some(keeper))
}

/// Starts a server with no sandbox.
pub struct PlainKeeper;

#[async_trait]
impl Keeper for PlainKeeper {
    async fn command(&self, program: &Program) -> io::Result<Option<Command>> {
        keeper_of(program)
    }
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
