//! One way to run a tool.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolcrib_core::json::fields;
use toolcrib_core::{Scope, Summary, Tool, ToolId};

use super::source::{AddedSource, Source};
use crate::schema::Schemas;

/// One source's version of one tool. A tool that several sources offer has a route for each.
pub(crate) struct Route {
    pub id: ToolId,
    pub tool: Tool,
    pub(super) source: Arc<AddedSource>,
    /// The edition of the source's list that the tool is from.
    edition: u64,
    schemas: OnceLock<Box<Schemas>>,
    annotations: OnceLock<Box<Value>>,
}

impl Route {
    pub(super) fn new(source: Arc<AddedSource>, tool: Tool, edition: u64) -> Self {
        Self {
            id: ToolId::new(&source.options.namespace, tool.name()),
            tool,
            source,
            edition,
            schemas: OnceLock::new(),
            annotations: OnceLock::new(),
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Whether the source's list of tools has changed since this route was made.
    pub fn is_outdated(&self) -> bool {
        self.source.edition() != self.edition
    }

    /// The tool's schemas. They are compiled on first use, since most tools in a large catalogue are never called.
    pub fn schemas(&self) -> &Schemas {
        self.schemas.get_or_init(|| Box::new(Schemas::compile(&self.id, &self.tool)))
    }

    /// The tool's annotations, always as an object.
    pub fn annotations(&self) -> &Value {
        self.annotations.get_or_init(|| {
            let annotations = self.tool.definition().swap_remove("annotations").unwrap_or_default();
            Box::new(Value::Object(fields(annotations)))
        })
    }

    pub fn summary(&self) -> Summary {
        self.tool.summary(&self.id)
    }

    pub(super) fn is_in(&self, scope: &Scope) -> bool {
        scope.allows(&self.id, &self.tool)
    }
}
