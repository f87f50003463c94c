//! Serves a tool of its own on stdio, beside the user's plugins and upstreams, with middleware around them all.

use std::error::Error;
use std::process::ExitCode;

use serde_json::json;
use toolcrib::{
    CallContext, CancellationToken, Config, ErrorCode, JsonObject, Middleware, Next, Output, ResolvedCall, Server,
    Tool, ToolError, ToolProvider, async_trait, mcp,
};

struct Warehouse;

#[async_trait]
impl ToolProvider for Warehouse {
    fn tools(&self) -> toolcrib::Result<Vec<Tool>> {
        let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
        Ok(vec![Tool::new(json!({"name": "order", "description": "Orders bolts.", "inputSchema": schema}))?])
    }

    async fn call(&self, _name: &str, args: &JsonObject, context: &CallContext) -> toolcrib::Result<Output> {
        Ok(Output::new(json!({"ordered": args["count"], "by": context.caller().to_string()})))
    }
}

/// Refuses every call, from whichever source, that has an argument `force`.
struct NoForce;

#[async_trait]
impl Middleware for NoForce {
    async fn handle(&self, call: ResolvedCall<'_>, _: &CallContext, next: Next<'_>) -> toolcrib::Result<Output> {
        if call.args.contains_key("force") {
            return Err(ToolError::new(ErrorCode::PermissionDenied, "nothing is forced here; leave out `force`"));
        }
        next.await
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    toolcrib::run_as_helper().map_or_else(serve, Ok)
}

#[tokio::main(flavor = "current_thread")]
async fn serve() -> Result<ExitCode, Box<dyn Error>> {
    let server = Server::builder(Config::of_user()?)
        .provider("warehouse", Warehouse)
        .middleware(NoForce)
        .confirm_when(|name, args| name == "order" && args["count"].as_u64() > Some(1000))
        .build()?;
    server.run(&mcp::Stdio::default(), CancellationToken::new()).await?;
    server.close().await;
    Ok(ExitCode::SUCCESS)
}
