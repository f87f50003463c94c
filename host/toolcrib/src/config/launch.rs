//! How an upstream is started or reached, once its settings have been checked.

use std::path::{Path, PathBuf};
use std::time::Duration;

use toolcrib_core::Secret;
use toolcrib_mcp::{Instance, Program, Remote, Revision};

use super::server_sandbox::ServerSandbox;

/// What may follow a command's name in the name of its file.
const PROGRAM_SUFFIXES: [&str; 3] = ["", ".exe", ".cmd"];

/// All that decides an upstream's connection. While this stays the same, a reload keeps the connection.
#[derive(Clone, PartialEq)]
pub struct Launch {
    pub target: Target,
    /// A remote upstream has none.
    pub sandbox: Option<ServerSandbox>,
    pub revision: Option<Revision>,
    pub startup_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_retries: Option<u32>,
    pub instance: Instance,
    /// The values that must not turn up in the upstream's errors and logs.
    pub secrets: Vec<Secret>,
}

#[derive(Clone, PartialEq)]
pub enum Target {
    Program(Program),
    Remote(Box<Remote>),
}

impl Launch {
    /// Returns the upstream's command, if it has one and no such file can be found.
    pub fn missing_program(&self) -> Option<&str> {
        let Target::Program(program) = &self.target else {
            return None;
        };
        let command = program.command.as_str();
        for folder in search_folders(program) {
            if PROGRAM_SUFFIXES.iter().any(|suffix| folder.join(format!("{command}{suffix}")).is_file()) {
                return None;
            }
        }
        Some(command)
    }
}

/// Returns the folders in which the program's command is looked for.
fn search_folders(program: &Program) -> Vec<PathBuf> {
    let is_bare_name = Path::new(&program.command).components().count() == 1;
    if is_bare_name && let Some(search_path) = program.env.get("PATH").or(program.inherited.get("PATH")) {
        return std::env::split_paths(search_path).collect();
    }
    vec![program.cwd.clone().unwrap_or_default()]
}
