//! What a tool gives back.

use serde_json::{Value, json};

use crate::{JsonObject, Result, ToolError};

const STRUCTURED: &str = "structuredContent";

/// The result of a call that succeeded.
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    /// The result as data. It may be any JSON value.
    pub structured: Value,
    /// The rest of the MCP result that this was read from.
    rest: JsonObject,
    /// Whether `structured` was worked out from text blocks.
    derived: bool,
}

impl Output {
    /// A result that is only data.
    pub fn new(structured: Value) -> Self {
        Self { structured, rest: JsonObject::new(), derived: false }
    }

    /// Reads an MCP tool result. One with `isError` becomes an error.
    ///
    /// Without `structuredContent`, the data is taken from the text blocks: one is parsed if it
    /// holds an object or an array and is otherwise a string, and several make an array of strings.
    pub fn from_mcp(mut result: JsonObject) -> Result<Self> {
        let structured = result.shift_remove(STRUCTURED);
        let texts: Vec<_> = blocks(&result).filter(|b| is_text(b)).filter_map(|b| b["text"].as_str()).collect();

        if result.get("isError") == Some(&Value::Bool(true)) {
            let error = match texts.as_slice() {
                [] => ToolError::failed("the tool reported an error and gave no reason"),
                texts => ToolError::failed(texts.join("\n")),
            };
            return Err(structured.into_iter().fold(error, |error, data| error.with_detail("error", data)));
        }
        let derived = structured.is_none();
        let structured = structured.unwrap_or_else(|| match texts.as_slice() {
            [] => Value::Null,
            [text] => match serde_json::from_str(text) {
                Ok(data @ (Value::Object(_) | Value::Array(_))) => data,
                _ => Value::from(*text),
            },
            texts => Value::from(texts),
        });
        Ok(Self { structured, rest: result, derived })
    }

    /// The content blocks that are not text: images, audio and resources.
    pub fn attachments(&self) -> impl Iterator<Item = &Value> {
        blocks(&self.rest).filter(|block| !is_text(block))
    }

    /// The whole MCP tool result, with a text block if the source gave no content.
    pub fn to_mcp(&self) -> JsonObject {
        let mut result = self.rest.clone();
        result.entry("content").or_insert_with(|| json!([{"type": "text", "text": self.structured.to_string()}]));
        if !self.derived {
            result.insert(STRUCTURED.into(), self.structured.clone());
        }
        result
    }
}

fn blocks(result: &JsonObject) -> impl Iterator<Item = &Value> {
    result.get("content").and_then(Value::as_array).into_iter().flatten()
}

fn is_text(block: &Value) -> bool {
    block["type"] == "text"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(result: Value) -> Result<Output> {
        Output::from_mcp(serde_json::from_value(result).unwrap())
    }

    fn texts(texts: &[&str]) -> Value {
        json!({"content": texts.iter().map(|text| json!({"type": "text", "text": text})).collect::<Vec<_>>()})
    }

    #[test]
    fn data_comes_from_structured_content_or_else_from_text() {
        for (result, expected) in [
            (json!({"structuredContent": 5, "content": [{"type": "text", "text": "x"}]}), json!(5)),
            (texts(&[r#"{"a": 1}"#]), json!({"a": 1})),
            (texts(&["42"]), json!("42")),
            (texts(&["[1]", "b"]), json!(["[1]", "b"])),
            (texts(&[]), Value::Null),
        ] {
            let output = read(result.clone()).unwrap();
            assert_eq!(output.structured, expected);
            assert_eq!(Value::Object(output.to_mcp()), result);
        }
    }

    #[test]
    fn error_text_never_becomes_data() {
        let error = read(json!({"isError": true, "content": [{"type": "text", "text": "no"}]})).unwrap_err();
        assert_eq!(error, ToolError::failed("no"));
    }
}
