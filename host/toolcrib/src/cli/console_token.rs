//! Tells the operator how to open the console.

use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;
use toolcrib_core::Secret;

use super::failure::{Failure, Result};
use crate::config::Config;
use crate::home::create_private_folder;

/// Who reads the server's log.
pub enum LogReader {
    /// The person who started the server, and who may see the token.
    Operator,
    /// The MCP client that started the server. It may show the log to its model, which must not approve its own calls.
    Client,
}

/// Logs the console's address, and makes a token unless the config has one. A token from the config is never shown.
///
/// Where a new token cannot be logged, returns the file that holds the address with the token. That file is deleted
/// when it is dropped.
pub fn announce(origin: &str, config: &mut Config, reader: LogReader, state: &Path) -> Result<Option<NamedTempFile>> {
    if config.console.token.is_some() {
        tracing::info!(target: "address", "the console is at {origin}/console");
        return Ok(None);
    }
    let token = random_token().map_err(|cause| Failure::Failed(cause.to_string()))?;
    let address = format!("{origin}/console#token={token}");
    config.console.token = Some(Secret::new(token));
    match reader {
        LogReader::Operator => {
            tracing::info!(target: "address", "the console is at {address}");
            Ok(None)
        }
        LogReader::Client => {
            create_private_folder(state)?;
            // Only its owner can read a temporary file, and no plugin can be granted the state folder.
            let mut file = tempfile::Builder::new().prefix("console-").suffix(".txt").tempfile_in(state)?;
            writeln!(file, "{address}")?;
            let path = file.path().display();
            tracing::info!(target: "address", "the console is at {origin}/console and its link, with the token, is in {path}");
            Ok(Some(file))
        }
    }
}

/// 128 random bits, in hexadecimal.
fn random_token() -> std::result::Result<String, getrandom::Error> {
    Ok(format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?))
}
