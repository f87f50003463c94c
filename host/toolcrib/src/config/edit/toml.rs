//! Changing TOML.

use serde_json::Value;
use toml_edit::{Array, DocumentMut, InlineTable, TableLike, value};

use super::route::Step;

pub(super) fn add_grant(text: &str, route: &[Step], list: &str, item: &Value) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let mut entry: &mut dyn TableLike = document.as_table_mut();
    for step in route {
        entry = entry.get_mut(step.as_key()?)?.as_table_like_mut()?;
    }
    let allow = entry.entry("allow").or_insert(value(InlineTable::new())).as_table_like_mut()?;
    let items = allow.entry(list).or_insert(value(Array::new()));
    // One item may stand without its list.
    if let Some(single_item) = items.as_str() {
        *items = value(Array::from_iter([single_item]));
    }
    items.as_array_mut()?.push(to_toml(item)?);
    Some(document.to_string())
}

/// Converts the values that a grant is made of.
fn to_toml(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Bool(flag) => Some((*flag).into()),
        Value::String(text) => Some(text.into()),
        Value::Object(fields) => {
            let mut table = InlineTable::new();
            for (key, value) in fields {
                table.insert(key, to_toml(value)?);
            }
            Some(table.into())
        }
        Value::Null | Value::Number(_) | Value::Array(_) => None,
    }
}
