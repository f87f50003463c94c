//! What a tool gives back.

use serde_json::{Value, json};

use crate::json::has_reserved_key;
use crate::{JsonObject, RawFailure, Result, ToolError};

const STRUCTURED: &str = "structuredContent";
/// The fewest bytes that the text of a number is taken to occupy, in an estimate of memory.
const MIN_NUMBER_BYTES: usize = 32;
/// The bytes that an object's field is taken to occupy beside its key and its value, in an estimate of memory.
const FIELD_OVERHEAD_BYTES: usize = 64;

/// The result of a call that succeeded.
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    /// The result as data, which may be any JSON value.
    pub structured: Value,
    /// The fields other than `structuredContent` of the MCP result that this output was read from.
    rest: JsonObject,
    /// Whether `structured` was worked out from text blocks.
    derived: bool,
    /// What the host has to say about the result, such as that it had to be repaired.
    remark: Option<String>,
}

impl Output {
    /// Creates an output that has only data, and no content blocks.
    pub fn new(structured: Value) -> Self {
        Self { structured, rest: JsonObject::new(), derived: false, remark: None }
    }

    /// Reads an MCP tool result. A result with `isError` becomes an error.
    ///
    /// Without `structuredContent`, the data is taken from the text blocks: one is parsed if it
    /// holds an object or an array and is otherwise a string, and several make an array of strings.
    pub fn from_mcp(mut result: JsonObject) -> Result<Self> {
        if result.get("isError") == Some(&Value::Bool(true)) {
            return Err(error_from_result(result));
        }
        let structured = match result.shift_remove(STRUCTURED) {
            // Some servers write `null` for every field that they do not set.
            Some(Value::Null) if blocks(&result).next().is_some() => None,
            given => given,
        };
        let derived = structured.is_none();
        let structured = structured.unwrap_or_else(|| data_from_texts(&result));
        Ok(Self { structured, rest: result, derived, remark: None })
    }

    /// Creates an output from its data, its attached content blocks, and the text that goes with the data.
    pub(crate) fn from_parts(structured: Value, attachments: Vec<Value>, text: Option<String>) -> Self {
        let rest = JsonObject::from_iter([("content".into(), attachments.into())]);
        Self { structured, rest, derived: false, remark: text }
    }

    /// Adds words of the host's own to the result's [text](Output::text).
    #[must_use]
    #[doc(hidden)]
    pub fn with_remark(mut self, remark: String) -> Self {
        self.remark = match self.remark {
            Some(earlier) => Some(format!("{earlier}\n{remark}")),
            None => Some(remark),
        };
        self
    }

    /// What the text blocks say beyond the data, such as that only some rows are shown.
    pub fn text(&self) -> Option<String> {
        let mut lines = if self.derived { Vec::new() } else { texts(&self.rest) };
        if lines.len() > 1 && is_one_text_for_each_item(&lines, unwrapped(&self.structured)) {
            lines.clear();
        }
        lines.retain(|text| !text.trim().is_empty() && !repeats(text, &self.structured));
        lines.extend(self.remark.as_deref());
        if lines.is_empty() { None } else { Some(lines.join("\n")) }
    }

    /// The content blocks that are not text: images, audio and resources.
    pub fn attachments(&self) -> impl Iterator<Item = &Value> {
        Self::attachments_of(&self.rest)
    }

    /// The content blocks of any MCP tool result that are not text: images, audio and resources.
    #[doc(hidden)]
    pub fn attachments_of(result: &JsonObject) -> impl Iterator<Item = &Value> {
        blocks(result).filter(|block| !is_text(block))
    }

    /// Estimates how many bytes of memory the output takes.
    #[doc(hidden)]
    pub fn footprint(&self) -> usize {
        let rest: usize = self.rest.values().map(footprint_of).sum();
        rest + footprint_of(&self.structured)
    }

    /// Converts the output to an MCP tool result. If the source gave no content, the data is added as a text block.
    pub fn into_mcp(self) -> JsonObject {
        let Self { structured, rest: mut result, derived, remark } = self;
        let content = result.entry("content").or_insert_with(|| Value::Array(vec![text_block(&structured)]));
        if let Some(remark) = remark
            && let Value::Array(blocks) = content
        {
            blocks.push(json!({"type": "text", "text": remark}));
        }
        if !derived {
            result.insert(STRUCTURED.into(), structured);
        }
        result
    }
}

