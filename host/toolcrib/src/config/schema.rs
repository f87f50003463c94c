//! The settings as a JSON Schema, for editors.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use super::{Config, PluginSettings};

/// Of the config file, or else of a plugin's own. It is draft 7, which every YAML editor reads.
pub fn schema(of_a_plugin: bool) -> Value {
    let generator = SchemaSettings::draft07().with_transform(RecursiveTransform(as_it_is_read)).into_generator();
    let mut schema = match of_a_plugin {
        true => generator.into_root_schema_for::<PluginSettings>(),
        false => generator.into_root_schema_for::<Config>(),
    };
    schema
        .insert("title".into(), if of_a_plugin { "A toolcrib plugin's settings" } else { "toolcrib's config" }.into());
    schema.remove("description");
    schema.insert("patternProperties".into(), json!({"^x-": {"description": "A place for anchors."}}));
    let mut schema = schema.to_value();
    if !of_a_plugin {
        // The derive leaves aliases out.
        schema["properties"]["mcp_servers"] = schema["properties"]["mcpServers"].clone();
        schema["definitions"]["TransportKind"]["enum"] =
            json!(["stdio", "streamable", "http", "streamable-http", "sse"]);
    }
    schema
}

/// The reader is strict about keys, and lenient about how a value is spelled.
fn as_it_is_read(schema: &mut Schema) {
    schema.remove("format");
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".into(), false.into());
    }
    let Some(types) = schema.get_mut("type") else { return };
    let own = if types.is_array() { types[0].take() } else { types.take() };
    // A variable is text, one item may stand without its list, and any key may be left empty.
    *types = match own.as_str() {
        Some("boolean" | "integer" | "number" | "array") => json!([own, "string", "null"]),
        Some("string") => json!([own, "number", "boolean", "null"]),
        Some("null") => own,
        _ => json!([own, "null"]),
    };
}

/// A list of `T`, each of which may be written as just the text of its first field.
pub(super) fn each_or_shorthand<T: schemars::JsonSchema>(generator: &mut schemars::SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {"anyOf": [{"type": "string"}, generator.subschema_for::<T>()]}})
}

/// A skill's own schema is for models, and leaves out what only an operator needs.
pub(super) fn skills(generator: &mut schemars::SchemaGenerator) -> Schema {
    let mut skill = <toolcrib_gateway::SkillSpec as schemars::JsonSchema>::json_schema(generator).to_value();
    let guards = json!({"max_steps": {"type": "integer"}, "allow_ids": {"type": "array", "items": {"type": "string"}}});
    skill["properties"]["description"] = json!({"type": "string"});
    skill["properties"]["input_schema"] = json!({"type": "object"});
    skill["properties"]["guards"] = json!({"type": "object", "properties": guards});
    json_schema!({"type": "array", "items": skill})
}
