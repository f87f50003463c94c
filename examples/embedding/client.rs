//! Calls one tool of the MCP server at a URL: `client URL TOOL JSON`.

use std::error::Error;
use std::io::{Write, stdout};

use toolcrib::CallContext;
use toolcrib::mcp::{self, Client, ClientOptions};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, url, tool, args] =
        Vec::from_iter(std::env::args()).try_into().map_err(|_| "usage: client URL TOOL JSON")?;
    let client = Client::new(ClientOptions::new("remote", mcp::remote(&url, [])?));
    let output = client.call_tool(&tool, &serde_json::from_str(&args)?, &CallContext::default()).await?;
    writeln!(stdout(), "{}", output.structured)?;
    client.disconnect().await;
    Ok(())
}
