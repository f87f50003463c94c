//! How a call ended, as a journal keeps it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BackendKind, ErrorCode, Outcome, Output, Result, SourceId, Stage, Tool, ToolError};

/// The result or the error of a call. JSON in it is kept as text, which is small, has a known size, and adds nothing to the journal's depth.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SavedResult {
    Output {
        structured: String,
        attachments: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        tool: String,
        kind: BackendKind,
        source: String,
    },
    Error {
        code: ErrorCode,
        message: String,
        details: String,
        kind: Option<BackendKind>,
        tool_id: Option<String>,
        op: Option<String>,
        retryable: bool,
        has_run: bool,
    },
    /// There was no room for the result, so this journal will never be replayed.
    Forgotten { has_run: bool },
}

impl SavedResult {
    pub fn new(outcome: &Result<Outcome>, has_started: bool) -> Self {
        match outcome {
            Ok(Outcome { output, tool, source }) => Self::Output {
                structured: to_text(&output.structured),
                attachments: to_text(&output.attachments().collect::<Vec<_>>()),
                text: output.text(),
                tool: tool.definition_text().into(),
                kind: source.kind,
                source: source.name.to_string(),
            },
            Err(error) => Self::Error {
                code: error.code,
                message: error.message.clone(),
                details: to_text(&error.details),
                kind: error.backend_kind,
                tool_id: error.tool_id.as_ref().map(ToString::to_string),
                op: error.op.map(String::from),
                retryable: error.retryable,
                has_run: has_started && !error.never_started,
            },
        }
    }

    pub fn restore(&self) -> Result<Outcome> {
        match self {
            Self::Output { structured, attachments, text, tool, kind, source } => {
                let attachments = serde_json::from_str(attachments).map_err(ToolError::internal)?;
                let output = Output::from_parts(parse(structured)?, attachments, text.clone());
                Ok(Outcome::new(output, Tool::new(parse(tool)?)?, SourceId::new(*kind, source)))
            }
            Self::Error { code, message, details, kind, tool_id, op, retryable, .. } => {
                let mut error = ToolError::new(*code, message);
                error.details = serde_json::from_str(details).map_err(ToolError::internal)?;
                error.backend_kind = *kind;
                error.tool_id = tool_id.as_ref().and_then(|id| id.parse().ok());
                error.retryable = *retryable;
                match op.as_deref().and_then(Stage::from_name) {
                    Some(stage) => Err(error.at_stage(stage)),
                    None => Err(error),
                }
            }
            Self::Forgotten { .. } => Err(ToolError::internal("a replay of a journal that was full")),
        }
    }

    pub fn reached_its_tool(&self) -> bool {
        match self {
            Self::Output { .. } => true,
            Self::Error { has_run, .. } | Self::Forgotten { has_run } => *has_run,
        }
    }

    pub fn without_contents(self) -> Self {
        Self::Forgotten { has_run: self.reached_its_tool() }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Output { structured, attachments, text, tool, .. } => {
                structured.len() + attachments.len() + text.as_ref().map_or(0, String::len) + tool.len()
            }
            Self::Error { message, details, .. } => message.len() + details.len(),
            Self::Forgotten { .. } => 0,
        }
    }
}

fn to_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

fn parse(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(ToolError::internal)
}