/// Converts an MCP tool result that has `isError` to an error, which keeps the result as its raw failure.
fn error_from_result(result: JsonObject) -> ToolError {
    let mut error = match texts(&result).as_slice() {
        [] => ToolError::failed("the tool reported an error and gave no reason"),
        texts => ToolError::failed(texts.join("\n")),
    };
    if let Some(data) = result.get(STRUCTURED)
        && !data.is_null()
    {
        error = error.with_detail("error", data.clone());
    }
    error.with_raw_failure(RawFailure::Result(result))
}

/// Derives the data of an MCP tool result that has no `structuredContent` from its text blocks.
fn data_from_texts(result: &JsonObject) -> Value {
    match texts(result).as_slice() {
        [] => Value::Null,
        [text] => match serde_json::from_str(text) {
            Ok(data @ (Value::Object(_) | Value::Array(_))) if !has_reserved_key(text.as_bytes()) => data,
            _ => Value::from(*text),
        },
        texts => Value::from(texts),
    }
}

/// Estimates how many bytes of memory `value` takes.
fn footprint_of(value: &Value) -> usize {
    let heap_bytes: usize = match value {
        Value::String(text) => text.capacity(),
        Value::Number(number) => number.as_str().len().max(MIN_NUMBER_BYTES),
        Value::Array(items) => items.iter().map(footprint_of).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| FIELD_OVERHEAD_BYTES + key.len() + footprint_of(field)).sum()
        }
        Value::Null | Value::Bool(_) => 0,
    };
    size_of::<Value>() + heap_bytes
}

/// A content block that holds `data` as JSON text.
pub fn text_block(data: &Value) -> Value {
    let mut block = json!({"type": "text"});
    // `Value::to_string` goes through `fmt`, which is several times slower.
    block["text"] = serde_json::to_string(data).unwrap_or_default().into();
    block
}

/// Whether `text` is `data`, as JSON or as the string that it is.
fn is_json_of(text: &str, data: &Value) -> bool {
    if data.as_str() == Some(text) {
        return true;
    }
    serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *data)
}

/// Whether `text` only repeats `data`, as MCP asks servers to do for older clients.
pub fn repeats(text: &str, data: &Value) -> bool {
    let inner = unwrapped(data);
    if inner.as_str() == Some(text) {
        return true;
    }
    if is_json_ignoring_whitespace(text, data) {
        return true;
    }
    let Ok(parsed) = serde_json::from_str::<Value>(text) else {
        return false;
    };
    parsed == *data || parsed == *inner || is_one_text_for_each_item(&[text], inner)
}

/// Whether `text` is the JSON of `data` but for white space. That is the usual case, and quicker to check than parsing.
fn is_json_ignoring_whitespace(text: &str, data: &Value) -> bool {
    let json = serde_json::to_vec(data).unwrap_or_default();
    let is_visible = |byte: &u8| !byte.is_ascii_whitespace();
    json == text.as_bytes() || json.into_iter().filter(is_visible).eq(text.bytes().filter(is_visible))
}

/// Whether `data` is an array and `texts` are its items, which is how the official Python SDK returns a list.
fn is_one_text_for_each_item(texts: &[&str], data: &Value) -> bool {
    let Value::Array(items) = data else {
        return false;
    };
    items.len() == texts.len() && texts.iter().zip(items).all(|(text, item)| is_json_of(text, item))
}

/// The value inside `data` if that is an object with one field, or else `data` itself. Servers wrap a result that is
/// not an object as `{"result": …}` or the like, and give the bare result as text.
fn unwrapped(data: &Value) -> &Value {
    match data {
        Value::Object(fields) if fields.len() == 1 => fields.values().next().unwrap_or(data),
        _ => data,
    }
}

fn texts(result: &JsonObject) -> Vec<&str> {
    blocks(result).filter(|block| is_text(block)).filter_map(|block| block["text"].as_str()).collect()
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
            assert_eq!(Value::Object(output.into_mcp()), result);
        }
    }

    #[test]
    fn error_text_never_becomes_data() {
        let error = read(json!({"isError": true, "content": [{"type": "text", "text": "no"}]})).unwrap_err();
        assert_eq!((error.code, &*error.message), (crate::ErrorCode::ExecutionFailed, "no"));
    }
}
