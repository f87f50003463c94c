//! Read-only properties, which OpenAPI requires only in responses and never in requests.

use serde_json::Value;

use crate::document::{Document, Node};

/// How far through `allOf` and references a property is looked for.
const MAX_DEPTH: usize = 4;

/// Takes read-only properties out of `required`, whichever part of an `allOf` requires or defines them.
pub fn make_optional(schema: &mut Value, document: &Document<'_>) {
    let read_only = find_required_read_only(schema, document);
    remove_from_required(schema, &read_only);
    if let Some(Value::Array(parts)) = schema.get_mut("allOf") {
        for part in parts {
            remove_from_required(part, &read_only);
        }
    }
}

/// Finds the names that `schema` or a part of its `allOf` requires, and that are read-only.
fn find_required_read_only(schema: &Value, document: &Document<'_>) -> Vec<Value> {
    let mut names = Vec::new();
    for part in std::iter::once(schema).chain(items_under(schema, "allOf")) {
        for required in items_under(part, "required") {
            if let Some(name) = required.as_str()
                && is_read_only(schema, name, document, MAX_DEPTH)
            {
                names.push(required.clone());
            }
        }
    }
    names
}

fn remove_from_required(schema: &mut Value, names: &[Value]) {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !names.contains(name));
    }
}

/// Whether the property `name` is read-only in `schema`, or in a schema that it builds on.
fn is_read_only(schema: &Value, name: &str, document: &Document<'_>, depth_left: usize) -> bool {
    if let Some(property) = schema["properties"].get(name) {
        if let Some(flag) = property["readOnly"].as_bool() {
            return flag;
        }
        return follow_reference(property, document).is_some_and(|target| target.field("readOnly") == Some(true));
    }
    if depth_left == 0 {
        return false;
    }
    if let Some(target) = follow_reference(schema, document)
        && let Some(base) = target.parse::<Value>()
        && is_read_only(&base, name, document, depth_left - 1)
    {
        return true;
    }
    items_under(schema, "allOf").iter().any(|part| is_read_only(part, name, document, depth_left - 1))
}

/// The node that the `$ref` of `schema` leads to, if it has one.
fn follow_reference<'d, 'a>(schema: &Value, document: &'d Document<'a>) -> Option<&'d Node<'a>> {
    let target = document.lookup(schema["$ref"].as_str()?)?;
    document.resolve(target).ok()
}

/// The items of the array under `keyword`. There are none if that is missing or is no array.
fn items_under<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    match schema.get(keyword) {
        Some(Value::Array(items)) => items,
        _ => &[],
    }
}
