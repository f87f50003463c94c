//! What is known about a tool.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{JsonObject, Result, ToolError, ToolId, text};

/// How many characters of an invalid name an error quotes.
const MAX_QUOTED_NAME: usize = 40;
/// How many characters of a description are read to make the short one. The margin allows for runs of white space.
const MAX_SCANNED_DESCRIPTION: usize = 4 * Tool::MAX_SHORT_DESCRIPTION;

/// A tool as its source defines it. Cloning a tool is cheap.
#[derive(Debug, Clone, PartialEq)]
pub struct Tool {
    name: Arc<str>,
    description: Arc<str>,
    /// The MCP definition as JSON text, which takes a tenth of the memory of a parsed tree and loses no field.
    definition: Arc<str>,
    repeatable: bool,
    tags: Arc<[String]>,
    docs: Arc<ToolDocs>,
}

/// Documentation beyond the definition, shown only on request.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolDocs {
    /// Guidance that is too long for the description.
    pub notes: Option<String>,
    /// Examples of calls that work.
    pub examples: Vec<Example>,
    /// References to further reading.
    pub external_refs: Vec<String>,
}

/// A call that shows how a tool is used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Example {
    /// Tells it from the tool's other examples.
    pub id: String,
    /// What it shows, in a few words.
    pub title: String,
    /// What it shows, at more length.
    pub description: String,
    /// The arguments.
    pub args: JsonObject,
    /// What to expect back.
    pub result_hint: String,
}

/// A tool in a list: small, however large its definition is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// `namespace:name`.
    pub id: String,
    /// The name within the namespace.
    pub name: String,
    /// The namespace.
    pub namespace: String,
    /// The start of the description.
    pub short_description: String,
    /// Labels from the source and from the operator.
    pub tags: Vec<String>,
}

impl Tool {
    /// The most bytes in a name.
    pub const MAX_NAME: usize = 256;
    /// The most tags that a tool keeps.
    pub const MAX_TAGS: usize = 32;
    /// The most characters that a tag keeps.
    pub const MAX_TAG: usize = 64;
    /// The most characters in a short description.
    pub const MAX_SHORT_DESCRIPTION: usize = 200;

    /// Reads an MCP tool definition. Tags and docs move out of the `toolcrib/…` keys of its
    /// `_meta`; all else is kept as it is.
    pub fn new(definition: Value) -> Result<Self> {
        let Value::Object(mut definition) = definition else {
            return Err(ToolError::failed("a tool definition must be a JSON object"));
        };
        let name = definition.get("name").and_then(Value::as_str).unwrap_or_default();
        if name.is_empty() || name.len() > Self::MAX_NAME || name.contains(text::is_terminal_control) {
            return Err(ToolError::failed(format!(
                "a tool's `name` must be a string of 1 to {} bytes with no control characters, not {:?}",
                Self::MAX_NAME,
                text::clip(name, MAX_QUOTED_NAME),
            )));
        }
        let name = Arc::from(name);
        let description = definition.get("description").and_then(Value::as_str).unwrap_or_default().into();
        let has_hint = |key| definition.get("annotations").is_some_and(|hints| hints[key] == true);
        let repeatable = has_hint("readOnlyHint") || has_hint("idempotentHint");

        let tags: Vec<String> = take_meta(&mut definition, "toolcrib/tags");
        let docs = ToolDocs {
            notes: take_meta(&mut definition, "toolcrib/notes"),
            examples: take_meta(&mut definition, "toolcrib/examples"),
            external_refs: take_meta(&mut definition, "toolcrib/externalRefs"),
        };
        let definition = Value::Object(definition).to_string().into();
        let bare = Self { name, description, definition, repeatable, tags: Arc::default(), docs: Arc::default() };
        Ok(bare.with_tags(&tags).with_docs(docs))
    }

    /// The tool's name, as its source spells it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tool's whole description, which is empty if it has none.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The description's first paragraph, on one line and cut to a small size.
    pub fn short_description(&self) -> String {
        let start = text::clip(self.description.trim_start(), MAX_SCANNED_DESCRIPTION);
        let paragraph = start.lines().take_while(|line| !line.trim().is_empty());
        let words: Vec<_> = paragraph.flat_map(str::split_whitespace).collect();
        text::clip(&text::terminal_safe(&words.join(" ")), Self::MAX_SHORT_DESCRIPTION).into_owned()
    }

