//! What the console needs from the server that it belongs to.

use serde_json::Value;
use toolcrib_core::{JsonObject, Refusal, Reply, async_trait};

/// The server, as its operator sees it.
#[async_trait]
pub trait ServerView: Send + Sync {
    /// The server's `name` and `version`.
    fn identity(&self) -> Value;

    /// Calls a meta-tool as the console, whether or not agents have that meta-tool.
    async fn ask(&self, meta_tool: &str, input: JsonObject) -> Result<Reply, Refusal>;

    /// Each source's `name`, `kind`, `namespace`, `state`, `error`, `tools` and `grants`.
    fn sources(&self) -> Vec<Value>;
}
