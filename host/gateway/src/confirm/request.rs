//! A request that runs tools: how it is recognised when it is repeated, and how it is stored while it waits.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolcrib_core::json::{field, text};
use toolcrib_core::{CallContext, Journal, JsonObject, Refusal, Reply, Result, ToolError};

use crate::digest::digest;
use crate::meta::{self, RUN_TOOL};

/// Carries out a request from its start, given the request's input. A replay calls it again.
pub(crate) type Handler<'a> = dyn Fn(JsonObject, CallContext) -> BoxFuture<'a, Result<Reply, Refusal>> + Sync + 'a;

/// A call to a meta-tool that runs tools. A call to a direct tool is treated as the `run_tool` that would do the same.
pub(crate) struct Request {
    pub meta_tool: &'static str,
    pub input: JsonObject,
    /// Whether an embedder's own code, which may call anything, answers in place of the meta-tool.
    pub has_custom_handler: bool,
}

/// What a request ends with.
pub(crate) struct Response {
    /// For the client.
    pub reply: Result<Reply, Refusal>,
    /// For the audit log: the ID of the approval that the request waits for, or that kept it from going on.
    pub approval_id: Option<String>,
}

/// The stored form of a run that waits for an approval. It has no version of its own: the version in `journal` covers this struct too.
#[derive(Serialize, Deserialize)]
struct SavedRun<'a> {
    /// The request's input, as JSON text. As a value, its nesting would count towards the parser's limit on depth.
    input: String,
    #[serde(borrow)]
    journal: &'a RawValue,
}

/// A stored run that has been read back, now that its question has been answered with yes.
pub(super) struct RestoredRun {
    pub input: JsonObject,
    pub journal: Journal,
}

impl From<Result<Reply, Refusal>> for Response {
    fn from(reply: Result<Reply, Refusal>) -> Self {
        Self { reply, approval_id: None }
    }
}

impl Request {
    /// The ID of the tool, if this is a `run_tool`.
    pub(super) fn tool_id(&self) -> Option<&str> {
        if self.meta_tool == RUN_TOOL { Some(text(&self.input, "tool_id")) } else { None }
    }

    /// The key by which a repeated request finds its approval: the meta-tool's name, a space, and a hash of what the
    /// request does. `realm` identifies this server among those that share the store.
    pub(super) fn key(&self, realm: &str) -> String {
        let what_it_does = match self.tool_id() {
            // Fields such as `select` only change how the result is shown, so they are left out.
            Some(tool_id) => {
                let args = meta::tool_args(self.input.get("args").cloned()).ok();
                json!([tool_id, args, field(&self.input, "backend_override")])
            }
            None => {
                let mut input = self.input.clone();
                input.retain(|_, value| !value.is_null());
                Value::Object(input)
            }
        };
        format!("{} {}", self.meta_tool, digest(json!([realm, what_it_does])))
    }

    /// The bytes to store for this request, which has got as far as `journal` says.
    pub(super) fn save(&self, journal: &Journal) -> Result<Vec<u8>> {
        let input = serde_json::to_string(&self.input).map_err(ToolError::internal)?;
        let journal_bytes = journal.save()?;
        let journal = serde_json::from_slice(&journal_bytes).map_err(ToolError::internal)?;
        serde_json::to_vec(&SavedRun { input, journal }).map_err(ToolError::internal)
    }
}

/// The name of the meta-tool in a key that [`Request::key`] gave.
pub(super) fn meta_tool_in_key(key: &str) -> &str {
    key.split_once(' ').map_or(key, |(meta_tool, _hash)| meta_tool)
}

/// Reads what [`Request::save`] gave. In the journal, the call at which the run stopped is marked as confirmed.
pub(super) fn restore_as_confirmed(saved: &[u8]) -> Result<RestoredRun> {
    let saved: SavedRun<'_> = serde_json::from_slice(saved).map_err(ToolError::internal)?;
    let journal = Journal::restore_as_confirmed(saved.journal.get().as_bytes())?;
    let input = serde_json::from_str(&saved.input).map_err(ToolError::internal)?;
    Ok(RestoredRun { input, journal })
}
