//! A request that runs tools, as it is recognised again and stored.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolcrib_core::json::{field, text};
use toolcrib_core::{Journal, JsonObject, Result, ToolError};

use super::digest;
use crate::meta::{self, RUN_TOOL};

/// A direct call stands as the `run_tool` that would do the same.
pub(crate) struct Request {
    pub meta_tool: &'static str,
    pub input: JsonObject,
}

/// A run that waits. The journal has the format's version.
#[derive(Serialize, Deserialize)]
struct Saved<'a> {
    /// As text, so that its depth is its own.
    input: String,
    #[serde(borrow)]
    journal: &'a RawValue,
}

impl Request {
    /// The tool, if it is a single call.
    pub(super) fn tool_id(&self) -> Option<&str> {
        (self.meta_tool == RUN_TOOL).then(|| text(&self.input, "tool_id"))
    }

    /// The same for the same request, which starts with the meta-tool's name. For a single call, how the
    /// result is to be shown makes no difference.
    pub(super) fn key(&self, realm: &str) -> String {
        let essence = if let Some(tool_id) = self.tool_id() {
            let args = meta::tool_args(self.input.get("args").cloned()).ok();
            json!([tool_id, args, field(&self.input, "backend_override")])
        } else {
            self.input
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect::<Value>()
        };
        format!("{} {}", self.meta_tool, digest(json!([realm, essence])))
    }

    pub(super) fn save(&self, journal: &Journal) -> Result<Vec<u8>> {
        let (input, journal) = (serde_json::to_string(&self.input).map_err(ToolError::internal)?, journal.save()?);
        let journal = serde_json::from_slice(&journal).map_err(ToolError::internal)?;
        serde_json::to_vec(&Saved { input, journal }).map_err(ToolError::internal)
    }

    /// The input and the journal in `saved`, now that its question has been answered with yes.
    pub(super) fn restore(saved: &[u8]) -> Result<(JsonObject, Journal)> {
        let Saved { input, journal } = serde_json::from_slice(saved).map_err(ToolError::internal)?;
        let journal = Journal::confirmed(journal.get().as_bytes())?;
        Ok((serde_json::from_str(&input).map_err(ToolError::internal)?, journal))
    }
}
