//! The headers of streamable HTTP. Some of them mirror a part of the request's body, so that a proxy can act on it.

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

/// The keyword with which a tool's input schema asks for an argument to be repeated in a header.
const HEADER_KEYWORD: &str = "x-mcp-header";
/// Text that a header cannot hold is sent in Base64, between this prefix and [`BASE64_SUFFIX`].
const BASE64_PREFIX: &str = "=?base64?";
const BASE64_SUFFIX: &str = "?=";

/// Whether the body is of the media type `expected`, whatever parameters the type has.
pub(crate) fn has_type(headers: &HeaderMap, expected: &str) -> bool {
    let Some(content_type) = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()) else {
        return false;
    };
    let media_type = content_type.split(';').next().unwrap_or_default();
    media_type.trim().eq_ignore_ascii_case(expected)
}

/// The name or URI in a request that the [`NAME`] header has to repeat.
pub(crate) fn subject<'a>(method: &str, params: &'a JsonObject) -> Option<&'a str> {
    match method {
        "tools/call" | "prompts/get" => params.get("name")?.as_str(),
        "resources/read" => params.get("uri")?.as_str(),
        _ => None,
    }
}

/// Makes a header's value of any text.
pub(crate) fn encode(text: &str) -> HeaderValue {
    let is_printable_ascii = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let can_be_sent_as_is = is_printable_ascii && text.trim() == text && base64_payload(text).is_none();
    let value = if can_be_sent_as_is {
        text.to_owned()
    } else {
        [BASE64_PREFIX, &BASE64_STANDARD.encode(text), BASE64_SUFFIX].concat()
    };
    HeaderValue::try_from(value).expect("it is printable ASCII")
}

/// Undoes [`encode`]. Returns `None` if the value is malformed.
pub(crate) fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?.trim();
    let Some(payload) = base64_payload(text) else {
        return Some(text.to_owned());
    };
    let bytes = BASE64_STANDARD.decode(payload).ok()?;
    String::from_utf8(bytes).ok()
}

fn base64_payload(text: &str) -> Option<&str> {
    text.strip_prefix(BASE64_PREFIX)?.strip_suffix(BASE64_SUFFIX)
}

/// An argument that a tool wants repeated in a header.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct HeaderParam {
    pub header: HeaderName,
    /// The keys that lead from a call's arguments to this argument.
    path: Vec<String>,
}

impl HeaderParam {
    /// All the arguments that `tool` wants repeated. The error says why its use of `x-mcp-header` makes the tool
    /// invalid.
    pub fn all_of(tool: &Tool) -> Result<Vec<Self>, &'static str> {
        let mut mirrors = Vec::new();
        if tool.definition_text().contains(HEADER_KEYWORD)
            && let Some(schema) = tool.definition().get("inputSchema")
        {
            collect_mirrors(schema, Some(&[]), &mut mirrors)?;
        }
        Ok(mirrors)
    }

    /// The text that the header has to hold for `args`, or `None` if the argument is absent.
    pub fn text(&self, args: &JsonObject) -> Option<String> {
        let (first_key, other_keys) = self.path.split_first()?;
        let mut argument = args.get(first_key)?;
        for key in other_keys {
            argument = argument.get(key)?;
        }
        match argument {
            Value::String(text) => Some(text.clone()),
            // `42.0` is an integer too, and is written as one.
            Value::Number(number) if let Some(integer) = number::as_integer(number) => Some(integer.to_string()),
            Value::Bool(_) | Value::Number(_) => Some(argument.to_string()),
            _ => None,
        }
    }
}

/// Adds to `mirrors` all that `schema` and the schemas within it ask for.
///
/// `path` names the properties that lead to `schema`. It is `None` below any keyword other than `properties`.
fn collect_mirrors(
    schema: &Value,
    path: Option<&[String]>,
    mirrors: &mut Vec<HeaderParam>,
) -> Result<(), &'static str> {
    if let Value::Array(schemas) = schema {
        for schema in schemas {
            collect_mirrors(schema, None, mirrors)?;
        }
        return Ok(());
    }
    let Value::Object(keywords) = schema else {
        return Ok(());
    };
    for (keyword, value) in keywords {
        match keyword.as_str() {
            HEADER_KEYWORD => {
                let mirror = parse_mirror(schema, path, mirrors)?;
                mirrors.push(mirror);
            }
            "properties" => {
                let Value::Object(properties) = value else { continue };
                for (name, property) in properties {
                    let property_path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    collect_mirrors(property, property_path.as_deref(), mirrors)?;
                }
            }
            // These keywords hold data, not schemas.
            "default" | "const" | "enum" | "examples" => {}
            _ => collect_mirrors(value, None, mirrors)?,
        }
    }
    Ok(())
}

/// Reads the `x-mcp-header` of `schema`, which may not name a header that one of `earlier` has.
fn parse_mirror(schema: &Value, path: Option<&[String]>, earlier: &[HeaderParam]) -> Result<HeaderParam, &'static str> {
    let path = match path {
        Some(path) if !path.is_empty() => path,
        _ => return Err("its `x-mcp-header` is not on a plain property"),
    };
    let header = match parameter_header(&schema[HEADER_KEYWORD]) {
        Some(header) if earlier.iter().all(|other| other.header != header) => header,
        _ => return Err("its `x-mcp-header` is not a header name of its own"),
    };
    if !has_scalar_type(schema) {
        return Err("its `x-mcp-header` is not on a string, an integer or a boolean");
    }
    Ok(HeaderParam { header, path: path.to_vec() })
}

fn parameter_header(name: &Value) -> Option<HeaderName> {
    let name = name.as_str()?;
    if name.is_empty() {
        return None;
    }
    format!("mcp-param-{name}").parse().ok()
}

/// Whether `schema` allows a string, an integer or a boolean, and nothing else but null.
fn has_scalar_type(schema: &Value) -> bool {
    let types = match &schema["type"] {
        Value::Array(types) => types.as_slice(),
        only_type => std::slice::from_ref(only_type),
    };
    let is_scalar = |name: &Value| matches!(name.as_str(), Some("string" | "integer" | "boolean"));
    types.iter().any(is_scalar) && types.iter().all(|name| is_scalar(name) || name == "null")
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
