//! This program as the sandbox's helper, which compiles one component and ends.

use std::io;
use std::path::Path;
use std::process::Command;

use toolcrib_sandbox::Sandbox;

use crate::home::Home;

/// The first argument of a helper. It is no command for people.
pub const ARGUMENT: &str = "--compile-helper";

pub fn sandbox(home: &Home) -> toolcrib_core::Result<Sandbox> {
    Sandbox::new(&home.cache, Some(helper))
}

fn helper() -> io::Result<Command> {
    // This is the program that runs, even after an upgrade has replaced its file.
    let running = Path::new("/proc/self/exe");
    let mut command = Command::new(if running.exists() { running.into() } else { std::env::current_exe()? });
    command.arg(ARGUMENT);
    Ok(command)
}
