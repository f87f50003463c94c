//! The data under `/console/api/`.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request, StatusCode};
use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::{Approval, ApprovalState, Approvals, JsonObject, Reply};

use crate::activity::Activity;
use crate::response::HttpError;
use crate::server::ServerView;

/// How many tools one response lists.
const PAGE_SIZE: usize = 50;

/// Answers API requests that have been authorized already.
pub(crate) struct Api {
    pub server: Arc<dyn ServerView>,
    pub approvals: Arc<dyn Approvals>,
    pub activity: Arc<Activity>,
}

impl Api {
    /// Answers the request for `path`, which is what follows `/console/api/`.
    pub async fn handle(&self, path: &str, request: &Request<Bytes>) -> Result<Value, HttpError> {
        let segments: Vec<&str> = path.split('/').collect();
        match (request.method(), segments.as_slice()) {
            (&Method::GET, ["server"]) => Ok(self.server.identity()),
            (&Method::GET, ["tools"]) => self.search_tools(request).await,
            (&Method::GET, ["tool"]) => self.describe_tool(request).await,
            (&Method::GET, ["sources"]) => Ok(json!({"sources": self.server.sources()})),
            (&Method::GET, ["calls"]) => Ok(self.activity.to_json()),
            (&Method::GET, ["approvals"]) => self.list_approvals().await,
            (&Method::POST, ["call"]) => self.run_tool(request).await,
            (&Method::POST, ["approvals", id, "approve"]) => self.answer_approval(id, ApprovalState::Approved).await,
            (&Method::POST, ["approvals", id, "deny"]) => self.answer_approval(id, ApprovalState::Denied).await,
            _ => Err(HttpError::not_found()),
        }
    }

    async fn search_tools(&self, request: &Request<Bytes>) -> Result<Value, HttpError> {
        let input = json!({
            "query": query_parameter(request, "query"),
            "cursor": query_parameter(request, "cursor"),
            "limit": PAGE_SIZE,
        });
        self.look_up("search_tools", input).await
    }

    async fn describe_tool(&self, request: &Request<Bytes>) -> Result<Value, HttpError> {
        let input = json!({"tool_id": query_parameter(request, "id"), "detail_level": "full"});
        self.look_up("describe_tool", input).await
    }

    /// Runs a tool. A tool's failure is part of the reply, for the page to show, and is no HTTP error.
    async fn run_tool(&self, request: &Request<Bytes>) -> Result<Value, HttpError> {
        let input = parse_json_body(request)?;
        let reply = self.call_meta_tool("run_tool", input).await?;
        Ok(reply.into_json().into())
    }

    async fn list_approvals(&self) -> Result<Value, HttpError> {
        let waiting = self.approvals.waiting().await?;
        let approvals: Value = waiting.iter().map(Approval::to_json).collect();
        Ok(json!({"approvals": approvals}))
    }

    async fn answer_approval(&self, id: &str, answer: ApprovalState) -> Result<Value, HttpError> {
        let was_pending = self.approvals.advance(id, ApprovalState::Pending, answer).await?;
        if !was_pending {
            return Err(HttpError::new(StatusCode::CONFLICT, "it has been answered already, or has expired"));
        }
        Ok(json!({}))
    }

    /// Calls a meta-tool that reads the catalogue, and turns its failure into an HTTP error.
    async fn look_up(&self, meta_tool: &str, input: Value) -> Result<Value, HttpError> {
        let reply = self.call_meta_tool(meta_tool, fields(input)).await?;
        match reply.error {
            Some(error) => Err(error.into()),
            None => Ok(reply.structured.into()),
        }
    }

    async fn call_meta_tool(&self, meta_tool: &str, input: JsonObject) -> Result<Reply, HttpError> {
        let outcome = self.server.ask(meta_tool, input).await;
        outcome.map_err(|refusal| HttpError::new(StatusCode::BAD_REQUEST, refusal.to_string()))
    }
}

/// The first value of `name` in the URL's query, or the empty string if there is none.
fn query_parameter<'a>(request: &'a Request<Bytes>, name: &str) -> Cow<'a, str> {
    let query = request.uri().query().unwrap_or_default();
    for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
        if key == name {
            return value;
        }
    }
    Cow::Borrowed("")
}

fn parse_json_body(request: &Request<Bytes>) -> Result<JsonObject, HttpError> {
    let content_type = request.headers().get(CONTENT_TYPE);
    let is_json = content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/json"));
    if is_json && let Ok(object) = serde_json::from_slice::<JsonObject>(request.body()) {
        return Ok(object);
    }
    Err(HttpError::new(StatusCode::BAD_REQUEST, "expected a JSON object, as application/json"))
}
