//! Puts a server that is written on rmcp into the catalogue, and serves that on stdio.

use std::error::Error;
use std::process::ExitCode;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, InitializeResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use toolcrib::mcp::rmcp;
use toolcrib::{CancellationToken, Config, Server, mcp};

/// Any `ServerHandler` will do, such as one that rmcp's macros make.
struct Calculator;

impl ServerHandler for Calculator {
    fn get_info(&self) -> InitializeResult {
        InitializeResult::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = json!({"type": "object", "properties": {"number": {"type": "number"}}, "required": ["number"]});
        Ok(ListToolsResult::with_all_items(vec![Tool::new("halve", "Divides a number by two.", object(schema))]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // toolcrib has checked the arguments against the schema.
        let number = call.arguments.unwrap_or_default()["number"].as_f64().unwrap_or_default();
        Ok(CallToolResult::structured(json!({"half": number / 2.0})).into())
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if let Some(status) = toolcrib::run_as_helper() {
        return Ok(status);
    }
    serve()?;
    Ok(ExitCode::SUCCESS)
}

#[tokio::main]
async fn serve() -> Result<(), Box<dyn Error>> {
    let server = Server::builder(Config::of_user()?).rmcp_server("calculator", || Calculator).build()?;
    server.run(&mcp::Stdio::default(), CancellationToken::new()).await?;
    server.close().await;
    Ok(())
}
