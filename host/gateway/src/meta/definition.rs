//! The meta-tools' schemas, kept to what strict model APIs accept: an object at the root, one type
//! for each field, and no references.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub(super) fn input_schema<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    schema.as_object_mut().map(|schema| schema.entry("properties").or_insert(json!({})));
    schema
}

/// `resume` comes by itself, so where it can be needed no field is required.
pub(super) fn offer_resume(schema: &mut Value, can_be_needed: bool) {
    schema["properties"]["resume"] =
        json!({"type": "string", "description": "An approval_id to go on from, sent alone."});
    schema.as_object_mut().filter(|_| can_be_needed).map(|schema| schema.shift_remove("required"));
}

/// No field is required, since a failed call has only `error`.
pub(super) fn output_schema<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
    schema.as_object_mut().map(|schema| schema.shift_remove("required"));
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

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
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
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut());
    fields.filter(|field| **field == true).for_each(|field| *field = json!({"description": "Any JSON value."}));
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
