//! Reading from stdin.

use std::io::{self, BufRead, Read};

use super::failure::Result;
use crate::config::ConfigError;

const MAX_STDIN_MIB: u64 = 32;
const MAX_STDIN_BYTES: u64 = MAX_STDIN_MIB * 1024 * 1024;
const MAX_ANSWER_BYTES: u64 = 1024;

/// Reads all of stdin, or fails if there is too much.
pub fn read_stdin() -> Result<String> {
    let text = io::read_to_string(io::stdin().take(MAX_STDIN_BYTES + 1))?;
    if text.len() as u64 > MAX_STDIN_BYTES {
        return Err(ConfigError::new(format!("stdin is larger than {MAX_STDIN_MIB} MiB")).into());
    }
    Ok(text)
}

/// Asks on stderr, and takes only `y` or `yes` on stdin for yes.
pub fn confirm(question: &str) -> Result<bool> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    let bytes_read = io::stdin().lock().take(MAX_ANSWER_BYTES).read_line(&mut answer)?;
    if bytes_read == 0 {
        eprintln!();
        return Err(ConfigError::new("there is nobody to ask, since stdin is closed").hint("add --yes").into());
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
