//! The `toolcrib` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    match toolcrib::run_as_helper() {
        Some(helper_status) => helper_status,
        None => toolcrib::command_line(),
    }
}
