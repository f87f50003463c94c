//! The meta-tools' schemas, kept to what strict model APIs accept: an object at the root, one type
//! for each field, and no references.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub(super) fn input_schema<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    if schema.get("properties").is_none() {
        schema["properties"] = json!({});
    }
    schema
}

pub(super) fn add_resume(schema: &mut Value) {
    schema["properties"]["resume"] =
        json!({"type": "string", "description": "An approval_id to go on from, sent alone."});
}

pub(super) fn make_all_optional(schema: &mut Value) {
    if let Some(schema) = schema.as_object_mut() {
        schema.shift_remove("required");
    }
}

/// No field is required, since a failed call has only `error`.
pub(super) fn output_schema<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
    make_all_optional(&mut schema);
    schema["properties"]["error"] = json!({
        "type": "object",
        "description": "Why the call failed.",
        "properties": {
            "code": {"type": "string"},
            "message": {"type": "string"},
            "tool_id": {"type": "string"},
            "op": {"type": "string"},
            "backend_kind": {"type": "string"},
            "step_index": {"type": "integer"},
            "retryable": {"type": "boolean"},
            "details": {"type": "object"},
        },
        "required": ["code", "message", "retryable"],
    });
    schema
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    if let Some(root) = schema.as_object_mut() {
        root.retain(|key, _| key != "title" && key != "description");
    }
    schema
}

/// An optional field is shown as one that may be left out. That `null` works too is a courtesy.
fn simplify(schema: &mut Schema) {
    // Some clients take no `true` for a field that may hold anything.
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            if *property == Value::Bool(true) {
                *property = json!({"description": "Any JSON value."});
            }
        }
    }
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| key != "format" && !(key == "default" && value.is_null()));
    if let Some(Value::Array(options)) = schema.get_mut("enum") {
        options.retain(|option| !option.is_null());
    }
    if let Some(types) = schema.get_mut("type")
        && types[1] == "null"
    {
        *types = types[0].take();
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
