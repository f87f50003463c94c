//! JSON objects, and a bound on JSON that its size in bytes does not give.

use serde_json::Value;

use crate::JsonObject;

/// The fields of `value`. Anything but an object has none.
pub fn fields(value: Value) -> JsonObject {
    if let Value::Object(fields) = value { fields } else { JsonObject::new() }
}

/// The value of a field, or null.
pub fn field<'a>(object: &'a JsonObject, key: &str) -> &'a Value {
    object.get(key).unwrap_or(&Value::Null)
}

/// The string in a field, or the empty one.
pub fn text<'a>(object: &'a JsonObject, key: &str) -> &'a str {
    field(object, key).as_str().unwrap_or_default()
}

/// Gives types that are read from text the schema of a string.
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

schema_of_text!(crate::Language, crate::Namespace, crate::Pattern, crate::Secret);

/// The most values in one message or result. Parsed, each takes a hundred bytes or more, so a few
/// megabytes of `[0],[0],…` would otherwise take gigabytes.
pub const MAX_VALUES: usize = 2_000_000;

/// Whether `text` has more than [`MAX_VALUES`] values. It need not be valid.
pub fn has_too_many_values(text: &[u8]) -> bool {
    text.len() > MAX_VALUES && count_values(text) > MAX_VALUES
}

/// The keys by which serde_json marks its own types. It would read an object that has one as another value.
const RESERVED_KEY: &str = "\"$serde_json::private::";

/// Whether the JSON `text` has an object that could not be parsed without being changed.
pub fn has_reserved_key(text: &[u8]) -> bool {
    // Within a string the quote would follow a backslash, and not a brace.
    memchr::memmem::find_iter(text, RESERVED_KEY).any(|at| text[..at].trim_ascii_end().ends_with(b"{"))
}

/// Every value but the outermost follows a comma or an opening bracket.
fn count_values(mut text: &[u8]) -> usize {
    let mut count = 0;
    loop {
        let outside = memchr::memchr(b'"', text).unwrap_or(text.len());
        count += text[..outside].iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
        let Some(mut inside) = text.get(outside + 1..) else { return count };
        text = loop {
            match memchr::memchr2(b'"', b'\\', inside) {
                Some(at) if inside[at] == b'"' => break &inside[at + 1..],
                Some(at) if at + 2 <= inside.len() => inside = &inside[at + 2..],
                _ => return count,
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_inside_strings_does_not_count() {
        assert_eq!(count_values(br#"{"a,[": [1, "\",{\\", 3]}"#), 4);
        assert_eq!(count_values(br#"[1,"cut\"#), 2);
    }
}
