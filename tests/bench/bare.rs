//! The baseline: about the least that an rmcp server can do, on its fastest stdio transport and on HTTP.

use std::sync::Arc;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, InitializeResult, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

/// The arguments that make this program the baseline server.
pub const COMMAND: &str = "serve-bare";
pub const HTTP_COMMAND: &str = "serve-bare-http";

struct Echo;

impl ServerHandler for Echo {
    fn get_info(&self) -> InitializeResult {
        InitializeResult::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema =
            serde_json::json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
        let tool =
            |name| Tool::new(name, "Gives its text back, just as it was sent.", schema.as_object().unwrap().clone());
        Ok(ListToolsResult::with_all_items(
            ["echo".into()].into_iter().chain((1..20).map(|n| format!("echo_{n}"))).map(tool).collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let text = call.arguments.as_ref().and_then(|args| args["text"].as_str()).unwrap_or_default();
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn serve() {
    Echo.serve(rmcp::transport::io::stdio_pipes()).await.unwrap().waiting().await.unwrap();
}

#[tokio::main]
pub async fn serve_http() {
    let service = StreamableHttpService::new(|| Ok(Echo), Arc::new(LocalSessionManager::default()), Default::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    eprintln!("listening on http://{}/mcp", listener.local_addr().unwrap());
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        tokio::spawn(
            http1::Builder::new().serve_connection(TokioIo::new(stream), TowerToHyperService::new(service.clone())),
        );
    }
}
