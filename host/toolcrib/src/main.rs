//! The `toolcrib` program: config, the wiring of the other crates, and the commands.
//!
//! Only this crate knows YAML, flags and the environment.

mod cli;
mod config;
mod home;
mod host;
mod plugins;
mod watch;

fn main() -> std::process::ExitCode {
    cli::main()
}
