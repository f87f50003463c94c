//! Does as little as a plugin can, so that a benchmark sees the host's own cost.

use toolcrib_sdk::{plugin, tool};

/// Gives its text back.
#[tool(read_only)]
fn echo(text: String) -> String {
    text
}

plugin! { tools: [echo] }