    /// The tool's whole MCP definition, which is parsed anew each time that this method is called.
    pub fn definition(&self) -> JsonObject {
        // Only a definition nested deeper than the parser goes can fail, and no source can send one.
        serde_json::from_str(&self.definition).unwrap_or_default()
    }

    /// The MCP definition as JSON text.
    #[doc(hidden)]
    pub fn definition_text(&self) -> &str {
        &self.definition
    }

    /// Whether the tool says that it is read-only or idempotent, so that calling twice is safe.
    pub fn is_repeatable(&self) -> bool {
        self.repeatable
    }

    /// The tool's tags, from its source and from the operator.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// The tool's notes, examples and references.
    pub fn docs(&self) -> &ToolDocs {
        &self.docs
    }

    /// The summary by which a list shows the tool under `id`.
    pub fn summary(&self, id: &ToolId) -> Summary {
        Summary {
            id: id.to_string(),
            name: id.name().into(),
            namespace: id.namespace().into(),
            short_description: self.short_description(),
            tags: self.tags.to_vec(),
        }
    }

    /// Replaces the description, in the definition too.
    #[must_use]
    pub fn with_description(mut self, description: &str) -> Self {
        let mut definition = self.definition();
        definition.insert("description".into(), description.into());
        self.definition = Value::Object(definition).to_string().into();
        self.description = description.into();
        self
    }

    /// Replaces the tags. Repeats are dropped, as is whatever exceeds [`Tool::MAX_TAGS`] or [`Tool::MAX_TAG`].
    #[must_use]
    pub fn with_tags<'a>(mut self, tags: impl IntoIterator<Item = &'a String>) -> Self {
        let mut kept = Vec::new();
        for tag in tags {
            let tag = text::clip(tag, Self::MAX_TAG).into_owned();
            if kept.len() < Self::MAX_TAGS && !kept.contains(&tag) {
                kept.push(tag);
            }
        }
        self.tags = kept.into();
        self
    }

    /// Replaces the docs. An example that has no `id` is given one from its position.
    #[must_use]
    pub fn with_docs(mut self, mut docs: ToolDocs) -> Self {
        for (index, example) in docs.examples.iter_mut().enumerate() {
            if example.id.is_empty() {
                example.id = format!("example-{}", index + 1);
            }
        }
        self.docs = Arc::new(docs);
        self
    }
}

/// Moves `key` out of the definition's `_meta`. A value of the wrong shape stays where it is, so
/// that it is neither lost nor a reason to withhold the tool.
fn take_meta<T: DeserializeOwned + Default>(definition: &mut JsonObject, key: &str) -> T {
    let Some(Value::Object(meta)) = definition.get_mut("_meta") else { return T::default() };
    let Some(Ok(value)) = meta.get(key).map(T::deserialize) else { return T::default() };
    meta.shift_remove(key);
    if meta.is_empty() {
        definition.shift_remove("_meta");
    }
    value
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn docs_leave_the_definition_and_unknown_fields_stay_in_order() {
        let tool = Tool::new(json!({
            "zeta": 1, "name": "t", "alpha": 2,
            "_meta": {"toolcrib/tags": ["a", "a"], "toolcrib/examples": [{"title": "One"}], "x": true},
        }))
        .unwrap();
        assert_eq!(tool.definition_text(), r#"{"zeta":1,"name":"t","alpha":2,"_meta":{"x":true}}"#);
        assert_eq!(tool.tags(), ["a"]);
        assert_eq!(tool.docs().examples[0].id, "example-1");
    }

    #[test]
    fn the_short_description_is_the_first_paragraph_on_one_line() {
        let tool = Tool::new(json!({"name": "t", "description": "\n Reads a\r\n file.\r\n\r\nMore."})).unwrap();
        assert_eq!(tool.short_description(), "Reads a file.");
    }

    #[test]
    fn a_tool_needs_a_printable_name() {
        for definition in [json!([]), json!({}), json!({"name": 1}), json!({"name": "a\u{1b}b"})] {
            assert!(Tool::new(definition.clone()).is_err(), "{definition}");
        }
    }
}
