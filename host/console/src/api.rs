//! The data under `/console/api/`.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request, StatusCode};
use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::{Approval, ApprovalState, ErrorCode, JsonObject, Reply, ToolError};

use crate::Console;

/// How many tools come at once.
const PAGE: usize = 50;

pub(crate) struct Fault(pub StatusCode, pub String);

impl Fault {
    pub fn absent() -> Self {
        Self(StatusCode::NOT_FOUND, "there is nothing here".into())
    }
}

impl From<ToolError> for Fault {
    fn from(error: ToolError) -> Self {
        let status = match error.code {
            ErrorCode::ToolNotFound => StatusCode::NOT_FOUND,
            ErrorCode::ValidationInput => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.message)
    }
}

impl Console {
    pub(crate) async fn answer(&self, path: &str, request: &Request<Bytes>) -> Result<Value, Fault> {
        let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let asked = |name: &str| query.into_iter().find(|(key, _)| key == name).map(|(_, it)| it).unwrap_or_default();
        match (request.method(), &path.split('/').collect::<Vec<_>>()[..]) {
            (&Method::GET, ["server"]) => Ok(self.desk.identity()),
            (&Method::GET, ["tools"]) => {
                self.look_up("search_tools", json!({"query": asked("query"), "cursor": asked("cursor"), "limit": PAGE}))
                    .await
            }
            (&Method::GET, ["tool"]) => {
                self.look_up("describe_tool", json!({"tool_id": asked("id"), "detail_level": "full"})).await
            }
            (&Method::GET, ["sources"]) => Ok(json!({"sources": self.desk.sources()})),
            (&Method::GET, ["calls"]) => Ok(self.activity.to_json()),
            (&Method::GET, ["approvals"]) => Ok(
                json!({"approvals": self.approvals.waiting().await?.iter().map(Approval::to_json).collect::<Value>()}),
            ),
            (&Method::POST, ["call"]) => Ok(self.ask("run_tool", body(request)?).await?.into_json().into()),
            (&Method::POST, ["approvals", id, "approve"]) => self.decide(id, ApprovalState::Approved).await,
            (&Method::POST, ["approvals", id, "deny"]) => self.decide(id, ApprovalState::Denied).await,
            _ => Err(Fault::absent()),
        }
    }

    async fn ask(&self, meta_tool: &str, input: JsonObject) -> Result<Reply, Fault> {
        self.desk.ask(meta_tool, input).await.map_err(|refusal| Fault(StatusCode::BAD_REQUEST, refusal.to_string()))
    }

    async fn look_up(&self, meta_tool: &str, input: Value) -> Result<Value, Fault> {
        let Reply { structured, error, .. } = self.ask(meta_tool, fields(input)).await?;
        error.map_or(Ok(structured.into()), |error| Err(error.into()))
    }

    async fn decide(&self, id: &str, answer: ApprovalState) -> Result<Value, Fault> {
        let too_late = || Fault(StatusCode::CONFLICT, "it has been answered already, or has expired".into());
        self.approvals.advance(id, ApprovalState::Pending, answer).await?.then(|| json!({})).ok_or_else(too_late)
    }
}

fn body(request: &Request<Bytes>) -> Result<JsonObject, Fault> {
    let is_json = request.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
    let fields = serde_json::from_slice(request.body()).ok().filter(|_| is_json);
    fields.ok_or_else(|| Fault(StatusCode::BAD_REQUEST, "expected a JSON object, as application/json".into()))
}
