//! Rewrites the keywords of one schema from OpenAPI's dialect to JSON Schema 2020-12. Subschemas are left as they are.

use serde_json::{Map, Value, json};

/// Keywords that would mislead a validator, or that only take room.
const DROPPED_KEYWORDS: [&str; 8] =
    ["$id", "$schema", "$anchor", "discriminator", "xml", "externalDocs", "example", "nullable"];
/// Keywords that can refuse null even where `type` allows it.
const KEYWORDS_BEYOND_TYPE: [&str; 6] = ["$ref", "allOf", "anyOf", "oneOf", "not", "const"];

/// Converts all but `nullable`, which is only dropped. [`allow_null`] does what that keyword asks for.
pub fn convert_keywords(keywords: &mut Map<String, Value>) {
    copy_scalar_example(keywords);
    convert_exclusive_bound(keywords, "exclusiveMinimum", "minimum");
    convert_exclusive_bound(keywords, "exclusiveMaximum", "maximum");
    keywords.retain(|keyword, value| is_kept(keyword, value));
    relax_one_of(keywords);
    drop_mistyped_enum(keywords);
}

fn copy_scalar_example(keywords: &mut Map<String, Value>) {
    let Some(example) = keywords.get("example") else { return };
    if example.is_object() || example.is_array() {
        return;
    }
    let examples = json!([example]);
    keywords.entry("examples").or_insert(examples);
}

/// OpenAPI 3.0 has a flag beside the bound. JSON Schema has the bound itself under the exclusive keyword.
fn convert_exclusive_bound(keywords: &mut Map<String, Value>, exclusive: &str, inclusive: &str) {
    if keywords.get(exclusive) == Some(&Value::Bool(true))
        && let Some(bound) = keywords.shift_remove(inclusive)
    {
        keywords.insert(exclusive.into(), bound);
    }
}

fn is_kept(keyword: &str, value: &Value) -> bool {
    match keyword {
        "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "required" | "examples" => value.is_array(),
        // A `$defs` here would be out of reach, as every reference starts at the document's root.
        "$defs" => false,
        _ => !DROPPED_KEYWORDS.contains(&keyword) && !keyword.starts_with("x-"),
    }
}

/// Documents use `oneOf` for alternatives that overlap, and count on a discriminator to tell them apart. Taken at its
/// word, `oneOf` would refuse requests that the API accepts.
fn relax_one_of(keywords: &mut Map<String, Value>) {
    if !keywords.contains_key("anyOf")
        && let Some(alternatives) = keywords.shift_remove("oneOf")
    {
        keywords.insert("anyOf".into(), alternatives);
    }
}

/// YAML that leaves the quotes off `2.10` makes it a number, which no string could equal.
fn drop_mistyped_enum(keywords: &mut Map<String, Value>) {
    if keywords.get("type").and_then(Value::as_str) != Some("string") {
        return;
    }
    let Some(Value::Array(options)) = keywords.get("enum") else { return };
    if options.iter().any(|option| !option.is_string() && !option.is_null()) {
        keywords.shift_remove("enum");
    }
}

/// Makes `schema` accept null too, as OpenAPI 3.0's `nullable` asks.
pub fn allow_null(schema: &mut Value) {
    if KEYWORDS_BEYOND_TYPE.iter().any(|&keyword| schema.get(keyword).is_some()) {
        let description = schema.as_object_mut().and_then(|keywords| keywords.shift_remove("description"));
        *schema = json!({"anyOf": [schema.take(), {"type": "null"}]});
        if let Some(description) = description {
            schema["description"] = description;
        }
        return;
    }
    if let Some(single_type) = schema.get_mut("type")
        && single_type.is_string()
    {
        *single_type = json!([single_type.take()]);
    }
    add_option(schema, "type", json!("null"));
    add_option(schema, "enum", Value::Null);
}

/// Adds `option` to the list under `keyword`, if there is such a list and it lacks the option.
fn add_option(schema: &mut Value, keyword: &str, option: Value) {
    if let Some(Value::Array(options)) = schema.get_mut(keyword)
        && !options.contains(&option)
    {
        options.push(option);
    }
}
