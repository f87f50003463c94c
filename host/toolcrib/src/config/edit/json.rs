//! Changing JSON that may have comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::route::Step;

pub(super) fn is_object(text: &str) -> bool {
    CstRootNode::parse(text, &ParseOptions::default()).is_ok_and(|root| root.object_value().is_some())
}

pub(super) fn add_grant(text: &str, route: &[Step], list: &str, item: &Value) -> Option<String> {
    let root = CstRootNode::parse(text, &ParseOptions::default()).ok()?;
    let mut entry = root.object_value()?;
    for step in route {
        entry = entry.object_value(step.as_key()?)?;
    }
    let allow = entry.object_value_or_set("allow");
    // One item may stand without its list.
    let single_item = allow.get(list).and_then(|property| property.value()?.as_string_lit()?.decoded_value().ok());
    let items = allow.array_value_or_set(list);
    if let Some(single_item) = single_item {
        items.append(single_item.into());
    }
    items.append(to_input(item));
    Some(root.to_string())
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), to_input(value))).collect())
        }
    }
}
