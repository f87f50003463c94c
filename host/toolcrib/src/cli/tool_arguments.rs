//! The arguments of a tool or a skill as a person types them: one JSON object, or `key=value` pairs.

use serde_json::{Value, json};
use toolcrib_core::JsonObject;

use super::failure::{Failure, Result};
use super::input::read_stdin;
use crate::config::ConfigError;

const BYTE_ORDER_MARK: char = '\u{feff}';

pub enum ToolArguments<'a> {
    Json(JsonObject),
    /// Keys with their values as text. [`convert_pairs`] gives the values their types.
    Pairs(Vec<(&'a str, &'a str)>),
}

impl<'a> ToolArguments<'a> {
    /// Parses the words of the command line. A lone `-` stands for a JSON object on stdin.
    pub fn parse(words: &'a [String]) -> Result<Self> {
        match words {
            [word] if word == "-" => Ok(Self::Json(parse_object(&read_stdin()?)?)),
            [word] if word.trim_start().starts_with(['{', '[']) => Ok(Self::Json(parse_object(word)?)),
            _ => Ok(Self::Pairs(words.iter().map(|word| split_pair(word)).collect::<Result<_>>()?)),
        }
    }
}

fn usage_error(message: String) -> Failure {
    ConfigError::new(message).hint("give one JSON object, or key=value pairs").into()
}

fn parse_object(text: &str) -> Result<JsonObject> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    serde_json::from_str(text).map_err(|cause| usage_error(format!("the arguments are not a JSON object: {cause}")))
}

fn split_pair(pair: &str) -> Result<(&str, &str)> {
    pair.split_once('=').ok_or_else(|| usage_error(format!("the argument `{pair}` has no `=`")))
}

/// Makes an object of `pairs`. `types_by_key` has each argument's JSON type, or an array of types. A key may repeat if
/// it takes an array.
pub fn convert_pairs(pairs: &[(&str, &str)], types_by_key: &Value) -> Result<JsonObject> {
    let mut object = JsonObject::new();
    for &(key, text) in pairs {
        let value = convert_value(text, &type_names(&types_by_key[key]));
        match (object.get_mut(key), value) {
            (None, value) => {
                object.insert(key.into(), value);
            }
            (Some(Value::Array(items)), Value::Array(more_items)) => items.extend(more_items),
            _ => return Err(usage_error(format!("the argument `{key}` is given twice"))),
        }
    }
    Ok(object)
}

fn type_names(types: &Value) -> Vec<&str> {
    match types {
        Value::String(name) => vec![name.as_str()],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    }
}

/// Reads `text` as one of `allowed_types`, or as any type if none is listed. What fits no allowed type stays text, for
/// validation to explain.
fn convert_value(text: &str, allowed_types: &[&str]) -> Value {
    let allows = |name| allowed_types.is_empty() || allowed_types.contains(&name);
    match serde_json::from_str(text) {
        Ok(Value::Null) if allows("null") && !allowed_types.contains(&"string") => Value::Null,
        Ok(value @ Value::Bool(_)) if allows("boolean") => value,
        // `1E5` or ` 7` would change its spelling, which matters if it was meant as a name.
        Ok(Value::Number(number)) if allows("string") && number.as_str() != text => text.into(),
        Ok(value @ Value::Number(_)) if allows("number") || allows("integer") => value,
        Ok(value @ Value::Array(_)) if allows("array") => value,
        Ok(value @ Value::Object(_)) if allows("object") => value,
        // Where an array is wanted, a single value is its only item.
        parsed if !allows("string") && allows("array") => {
            let item = parsed.unwrap_or_else(|_| text.into());
            json!([item])
        }
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_takes_its_type_from_the_schema() {
        assert_eq!(convert_value("007", &["string"]), json!("007"));
        assert_eq!(convert_value("42", &["string"]), json!("42"));
        assert_eq!(convert_value("null", &["string", "null"]), json!("null"));
        assert_eq!(convert_value("9007199254740993", &["integer"]), json!(9007199254740993_u64));
        assert_eq!(convert_value("many", &["integer"]), json!("many"));
        assert_eq!(convert_value("true", &["boolean", "null"]), json!(true));
        assert_eq!(convert_value("[1]", &["array"]), json!([1]));
        assert_eq!(convert_value("one", &["array"]), json!(["one"]));
        assert_eq!(convert_value(r#"{"a":1}"#, &[]), json!({"a": 1}));
        assert_eq!(convert_value("plain", &[]), json!("plain"));
        assert_eq!(convert_value("12E3", &[]), json!("12E3"));
    }
}
