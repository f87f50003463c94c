//! The `toolcrib` program: config, the wiring of the other crates, and the commands.
//!
//! Only this crate knows YAML, flags and the environment.

mod author;
mod cli;
mod config;
mod facilities;
mod home;
mod host;
mod plugins;
mod scripts;
mod sharing;
mod skills;
mod sources;
mod subprocess;
mod upstreams;
mod watch;

fn main() -> std::process::ExitCode {
    subprocess::run().unwrap_or_else(cli::main)
}
