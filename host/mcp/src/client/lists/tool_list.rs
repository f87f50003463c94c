//! A server's tools, sorted into those that can be used and those that are withheld.

use std::collections::HashMap;

use toolcrib_core::json::field;
use toolcrib_core::{JsonObject, ListKind, Tool};

use crate::client::saved_lists::ListRecord;
use crate::wire::headers::HeaderParam;
use crate::wire::names;

pub(in crate::client) struct ToolList {
    pub tools: Vec<Tool>,
    /// The arguments that go into HTTP headers too, by the name of their tool.
    pub mirrors: HashMap<String, Vec<HeaderParam>>,
    /// The reason for each tool that cannot be used.
    pub withheld: Vec<String>,
    server_capabilities: JsonObject,
}

/// Whether a tool's arguments go into HTTP headers too, where its schema asks for that. Only stateless HTTP does so.
#[derive(Clone, Copy)]
pub(super) enum HeaderMirroring {
    On,
    Off,
}

impl ToolList {
    pub(super) fn new(record: ListRecord, mirroring: HeaderMirroring) -> Self {
        let mut list = Self {
            tools: Vec::new(),
            mirrors: HashMap::new(),
            withheld: Vec::new(),
            server_capabilities: record.capabilities,
        };
        for definition in record.items {
            if let Err(reason) = list.add(definition, mirroring) {
                list.withheld.push(reason);
            }
        }
        list
    }

    /// Adds a tool, or gives the reason to withhold it.
    fn add(&mut self, definition: JsonObject, mirroring: HeaderMirroring) -> Result<(), String> {
        let tool = Tool::new(definition.into()).map_err(|cause| format!("a tool is withheld: {cause}"))?;
        let mirrors = match mirroring {
            HeaderMirroring::On => HeaderParam::all_of(&tool)
                .map_err(|cause| format!("the tool `{}` is withheld: {cause}", tool.name()))?,
            HeaderMirroring::Off => Vec::new(),
        };
        if !mirrors.is_empty() {
            self.mirrors.insert(tool.name().into(), mirrors);
        }
        self.tools.push(tool);
        Ok(())
    }

    /// Whether the server had declared a list of `kind` when it listed these tools.
    pub fn server_offers(&self, kind: ListKind) -> bool {
        !field(&self.server_capabilities, names(kind).capability).is_null()
    }

    /// The order does not count, since some servers list their tools in another order each time.
    pub(super) fn has_same_tools_as(&self, other: &Self) -> bool {
        self.by_name() == other.by_name()
    }

    /// The names of the tools that `earlier` has too, with another definition.
    pub(super) fn redefined_since(&self, earlier: &Self) -> Vec<&str> {
        let earlier_tools = earlier.by_name();
        let mut redefined = Vec::new();
        for tool in &self.tools {
            // The texts are quick to compare, but differ too if only the order of keys does.
            if let Some(earlier_tool) = earlier_tools.get(tool.name())
                && earlier_tool.definition_text() != tool.definition_text()
                && earlier_tool.definition() != tool.definition()
            {
                redefined.push(tool.name());
            }
        }
        redefined
    }

    fn by_name(&self) -> HashMap<&str, &Tool> {
        self.tools.iter().map(|tool| (tool.name(), tool)).collect()
    }
}
