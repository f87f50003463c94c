//! The settings as a JSON Schema, for editors. The schema is in draft 7, which every YAML editor reads.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::config_file::Config;
use super::plugin::PluginSettings;

/// Returns the schema of a plugin's settings file if `of_a_plugin` is true, and otherwise that of the config file.
pub fn schema(of_a_plugin: bool) -> Value {
    if of_a_plugin {
        return file_schema::<PluginSettings>("A toolcrib plugin's settings");
    }
    let mut schema = file_schema::<Config>("toolcrib's config");
    // The derive leaves aliases out.
    schema["properties"]["mcp_servers"] = schema["properties"]["mcpServers"].clone();
    schema["definitions"]["TransportKind"]["enum"] = json!(["stdio", "streamable", "http", "streamable-http", "sse"]);
    schema
}

fn file_schema<T: JsonSchema>(title: &str) -> Value {
    let generator = SchemaSettings::draft07().with_transform(RecursiveTransform(fit_to_reader)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    schema.remove("description");
    schema.insert("patternProperties".into(), json!({"^x-": {"description": "A place for anchors."}}));
    schema.to_value()
}

/// Makes a derived schema accept what the reader does, which is strict about keys and lenient about how a value is
/// spelled.
fn fit_to_reader(schema: &mut Schema) {
    schema.remove("format");
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".into(), false.into());
    }
    let Some(types) = schema.get_mut("type") else {
        return;
    };
    // The types of an `Option` are a list, with `null` last.
    let derived = if types.is_array() { types[0].take() } else { types.take() };
    // A variable is text, one item may stand without its list, and any key may be left empty.
    *types = match derived.as_str() {
        Some("boolean" | "integer" | "number" | "array") => json!([derived, "string", "null"]),
        Some("string") => json!([derived, "number", "boolean", "null"]),
        Some("null") => derived,
        _ => json!([derived, "null"]),
    };
}
