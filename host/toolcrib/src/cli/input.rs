//! What a person types: arguments as JSON or as `key=value` pairs, and answers.

use std::io::{self, BufRead, Read};

use serde_json::{Value, json};
use toolcrib_core::JsonObject;

use super::{Failure, Result};
use crate::config::ConfigError;

/// The most bytes that are read from stdin.
const MAX_STDIN: u64 = 32 << 20;

pub enum Given<'a> {
    Json(JsonObject),
    Pairs(Vec<(&'a str, &'a str)>),
}

impl<'a> Given<'a> {
    pub fn read(words: &'a [String]) -> Result<Self> {
        Ok(match words {
            [dash] if dash == "-" => Self::Json(parse_object(&read_stdin()?)?),
            [text] if text.trim_start().starts_with(['{', '[']) => Self::Json(parse_object(text)?),
            pairs => Self::Pairs(pairs.iter().map(|pair| split_pair(pair)).collect::<Result<_>>()?),
        })
    }

    /// `types` gives each argument's JSON type, or an array of them.
    pub async fn typed(self, types: impl Future<Output = Result<Value>>) -> Result<JsonObject> {
        match self {
            Self::Json(args) => Ok(args),
            Self::Pairs(pairs) => typed_arguments(&pairs, &types.await?),
        }
    }
}

fn usage(message: String) -> Failure {
    ConfigError::new(message).hint("give one JSON object, or key=value pairs").into()
}

pub fn read_stdin() -> Result<String> {
    let text = io::read_to_string(io::stdin().take(MAX_STDIN + 1))?;
    if text.len() as u64 > MAX_STDIN {
        return Err(ConfigError::new(format!("stdin is larger than {} MiB", MAX_STDIN >> 20)).into());
    }
    Ok(text)
}

/// Asks on stderr, and takes only `y` or `yes` on stdin for yes.
pub fn agrees(question: &str) -> Result<bool> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    if io::stdin().lock().take(1024).read_line(&mut answer)? == 0 {
        eprintln!();
        return Err(ConfigError::new("there is nobody to ask, since stdin is closed").hint("add --yes").into());
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn parse_object(text: &str) -> Result<JsonObject> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).map_err(|cause| usage(format!("the arguments are not a JSON object: {cause}")))
}

fn split_pair(pair: &str) -> Result<(&str, &str)> {
    pair.split_once('=').ok_or_else(|| usage(format!("the argument `{pair}` has no `=`")))
}

/// A key may repeat if it takes an array.
fn typed_arguments(pairs: &[(&str, &str)], types: &Value) -> Result<JsonObject> {
    let mut args = JsonObject::new();
    for &(key, text) in pairs {
        let allowed: Vec<_> =
            types[key].as_array().into_iter().flatten().chain([&types[key]]).filter_map(Value::as_str).collect();
        match (args.get_mut(key), typed(text, &allowed)) {
            (None, value) => drop(args.insert(key.into(), value)),
            (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
            _ => return Err(usage(format!("the argument `{key}` is given twice"))),
        }
    }
    Ok(args)
}

/// What fits no allowed type stays text, for validation to explain.
fn typed(text: &str, allowed: &[&str]) -> Value {
    let allows = |name| allowed.is_empty() || allowed.contains(&name);
    match serde_json::from_str(text) {
        Ok(Value::Null) if allows("null") && !allowed.contains(&"string") => Value::Null,
        Ok(value @ Value::Bool(_)) if allows("boolean") => value,
        // `1E5` or ` 7` would change its spelling, which matters if it was meant as a name.
        Ok(Value::Number(number)) if allows("string") && number.as_str() != text => text.into(),
        Ok(value @ Value::Number(_)) if allows("number") || allows("integer") => value,
        Ok(value @ Value::Array(_)) if allows("array") => value,
        Ok(value @ Value::Object(_)) if allows("object") => value,
        item if !allows("string") && allows("array") => json!([item.unwrap_or_else(|_| text.into())]),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_takes_its_type_from_the_schema() {
        for (text, allowed, expected) in [
            ("007", &["string"][..], json!("007")),
            ("42", &["string"], json!("42")),
            ("null", &["string", "null"], json!("null")),
            ("9007199254740993", &["integer"], json!(9007199254740993_u64)),
            ("many", &["integer"], json!("many")),
            ("true", &["boolean", "null"], json!(true)),
            ("[1]", &["array"], json!([1])),
            ("one", &["array"], json!(["one"])),
            (r#"{"a":1}"#, &[], json!({"a": 1})),
            ("plain", &[], json!("plain")),
            ("12E3", &[], json!("12E3")),
        ] {
            assert_eq!(typed(text, allowed), expected, "{text} as {allowed:?}");
        }
    }
}
