//! Results that are not objects, for clients that take only objects: they become `{"result": …}`.

use serde_json::{Value, json};

use crate::JsonObject;

/// Wraps the `structuredContent` of an MCP tool result, unless it is an object.
pub fn result(result: &mut JsonObject) {
    if let Some(data) = result.get_mut("structuredContent").filter(|data| !data.is_object()) {
        *data = JsonObject::from_iter([("result".into(), data.take())]).into();
    }
}

/// Makes the `outputSchema` of a tool's definition describe what [`result`] gives. A schema that
/// admits both objects and other values, or that refers to itself by position, is left out.
pub fn definition(definition: &mut JsonObject) {
    let Some(schema) = definition.get_mut("outputSchema").filter(|schema| schema["type"] != "object") else { return };
    let never_an_object = match &schema["type"] {
        Value::Array(types) => !types.contains(&"object".into()),
        only => only.is_string(),
    };
    let can_wrap = never_an_object && can_move(schema);
    let Some(inner) = schema.as_object_mut().filter(|_| can_wrap) else {
        definition.shift_remove("outputSchema");
        return;
    };
    let mut outer = json!({"type": "object", "properties": {}, "required": ["result"]});
    for key in ["$schema", "$defs", "definitions"] {
        inner.shift_remove(key).into_iter().for_each(|value| outer[key] = value);
    }
    outer["properties"]["result"] = schema.take();
    *schema = outer;
}

fn can_move(part: &Value) -> bool {
    match part {
        Value::Object(fields) => {
            let is_named = |target: &str| target.starts_with("#/$defs/") || target.starts_with("#/definitions/");
            fields.get("$ref").and_then(Value::as_str).is_none_or(is_named) && fields.values().all(can_move)
        }
        Value::Array(items) => items.iter().all(can_move),
        _ => true,
    }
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
