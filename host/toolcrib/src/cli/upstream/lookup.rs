//! Finds the upstream that a command names.

use toolcrib_mcp::Client;

use crate::config::ConfigError;
use crate::upstreams::{UpstreamEntry, Upstreams};

pub fn find_entry<'a>(upstreams: &'a Upstreams, name: &str) -> Result<&'a UpstreamEntry, ConfigError> {
    if let Some(entry) = upstreams.entries.get(name) {
        return Ok(entry);
    }
    let error = ConfigError::new(format!("there is no upstream `{name}`"));
    if upstreams.entries.is_empty() {
        return Err(error.hint("add it under `mcpServers`, or name a client's file with --servers"));
    }
    let known_names: Vec<_> = upstreams.entries.keys().map(String::as_str).collect();
    Err(error.suggest(name, &known_names))
}

/// Makes a client even for an entry that is disabled, whose tokens one may still want to erase.
pub fn new_client(upstreams: &Upstreams, name: &str) -> Result<Client, ConfigError> {
    let entry = find_entry(upstreams, name)?;
    match &entry.launch {
        Ok(launch) => Ok(upstreams.new_client(name, launch, entry)),
        Err(error) => Err(error.clone()),
    }
}
