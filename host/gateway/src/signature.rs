//! A tool's schemas as a TypeScript signature, which a model reads more easily and in fewer tokens.

use std::collections::HashSet;

use serde_json::Value;
use toolcrib_core::json::field;
use toolcrib_core::{JsonObject, ToolId};

use crate::schema::referent;

/// How deeply objects and arrays nest before the rest is `unknown`.
const MAX_DEPTH: usize = 8;
/// The same for subschemas of any kind, with references and the branches of unions.
const MAX_PATH: usize = 48;
/// How many subschemas, properties and constants one type spells out. The rest is `unknown` too.
const MAX_PARTS: usize = 400;
/// The most bytes in a constant or a property's name that is spelled out.
const MAX_LITERAL: usize = 200;

pub(crate) fn of(id: &ToolId, definition: &JsonObject) -> String {
    let [args, result] = ["inputSchema", "outputSchema"].map(|key| {
        let root = field(definition, key);
        Writer { root, path: Vec::new(), depth: 0, parts: 0 }.options(root).join(" | ")
    });
    format!("tools.call(id: {}, args: {args}): Promise<{result}>", Value::from(id.as_str()))
}

struct Writer<'a> {
    root: &'a Value,
    /// The schemas that are being written, outermost first.
    path: Vec<&'a Value>,
    /// How many objects and arrays are open.
    depth: usize,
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
        if !is_cycle && self.depth < MAX_DEPTH && self.path.len() < MAX_PATH && self.has_room(1) {
            self.path.push(schema);
            options = self.spell(schema);
            self.path.pop();
        }
        if is_unknown(&options) {
            return vec!["unknown".into()];
        }
        if schema["nullable"] == true {
            options.push("null".into());
        }
        distinct(options)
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
        // The types that a value must have all of.
        let mut parts = Vec::new();
        let has_properties = schema["properties"].as_object().is_some_and(|it| !it.is_empty());
        if has_properties {
            parts.push(self.own(schema));
        }
        for branches in ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()) {
            parts.push(distinct(branches.iter().take(MAX_PARTS + 1).flat_map(|it| self.options(it)).collect()));
        }
        for part in schema["allOf"].as_array().into_iter().flatten().take(MAX_DEPTH) {
            parts.push(self.options(part));
        }
        parts.retain(|part| !is_unknown(part));
        match parts.as_slice() {
            [] if has_properties => Vec::new(),
            [] => self.own(schema),
            [only] => only.clone(),
            several => vec![several.iter().map(|part| operand(part)).collect::<Vec<_>>().join(" & ")],
        }
    }

    /// What `schema` is without its branches.
    fn own(&mut self, schema: &'a Value) -> Vec<String> {
        let has = |keys: [&str; 2]| keys.iter().any(|key| schema.get(*key).is_some());
        self.depth += 1;
        let options = match &schema["type"] {
            Value::Array(types) => types.iter().take(7).map(|name| self.typed(name.as_str(), schema)).collect(),
            Value::Null if has(["properties", "additionalProperties"]) => vec![self.object(schema)],
            Value::Null if has(["items", "prefixItems"]) => vec![self.typed(Some("array"), schema)],
            name => vec![self.typed(name.as_str(), schema)],
        };
        self.depth -= 1;
        options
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
                _ => format!("{}[]", operand(&self.options(&schema["items"]))),
            },
            _ => "unknown".into(),
        }
    }

    fn object(&mut self, schema: &'a Value) -> String {
        let (properties, others) = (schema["properties"].as_object(), &schema["additionalProperties"]);
        let is_open = if others.is_null() { properties.is_none() } else { others.as_bool() != Some(false) };
        if is_open && properties.is_none_or(|it| it.is_empty()) {
            return format!("Record<string, {}>", self.options(others).join(" | "));
        }
        let mut members = Vec::new();
        for (name, property) in properties.into_iter().flatten() {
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

fn is_unknown(options: &[String]) -> bool {
    options.is_empty() || options.iter().any(|it| it == "unknown")
}

fn distinct(options: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    options.into_iter().filter(|it| seen.insert(it.clone())).collect()
}

/// A union as it can stand before `[]` or beside `&`.
fn operand(options: &[String]) -> String {
    match options {
        [only] if !only.contains(" & ") => only.clone(),
        _ => format!("({})", options.join(" | ")),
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
            (
                json!({"properties": {"a": true}, "allOf": [{"properties": {"b": true}}]}),
                "{a?: unknown} & {b?: unknown}",
            ),
            (
                json!({"properties": {"a": true}, "oneOf": [{"properties": {"b": true}}, {"properties": {"c": true}}]}),
                "{a?: unknown} & ({b?: unknown} | {c?: unknown})",
            ),
            (json!({"properties": {"a": true}, "oneOf": [{"required": ["a"]}]}), "{a?: unknown}"),
            (json!({"type": "string", "anyOf": [{"format": "date"}, {"format": "time"}]}), "string"),
            (json!({"type": "string", "allOf": [{"minLength": 1}, {"pattern": "a"}]}), "string"),
            (json!({"properties": {}, "additionalProperties": {"type": "string"}}), "Record<string, string>"),
            (json!({"type": "object", "additionalProperties": false}), "{}"),
            (json!({"type": "string", "nullable": true}), "string | null"),
            (json!({"items": {"type": "string"}}), "string[]"),
        ] {
            assert_eq!(result_type(schema), expected);
        }
    }

    #[test]
    fn only_objects_and_arrays_count_as_depth() {
        let optional =
            |name: &str| json!({"anyOf": [{"items": {"$ref": format!("#/$defs/{name}")}}, {"type": "null"}]});
        let defs = json!({"i": {"properties": {"b": optional("j")}}, "j": {"properties": {"c": {"type": "string"}}}});
        let schema = json!({"properties": {"a": optional("i")}, "$defs": defs});
        assert_eq!(result_type(schema), "{a?: {b?: {c?: string}[] | null}[] | null}");

        let endless = (0..MAX_PATH).fold(json!({"type": "string"}), |inner, _| json!({"anyOf": [inner]}));
        assert_eq!(result_type(endless), "unknown");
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
