//! The `toolcrib` program: config, the wiring of the other crates, and the commands.
//!
//! Only this crate knows YAML, flags and the environment.

mod cli;
mod compiler;
mod config;
mod home;
mod host;
mod plugins;
mod watch;

fn main() -> std::process::ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == compiler::ARGUMENT) {
        return toolcrib_sandbox::serve_compilation();
    }
    cli::main()
}
