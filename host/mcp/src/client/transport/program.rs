//! Starting a server's program, which either this process does or the keeper that it starts in between.

use std::io;
use std::process::Command;

use crate::client::endpoint::Program;

/// The variable through which a keeper learns what to start. Arguments would show in `ps` twice.
pub(super) const PROGRAM_VARIABLE: &str = "TOOLCRIB_KEEP";
/// The exit status with which a keeper says that the program could not be started.
pub(super) const NOT_STARTED_STATUS: u8 = 127;

/// Tells the keeper that `keeper` starts to run `program`. The keeper gets no other variable of this process's.
pub fn hand_to_keeper(keeper: &mut Command, program: &Program) -> io::Result<()> {
    keeper.env_clear().env(PROGRAM_VARIABLE, serde_json::to_string(program)?);
    Ok(())
}

pub(super) fn command_for(program: &Program) -> Command {
    let mut command = Command::new(&program.command);
    command.args(&program.args).env_clear().envs(&program.inherited).envs(&program.env);
    if let Some(folder) = &program.cwd {
        command.current_dir(folder);
    }
    command
}

/// Says why `program` could not be started.
pub(super) fn describe_start_failure(program: &Program, cause: &io::Error) -> String {
    if let Some(folder) = &program.cwd
        && !folder.is_dir()
    {
        return format!("its `cwd` {} is not a folder", folder.display());
    }
    let command = &program.command;
    if cause.kind() == io::ErrorKind::NotFound {
        return format!("the program `{command}` was not found; install it, or give its whole path as `command`");
    }
    format!("`{command}`: {cause}")
}
