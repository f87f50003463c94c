//! A call to a tool, and the outcome of a call that succeeded.

use crate::{BackendKind, JsonObject, Output, SourceId, Tool};

/// A request to run a tool.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The tool's ID as the caller wrote it, which may not be an ID at all.
    pub tool_id: String,
    /// The arguments, not yet validated.
    pub args: JsonObject,
    /// Restricts which of the tool's sources may serve the call.
    pub source: SourceFilter,
}

impl Call {
    /// Creates a call that any of the tool's sources may serve.
    pub fn new(tool_id: impl Into<String>, args: JsonObject) -> Self {
        Self { tool_id: tool_id.into(), args, source: SourceFilter::default() }
    }
}

/// Selects sources by kind and name. A field that is `None` matches every source.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceFilter {
    /// The kind that a source must be of.
    pub kind: Option<BackendKind>,
    /// The name that a source must have.
    pub name: Option<String>,
}

impl SourceFilter {
    /// Creates a filter for sources of the given kind and name.
    pub fn new(kind: Option<BackendKind>, name: Option<&str>) -> Self {
        Self { kind, name: name.map(String::from) }
    }

    /// Whether `source` has the kind and the name that the filter asks for.
    pub fn matches(&self, source: &SourceId) -> bool {
        let kind_matches = self.kind.is_none_or(|kind| kind == source.kind);
        kind_matches && self.name.as_deref().is_none_or(|name| name == &*source.name)
    }
}

/// The outcome of a call that succeeded: its output, and which tool and source produced that.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// What the tool gave back.
    pub output: Output,
    /// The version of the tool that ran.
    pub tool: Tool,
    /// The source that ran the tool.
    pub source: SourceId,
}

impl Outcome {
    /// Creates the outcome of a call in which `source` ran `tool` and got `output`.
    pub fn new(output: Output, tool: Tool, source: SourceId) -> Self {
        Self { output, tool, source }
    }
}
