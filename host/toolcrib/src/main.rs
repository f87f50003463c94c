//! The `toolcrib` program.

fn main() -> std::process::ExitCode {
    toolcrib::run_as_helper().unwrap_or_else(toolcrib::command_line)
}
