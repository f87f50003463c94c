//! The headers of streamable HTTP, some of which mirror a request's body.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use toolcrib_core::{JsonObject, Tool, number};

pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const REVISION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) const JSON: &str = "application/json";

const MARK: &str = "x-mcp-header";
const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// Whether the body is of the type `expected`, whatever its parameters.
pub(crate) fn has_type(headers: &HeaderMap, expected: &str) -> bool {
    let declared = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    declared.is_some_and(|declared| declared.trim().eq_ignore_ascii_case(expected))
}

/// What [`NAME`] has to repeat.
pub(crate) fn subject<'a>(method: &str, params: &'a JsonObject) -> Option<&'a str> {
    match method {
        "tools/call" | "prompts/get" => params.get("name")?.as_str(),
        "resources/read" => params.get("uri")?.as_str(),
        _ => None,
    }
}

/// Any text as a header's value.
pub(crate) fn encode(text: &str) -> HeaderValue {
    let is_plain =
        text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && payload(text).is_none();
    let safe = if is_plain { text.into() } else { [ENCODED.0, &BASE64_STANDARD.encode(text), ENCODED.1].concat() };
    HeaderValue::try_from(safe).expect("it is printable ASCII")
}

pub(crate) fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?.trim();
    payload(text).map_or_else(|| Some(text.into()), |it| String::from_utf8(BASE64_STANDARD.decode(it).ok()?).ok())
}

fn payload(text: &str) -> Option<&str> {
    text.strip_prefix(ENCODED.0)?.strip_suffix(ENCODED.1)
}

/// An argument that a tool wants repeated in a header.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Mirror {
    pub header: HeaderName,
    path: Vec<String>,
}

impl Mirror {
    /// All that `tool` asks for, or why its marks make it invalid.
    pub fn all_of(tool: &Tool) -> Result<Vec<Self>, &'static str> {
        let mut mirrors = Vec::new();
        if tool.definition_text().contains(MARK) {
            tool.definition().get("inputSchema").map_or(Ok(()), |schema| collect(schema, Some(&[]), &mut mirrors))?;
        }
        Ok(mirrors)
    }

    /// The argument as the header's text, unless it is absent.
    pub fn text(&self, args: &JsonObject) -> Option<String> {
        let (first, rest) = self.path.split_first()?;
        match rest.iter().try_fold(args.get(first)?, |value, key| value.get(key))? {
            Value::String(text) => Some(text.clone()),
            // `42.0` is an integer too, and is written as one.
            Value::Number(number) if let Some(integer) = number::as_integer(number) => Some(integer.to_string()),
            simple @ (Value::Bool(_) | Value::Number(_)) => Some(simple.to_string()),
            _ => None,
        }
    }
}

/// `path` is `None` once the way has led through anything but `properties`.
fn collect(schema: &Value, path: Option<&[String]>, mirrors: &mut Vec<Mirror>) -> Result<(), &'static str> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| collect(schema, None, mirrors));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            MARK => {
                let path =
                    path.filter(|path| !path.is_empty()).ok_or("its `x-mcp-header` is not on a plain property")?;
                let header = value
                    .as_str()
                    .filter(|name| !name.is_empty())
                    .and_then(|name| format!("mcp-param-{name}").parse().ok());
                let header = header.filter(|header: &HeaderName| mirrors.iter().all(|other| other.header != header));
                let header = header.ok_or("its `x-mcp-header` is not a header name of its own")?;
                let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
                let is_simple = |name: &Value| matches!(name.as_str(), Some("string" | "integer" | "boolean"));
                if !types.iter().any(is_simple) || !types.iter().all(|name| is_simple(name) || name == "null") {
                    return Err("its `x-mcp-header` is not on a string, an integer or a boolean");
                }
                mirrors.push(Mirror { header, path: path.into() });
            }
            "properties" => {
                for (name, property) in value.as_object().into_iter().flatten() {
                    collect(
                        property,
                        path.map(|path| [path, std::slice::from_ref(name)].concat()).as_deref(),
                        mirrors,
                    )?;
                }
            }
            "default" | "const" | "enum" | "examples" => {}
            _ => collect(value, None, mirrors)?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_survives_a_header(text in r"([ a\t\r\n世]|=\?base64\?|\?=){0,6}") {
            prop_assert_eq!(decode(&encode(&text)), Some(text));
        }
    }
}
