//! Wraps a result that is not an object as `{"result": …}`, for clients that accept only objects.

use serde_json::{Value, json};

use crate::JsonObject;

/// Wraps the `structuredContent` of an MCP tool result, unless it is an object.
pub fn result(result: &mut JsonObject) {
    if let Some(data) = result.get_mut("structuredContent")
        && !data.is_object()
    {
        *data = JsonObject::from_iter([("result".into(), data.take())]).into();
    }
}

/// Makes the `outputSchema` of a tool's definition describe what [`result`] gives. A schema that
/// admits both objects and other values, or that refers to itself by position, is left out.
pub fn definition(definition: &mut JsonObject) {
    let Some(schema) = definition.get_mut("outputSchema") else {
        return;
    };
    if schema["type"] == "object" {
        return;
    }
    if excludes_objects(schema) && can_be_nested(schema) {
        *schema = wrap_schema(schema.take());
    } else {
        definition.shift_remove("outputSchema");
    }
}

/// Whether the `type` of `schema` rules objects out, so that every valid result will be wrapped.
fn excludes_objects(schema: &Value) -> bool {
    match &schema["type"] {
        Value::Array(types) => !types.contains(&"object".into()),
        single_type => single_type.is_string(),
    }
}

/// The schema of an object whose `result` field has the schema `inner`.
fn wrap_schema(mut inner: Value) -> Value {
    let mut outer = json!({"type": "object", "properties": {}, "required": ["result"]});
    if let Value::Object(keywords) = &mut inner {
        // The dialect is declared at the root, and references look for definitions there.
        for keyword in ["$schema", "$defs", "definitions"] {
            if let Some(value) = keywords.shift_remove(keyword) {
                outer[keyword] = value;
            }
        }
    }
    outer["properties"]["result"] = inner;
    outer
}

/// Whether every `$ref` in `schema` points into its definitions, and so still resolves once the schema is wrapped.
fn can_be_nested(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => {
            let reference = fields.get("$ref").and_then(Value::as_str);
            reference.is_none_or(points_into_definitions) && fields.values().all(can_be_nested)
        }
        Value::Array(items) => items.iter().all(can_be_nested),
        _ => true,
    }
}

fn points_into_definitions(reference: &str) -> bool {
    reference.starts_with("#/$defs/") || reference.starts_with("#/definitions/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::fields;

    #[test]
    fn a_schema_is_wrapped_only_where_every_result_will_be() {
        let list = json!({"type": "array", "items": {"$ref": "#/$defs/a"}});
        let with_defs = json!({"type": "array", "items": {"$ref": "#/$defs/a"}, "$defs": {"a": {}}});
        let wrapped =
            json!({"type": "object", "properties": {"result": list}, "required": ["result"], "$defs": {"a": {}}});
        for (schema, expected) in [
            (json!({"type": "object"}), Some(json!({"type": "object"}))),
            (with_defs, Some(wrapped)),
            (json!({"type": ["object", "null"]}), None),
            (json!({"type": "array", "items": {"$ref": "#"}}), None),
            (json!(true), None),
        ] {
            let mut tool = fields(json!({"outputSchema": schema}));
            definition(&mut tool);
            assert_eq!(tool.get("outputSchema"), expected.as_ref());
        }
    }
}
