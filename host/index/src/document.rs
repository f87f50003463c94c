//! The text by which a tool is found.

use serde_json::Value;
use toolcrib_core::text::clip;
use toolcrib_core::{Tool, ToolId};

use crate::words::{spaced, words};

/// How often the description counts.
const DESCRIPTION_BOOST: u8 = 2;
/// The most characters of a description, and again of all parameters, that are indexed.
const MAX_TEXT: usize = 8192;
/// How far into nested parameters the index looks.
const MAX_DEPTH: usize = 4;
/// The most characters of a description that bear on its vector. The model reads fewer still.
const MAX_GIST: usize = 512;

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

/// Which part of a tool a word is from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Name,
    Namespace,
    Other,
}

/// The words of everything that describes the tool, and how often each part counts.
pub(crate) fn parts(id: &ToolId, tool: &Tool, boosts: Boosts) -> [(Part, String, u8); 5] {
    let definition = tool.definition();
    let mut details = String::new();
    push_text(&mut details, definition.get("title"));
    if let Some(schema) = definition.get("inputSchema") {
        push_parameters(&mut details, schema, MAX_DEPTH);
    }
    [
        (Part::Namespace, id.namespace(), boosts.namespace),
        (Part::Name, id.name(), boosts.name),
        (Part::Other, &tool.tags().join(" "), boosts.tags),
        (Part::Other, tool.description(), DESCRIPTION_BOOST),
        (Part::Other, &details, 1),
    ]
    .map(|(part, text, times)| (part, words(&clip(text, MAX_TEXT)), times))
}

/// The text that stands for the tool's meaning. Its parameters would only blur that.
pub(crate) fn gist(id: &ToolId, tool: &Tool) -> String {
    format!("{} {}: {}", spaced(id.namespace()), spaced(id.name()), clip(tool.description(), MAX_GIST))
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
