//! A tool's schemas as a TypeScript signature, which a model reads more easily and in fewer tokens.

use serde_json::Value;
use toolcrib_core::json::field;
use toolcrib_core::{JsonObject, ToolId};

use crate::schema::referent;

/// How deeply a type nests before the rest is `unknown`.
const MAX_DEPTH: usize = 8;
/// How many subschemas, properties and constants one type spells out. The rest is `unknown` too.
const MAX_PARTS: usize = 400;
/// The most bytes in a constant or a property's name that is spelled out.
const MAX_LITERAL: usize = 200;

pub(crate) fn of(id: &ToolId, definition: &JsonObject) -> String {
    let [args, result] = ["inputSchema", "outputSchema"].map(|key| {
        let root = field(definition, key);
        Writer { root, path: Vec::new(), parts: 0 }.options(root).join(" | ")
    });
    format!("tools.call(id: {}, args: {args}): Promise<{result}>", Value::from(id.as_str()))
}

struct Writer<'a> {
    root: &'a Value,
    /// The schemas that are being written, outermost first.
    path: Vec<&'a Value>,
    parts: usize,
}

impl<'a> Writer<'a> {
    fn has_room(&mut self, parts: usize) -> bool {
        self.parts += parts;
        self.parts <= MAX_PARTS
    }

    /// The members of the union that `schema` is. There is at least one.
    fn options(&mut self, schema: &'a Value) -> Vec<String> {
        let is_cycle = self.path.iter().any(|outer| std::ptr::eq(*outer, schema));
        let mut options = Vec::new();
        if !is_cycle && self.path.len() < MAX_DEPTH && self.has_room(1) {
            self.path.push(schema);
            for option in self.spell(schema) {
                if !options.contains(&option) {
                    options.push(option);
                }
            }
            self.path.pop();
        }
        if options.is_empty() || options.iter().any(|it| it == "unknown") { vec!["unknown".into()] } else { options }
    }

    fn spell(&mut self, schema: &'a Value) -> Vec<String> {
        if let Some(target) = referent(self.root, schema) {
            return self.options(target);
        }
        let constants = schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice));
        if let Some(constants) = constants.filter(|it| it.len() <= MAX_PARTS / 10 && self.has_room(it.len()))
            && let Some(literals) = constants.iter().map(literal).collect()
        {
            return literals;
        }
        let has_properties = schema["properties"].is_object();
        if let Some(options) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).filter(|_| !has_properties) {
            return options.iter().take(MAX_PARTS + 1).flat_map(|option| self.options(option)).collect();
        }
        if let Some(parts) = schema["allOf"].as_array().filter(|it| !it.is_empty() && !has_properties) {
            return vec![parts.iter().take(MAX_DEPTH).map(|part| self.operand(part)).collect::<Vec<_>>().join(" & ")];
        }
        match &schema["type"] {
            Value::Array(types) => types.iter().take(7).map(|name| self.typed(name.as_str(), schema)).collect(),
            Value::Null if has_properties => vec![self.object(schema)],
            name => vec![self.typed(name.as_str(), schema)],
        }
    }

    /// A type that can stand before `[]` or beside `&`.
    fn operand(&mut self, schema: &'a Value) -> String {
        match self.options(schema).as_slice() {
            [only] if !only.contains(" & ") => only.clone(),
            options => format!("({})", options.join(" | ")),
        }
    }

    fn typed(&mut self, name: Option<&str>, schema: &'a Value) -> String {
        match name {
            Some("integer") => "number".into(),
            Some(plain @ ("string" | "number" | "boolean" | "null")) => plain.into(),
            Some("object") => self.object(schema),
            Some("array") => match schema["prefixItems"].as_array().or(schema["items"].as_array()) {
                Some(items) if self.has_room(items.len()) => {
                    format!("[{}]", items.iter().map(|it| self.options(it).join(" | ")).collect::<Vec<_>>().join(", "))
                }
                _ => format!("{}[]", self.operand(&schema["items"])),
            },
            _ => "unknown".into(),
        }
    }

    fn object(&mut self, schema: &'a Value) -> String {
        let Some(properties) = schema["properties"].as_object() else {
            return format!("Record<string, {}>", self.options(&schema["additionalProperties"]).join(" | "));
        };
        let mut members = Vec::new();
        for (name, property) in properties {
            if name.len() > MAX_LITERAL || !self.has_room(1) {
                members.push("[more: string]: unknown".into());
                break;
            }
            let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
            let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$');
            let key = if is_word { name.clone() } else { Value::from(name.as_str()).to_string() };
            members.push(format!(
                "{key}{}: {}",
                if is_required { "" } else { "?" },
                self.options(property).join(" | ")
            ));
        }
        format!("{{{}}}", members.join("; "))
    }
}

fn literal(constant: &Value) -> Option<String> {
    Some(constant.to_string()).filter(|text| text.len() <= MAX_LITERAL)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolcrib_core::json::fields;

    use super::*;

    fn result_type(schema: Value) -> String {
        let signature = of(&"a:b".parse().unwrap(), &fields(json!({"outputSchema": schema})));
        signature
            .strip_prefix(r#"tools.call(id: "a:b", args: unknown): Promise<"#)
            .unwrap()
            .strip_suffix('>')
            .unwrap()
            .into()
    }

    #[test]
    fn schemas_become_types() {
        for (schema, expected) in [
            (json!({"type": ["integer", "number", "null"]}), "number | null"),
            (json!({"enum": ["a\"", 1]}), r#""a\"" | 1"#),
            (json!({"type": "array", "items": {"anyOf": [{"type": "string"}, {"const": true}]}}), "(string | true)[]"),
            (json!({"type": "array", "prefixItems": [{"type": "string"}, {}]}), "[string, unknown]"),
            (json!({"type": "object", "additionalProperties": {"type": "boolean"}}), "Record<string, boolean>"),
            (
                json!({"properties": {"a": {"type": "string"}, "b-c": true}, "required": ["a"]}),
                r#"{a: string; "b-c"?: unknown}"#,
            ),
            (
                json!({"allOf": [{"properties": {}}, {"type": ["object", "null"]}]}),
                "{} & (Record<string, unknown> | null)",
            ),
            (json!({"properties": {"next": {"$ref": "#"}}}), "{next?: unknown}"),
            (json!({"$ref": "#/$defs/n", "$defs": {"n": {"type": "number"}}}), "number"),
            (json!({"type": "int", "enum": []}), "unknown"),
        ] {
            assert_eq!(result_type(schema), expected);
        }
    }

    #[test]
    fn a_schema_that_multiplies_gives_a_small_type() {
        let level = |n: usize| {
            let wide = (0..100).map(|key| (format!("k{key}"), json!({"$ref": format!("#/$defs/{}", n + 1)})));
            (n.to_string(), json!({"properties": JsonObject::from_iter(wide)}))
        };
        let schema = json!({"$ref": "#/$defs/0", "$defs": JsonObject::from_iter((0..20).map(level))});
        assert!(result_type(schema).len() < 8000);
    }
}
