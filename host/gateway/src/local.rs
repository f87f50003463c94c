//! The host's own tool, `local:ping`.

use std::sync::Arc;

use serde_json::json;
use toolcrib_core::{
    BackendKind, CallContext, JsonObject, Namespace, Output, Provided, Result, SourceId, Tool, ToolProvider,
    async_trait,
};

use crate::catalog::{Source, SourceOptions};

/// The source that every catalogue starts with.
pub(crate) fn source() -> Source {
    let namespace = Namespace::local();
    Source {
        id: SourceId::new(BackendKind::Local, namespace.as_str()),
        options: SourceOptions::new(namespace),
        backend: Arc::new(Provided(Ping)),
    }
}

struct Ping;

#[async_trait]
impl ToolProvider for Ping {
    fn tools(&self) -> Result<Vec<Tool>> {
        let ping = Tool::new(json!({
            "name": "ping",
            "description": "Checks that the server answers.",
            "inputSchema": {"type": "object", "properties": {}},
            "outputSchema": {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]},
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
            "_meta": {
                "toolcrib/tags": ["safe"],
                "toolcrib/examples": [{"title": "Ping", "args": {}, "resultHint": r#"{"message":"pong"}"#}],
            },
        }))?;
        Ok(vec![ping])
    }

    async fn call(&self, _name: &str, _args: &JsonObject, _context: &CallContext) -> Result<Output> {
        Ok(Output::new(json!({"message": "pong"})))
    }
}
