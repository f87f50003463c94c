//! `call`.

use std::io::{self, Read};

use serde_json::{Value, json};
use toolcrib_core::JsonObject;

use super::arguments::Call;
use super::shell::Shell;
use super::{Failure, Result, print};
use crate::config::ConfigError;

/// The most bytes that are read from stdin.
const MAX_STDIN: u64 = 32 << 20;

pub async fn run(shell: &Shell, Call { id, args, select, json }: &Call) -> Result {
    let args = match args.as_slice() {
        [dash] if dash == "-" => Given::Json(parse_object(&read_stdin()?)?),
        [text] if text.trim_start().starts_with(['{', '[']) => Given::Json(parse_object(text)?),
        pairs => Given::Pairs(pairs.iter().map(|pair| split_pair(pair)).collect::<Result<_>>()?),
    };
    shell.load_for(id).await;
    let args = match args {
        Given::Json(args) => args,
        Given::Pairs(pairs) => {
            let described = shell.ask("describe_tool", json!({"tool_id": id}), *json).await?;
            typed_arguments(&pairs, &described["schemaInfo"]["types"])?
        }
    };

    let result = shell.ask("run_tool", json!({"tool_id": id, "args": args, "select": select}), *json).await?;
    result["note"].as_str().inspect(|note| tracing::warn!("{note}"));
    print::json(if *json { &result } else { &result["structured"] })
}

enum Given<'a> {
    Json(JsonObject),
    Pairs(Vec<(&'a str, &'a str)>),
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

fn parse_object(text: &str) -> Result<JsonObject> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).map_err(|cause| usage(format!("the arguments are not a JSON object: {cause}")))
}

fn split_pair(pair: &str) -> Result<(&str, &str)> {
    pair.split_once('=').ok_or_else(|| usage(format!("the argument `{pair}` has no `=`")))
}

/// `types` has each argument's JSON types. A key may repeat if it takes an array.
fn typed_arguments(pairs: &[(&str, &str)], types: &Value) -> Result<JsonObject> {
    let mut args = JsonObject::new();
    for &(key, text) in pairs {
        let allowed: Vec<_> = types[key].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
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
        ] {
            assert_eq!(typed(text, allowed), expected, "{text} as {allowed:?}");
        }
    }
}
