//! Helpers for JSON objects, and checks to make on JSON text before it is parsed.

use serde_json::Value;

/// A JSON object whose keys keep their order.
pub type JsonObject = serde_json::Map<String, Value>;

/// The fields of `value`. A value that is not an object gives an empty object.
pub fn fields(value: Value) -> JsonObject {
    if let Value::Object(fields) = value { fields } else { JsonObject::new() }
}

/// The value of the field `key`, or null if `object` has no such field.
pub fn field<'a>(object: &'a JsonObject, key: &str) -> &'a Value {
    object.get(key).unwrap_or(&Value::Null)
}

/// The string in the field `key`, or the empty string if the field is missing or is not a string.
pub fn text<'a>(object: &'a JsonObject, key: &str) -> &'a str {
    field(object, key).as_str().unwrap_or_default()
}

/// Implements `JsonSchema` for types that are deserialized from text, giving each the schema of a string.
#[macro_export]
macro_rules! schema_of_text {
    ($($name:ty),*) => {$(
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    )*};
}

/// The most values in one message or result. Parsed, each takes a hundred bytes or more, so a few
/// megabytes of `[0],[0],…` would otherwise take gigabytes.
pub const MAX_VALUES: usize = 2_000_000;

/// Whether the JSON `text` has more than [`MAX_VALUES`] values. The text need not be valid JSON.
pub fn has_too_many_values(text: &[u8]) -> bool {
    text.len() > MAX_VALUES && count_values(text) > MAX_VALUES
}

/// The start of the keys by which serde_json marks its own types, with the opening quote. serde_json would read an
/// object that begins with such a key as another value.
const RESERVED_KEY: &str = "\"$serde_json::private::";

/// Whether the JSON `text` has an object that could not be parsed without being changed.
pub fn has_reserved_key(text: &[u8]) -> bool {
    // Within a string the quote would follow a backslash, and not a brace.
    let starts_object = |quote: usize| text[..quote].trim_ascii_end().ends_with(b"{");
    if memchr::memmem::find_iter(text, RESERVED_KEY).any(starts_object) {
        return true;
    }
    // Any of the key's characters may be written as an escape of six bytes.
    for escape in memchr::memmem::find_iter(text, br"\u00") {
        let earliest = escape.saturating_sub(6 * RESERVED_KEY.len());
        if let Some(offset) = memchr::memrchr(b'"', &text[earliest..escape])
            && starts_object(earliest + offset)
            && let Some(Ok(key)) =
                serde_json::Deserializer::from_slice(&text[earliest + offset..]).into_iter::<String>().next()
            && key.starts_with(RESERVED_KEY.trim_start_matches('"'))
        {
            return true;
        }
    }
    false
}

/// Estimates the number of values in the JSON `text` without parsing it. Every value but the outermost follows a comma
/// or an opening bracket, so this counts those characters outside strings.
fn count_values(mut text: &[u8]) -> usize {
    let mut count = 0;
    loop {
        let opening_quote = memchr::memchr(b'"', text).unwrap_or(text.len());
        count += text[..opening_quote].iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
        let Some(after_string) = text.get(opening_quote + 1..).and_then(skip_string) else {
            return count;
        };
        text = after_string;
    }
}

/// Skips the rest of a JSON string whose opening quote came just before `text`. Returns what follows the closing quote,
/// or `None` if the string never ends.
fn skip_string(mut text: &[u8]) -> Option<&[u8]> {
    loop {
        let at = memchr::memchr2(b'"', b'\\', text)?;
        if text[at] == b'"' {
            return Some(&text[at + 1..]);
        }
        // Skip the backslash and the character that it escapes.
        text = text.get(at + 2..)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_key_is_found_however_it_is_escaped() {
        for key in
            ["$serde_json::private::Number", r"\u0024serde_json::private::Number", r"$serde\u005Fjson::private::"]
        {
            assert!(has_reserved_key(format!(r#"[{{ "{key}": "1"}}]"#).as_bytes()), "{key}");
            assert!(!has_reserved_key(format!(r#"{{"a": "{key}", "\u00e9": 1}}"#).as_bytes()), "{key}");
        }
    }

    #[test]
    fn punctuation_inside_strings_does_not_count() {
        assert_eq!(count_values(br#"{"a,[": [1, "\",{\\", 3]}"#), 4);
        assert_eq!(count_values(br#"[1,"cut\"#), 2);
    }
}
