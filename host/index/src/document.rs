//! The text by which a tool is found.

use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{Tool, ToolId};

use crate::words::words;

/// How often the description counts.
const DESCRIPTION_BOOST: u8 = 2;
/// The most characters of a description, and again of all parameters, that are indexed.
const MAX_TEXT: usize = 8192;
/// How far into nested parameters the index looks.
const MAX_DEPTH: usize = 4;

/// How many times each part of a tool counts, against once for its parameters.
///
/// The parts are repeated within one field. Weighted fields rank worse, because a word then
/// saturates in each field separately and its rarity differs from field to field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Boosts {
    /// The tool's name.
    pub name: u8,
    /// Its namespace.
    pub namespace: u8,
    /// Its tags.
    pub tags: u8,
}

impl Default for Boosts {
    fn default() -> Self {
        Self { name: 3, namespace: 2, tags: 2 }
    }
}

/// The words of everything that describes the tool, each part as often as it counts.
pub(crate) fn text(id: &ToolId, tool: &Tool, boosts: Boosts) -> String {
    let definition = tool.definition();
    let mut details = String::new();
    push_text(&mut details, definition.get("title"));
    if let Some(schema) = definition.get("inputSchema") {
        push_parameters(&mut details, schema, MAX_DEPTH);
    }
    [
        (id.namespace(), boosts.namespace),
        (id.name(), boosts.name),
        (&tool.tags().join(" "), boosts.tags),
        (tool.description(), DESCRIPTION_BOOST),
        (&details, 1),
    ]
    .map(|(text, times)| words(&clip(text, MAX_TEXT)).repeat(times.into()))
    .concat()
}

fn push_parameters(out: &mut String, schema: &Value, depth: usize) {
    for (name, parameter) in schema["properties"].as_object().into_iter().flatten() {
        if out.len() > MAX_TEXT {
            return;
        }
        out.extend([name, " "]);
        push_text(out, parameter.get("description"));
        for option in parameter["enum"].as_array().into_iter().flatten() {
            push_text(out, Some(option));
        }
        if depth > 1 {
            push_parameters(out, parameter.get("items").unwrap_or(parameter), depth - 1);
        }
    }
}

fn push_text(out: &mut String, text: Option<&Value>) {
    if let Some(Value::String(text)) = text {
        out.extend([text, " "]);
    }
}
