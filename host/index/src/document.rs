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

/// One part of what describes a tool.
pub(crate) struct Part {
    pub kind: PartKind,
    /// Its words, separated by spaces.
    pub words: String,
    /// How many times each of them counts.
    pub boost: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PartKind {
    Name,
    Namespace,
    Other,
}

/// Everything that describes the tool.
pub(crate) fn parts(id: &ToolId, tool: &Tool, boosts: Boosts) -> [Part; 5] {
    let definition = tool.definition();
    let mut details = String::new();
    push_text(&mut details, definition.get("title"));
    if let Some(schema) = definition.get("inputSchema") {
        push_parameters(&mut details, schema, MAX_DEPTH);
    }
    let part = |kind, text: &str, boost| Part { kind, words: words(&clip(text, MAX_TEXT)), boost };
    [
        part(PartKind::Namespace, id.namespace(), boosts.namespace),
        part(PartKind::Name, id.name(), boosts.name),
        part(PartKind::Other, &tool.tags().join(" "), boosts.tags),
        part(PartKind::Other, tool.description(), DESCRIPTION_BOOST),
        part(PartKind::Other, &details, 1),
    ]
}

/// Appends the name, description and choices of each parameter, down to `depth` levels.
fn push_parameters(out: &mut String, schema: &Value, depth: usize) {
    let Some(properties) = schema["properties"].as_object() else {
        return;
    };
    for (name, parameter) in properties {
        if out.len() > MAX_TEXT {
            return;
        }
        out.extend([name, " "]);
        push_text(out, parameter.get("description"));
        if let Some(choices) = parameter["enum"].as_array() {
            for choice in choices {
                push_text(out, Some(choice));
            }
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
