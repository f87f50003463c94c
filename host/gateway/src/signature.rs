//! A tool's schemas as a TypeScript signature, which a model reads more easily and in fewer tokens.

use std::collections::HashSet;

use serde_json::Value;
use toolcrib_core::json::field;
use toolcrib_core::{JsonObject, ToolId};

use crate::schema::resolve_local_ref;

/// How deeply objects and arrays nest before the rest is `unknown`.
const MAX_DEPTH: usize = 8;
/// How deeply subschemas of any kind nest before the rest is `unknown`, counting references and the branches of unions.
const MAX_ANCESTORS: usize = 48;
/// How many subschemas, properties and constants one type spells out before the rest is `unknown`.
const MAX_PARTS: usize = 400;
/// The most constants in an `enum` that is spelled out.
const MAX_CONSTANTS: usize = MAX_PARTS / 10;
/// How many branches of an `allOf` are spelled out.
const MAX_ALL_OF_BRANCHES: usize = 8;
/// The most bytes in a constant or a property's name that is spelled out.
const MAX_LITERAL: usize = 200;
/// How many types JSON Schema has, and so how many a `type` has reason to list.
const TYPE_NAMES: usize = 7;

/// The signature of a call to the tool `id`, which has this `definition`.
pub(crate) fn of(id: &ToolId, definition: &JsonObject) -> String {
    let args = typescript_type(field(definition, "inputSchema"));
    let result = typescript_type(field(definition, "outputSchema"));
    format!("tools.call(id: {}, args: {args}): Promise<{result}>", Value::from(id.as_str()))
}

fn typescript_type(schema: &Value) -> String {
    let mut writer = TypeWriter { root: schema, ancestors: Vec::new(), depth: 0, parts: 0 };
    writer.write_type(schema)
}

/// The members of a TypeScript union, each as text. A type that is no union has one member.
type Union = Vec<String>;

/// Writes the type of one schema, within the limits above.
struct TypeWriter<'a> {
    /// The whole schema, which references point into.
    root: &'a Value,
    /// The schemas that are being written, outermost first.
    ancestors: Vec<&'a Value>,
    /// How many objects and arrays are open.
    depth: usize,
    /// How many parts have been asked for, including those that there was no room for.
    parts: usize,
}

impl<'a> TypeWriter<'a> {
    /// Counts `parts` more, and returns whether there is room for them. Once there is not, there never is again.
    fn reserve(&mut self, parts: usize) -> bool {
        self.parts += parts;
        self.parts <= MAX_PARTS
    }

    fn write_type(&mut self, schema: &'a Value) -> String {
        self.write_union(schema).join(" | ")
    }

    /// The type of `schema`, as a union that has at least one member and no member twice.
    fn write_union(&mut self, schema: &'a Value) -> Union {
        let is_cycle = self.ancestors.iter().any(|ancestor| std::ptr::eq(*ancestor, schema));
        let is_too_deep = self.depth >= MAX_DEPTH || self.ancestors.len() >= MAX_ANCESTORS;
        if is_cycle || is_too_deep || !self.reserve(1) {
            return vec!["unknown".into()];
        }

        self.ancestors.push(schema);
        let mut members = self.write_keywords(schema);
        self.ancestors.pop();

        if is_unknown(&members) {
            return vec!["unknown".into()];
        }
        if schema["nullable"] == true {
            members.push("null".into());
        }
        without_repeats(members)
    }

    /// The type that the keywords of `schema` describe. An empty union stands for `unknown`.
    fn write_keywords(&mut self, schema: &'a Value) -> Union {
        if let Some(target) = resolve_local_ref(self.root, schema) {
            return self.write_union(target);
        }
        if let Some(literals) = self.write_constants(schema) {
            return literals;
        }

        // The types that a value must have all of.
        let mut intersection = Vec::new();
        let has_properties = schema["properties"].as_object().is_some_and(|properties| !properties.is_empty());
        if has_properties {
            intersection.push(self.write_without_branches(schema));
        }
        for keyword in ["anyOf", "oneOf"] {
            if let Some(branches) = schema[keyword].as_array() {
                intersection.push(self.write_alternatives(branches));
            }
        }
        if let Some(branches) = schema["allOf"].as_array() {
            for branch in branches.iter().take(MAX_ALL_OF_BRANCHES) {
                intersection.push(self.write_union(branch));
            }
        }
        intersection.retain(|members| !is_unknown(members));

        match intersection.as_slice() {
            [] if has_properties => Vec::new(),
            [] => self.write_without_branches(schema),
            [only] => only.clone(),
            several => {
                let operands: Vec<_> = several.iter().map(|members| as_operand(members)).collect();
                vec![operands.join(" & ")]
            }
        }
    }

    /// The literals of a `const` or an `enum`. `None` if `schema` has neither, or they are too many or too long.
    fn write_constants(&mut self, schema: &Value) -> Option<Union> {
        let constants = match schema.get("const") {
            Some(constant) => std::slice::from_ref(constant),
            None => schema["enum"].as_array()?.as_slice(),
        };
        if constants.len() > MAX_CONSTANTS || !self.reserve(constants.len()) {
            return None;
        }
        let mut literals = Vec::new();
        for constant in constants {
            let literal = constant.to_string();
            if literal.len() > MAX_LITERAL {
                return None;
            }
            literals.push(literal);
        }
        Some(literals)
    }

    /// The union of the branches of an `anyOf` or a `oneOf`.
    fn write_alternatives(&mut self, branches: &'a [Value]) -> Union {
        let mut members = Vec::new();
        // One branch more than there can be room for is enough to make the whole union `unknown`.
        for branch in branches.iter().take(MAX_PARTS + 1) {
            members.extend(self.write_union(branch));
        }
        without_repeats(members)
    }

    /// The type of `schema`, leaving its `anyOf`, `oneOf` and `allOf` aside.
    fn write_without_branches(&mut self, schema: &'a Value) -> Union {
        let looks_like_object = schema.get("properties").is_some() || schema.get("additionalProperties").is_some();
        let looks_like_array = schema.get("items").is_some() || schema.get("prefixItems").is_some();
        self.depth += 1;
        let members = match &schema["type"] {
            Value::Array(names) => names.iter().take(TYPE_NAMES).map(|name| self.write_named(name, schema)).collect(),
            Value::Null if looks_like_object => vec![self.write_object(schema)],
            Value::Null if looks_like_array => vec![self.write_array(schema)],
            name => vec![self.write_named(name, schema)],
        };
        self.depth -= 1;
        members
    }

    /// The type of the values of `schema` whose JSON Schema type is `type_name`.
    fn write_named(&mut self, type_name: &Value, schema: &'a Value) -> String {
        match type_name.as_str() {
            Some("integer") => "number".into(),
            Some(name @ ("string" | "number" | "boolean" | "null")) => name.into(),
            Some("object") => self.write_object(schema),
            Some("array") => self.write_array(schema),
            _ => "unknown".into(),
        }
    }

    fn write_array(&mut self, schema: &'a Value) -> String {
        // Older drafts write a tuple as an array under `items`.
        let tuple_items = schema["prefixItems"].as_array().or(schema["items"].as_array());
        if let Some(items) = tuple_items
            && self.reserve(items.len())
        {
            let types: Vec<_> = items.iter().map(|item| self.write_type(item)).collect();
            return format!("[{}]", types.join(", "));
        }
        let item_type = self.write_union(&schema["items"]);
        format!("{}[]", as_operand(&item_type))
    }

    fn write_object(&mut self, schema: &'a Value) -> String {
        let properties = schema["properties"].as_object();
        let additional = &schema["additionalProperties"];
        let takes_any_key = match additional {
            Value::Null => properties.is_none(),
            Value::Bool(false) => false,
            _ => true,
        };
        if takes_any_key && properties.is_none_or(JsonObject::is_empty) {
            return format!("Record<string, {}>", self.write_type(additional));
        }

        let mut members = Vec::new();
        for (name, property) in properties.into_iter().flatten() {
            if name.len() > MAX_LITERAL || !self.reserve(1) {
                members.push("[more: string]: unknown".into());
                break;
            }
            let optional_mark = if is_required(schema, name) { "" } else { "?" };
            members.push(format!("{}{optional_mark}: {}", property_key(name), self.write_type(property)));
        }
        format!("{{{}}}", members.join("; "))
    }
}

fn is_required(schema: &Value, property: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|name| name.as_str() == Some(property)))
}

/// A property's name, in quotes unless it is an identifier.
fn property_key(name: &str) -> String {
    let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$');
    if is_identifier { name.into() } else { Value::from(name).to_string() }
}

/// Whether a union says nothing about its values.
fn is_unknown(members: &[String]) -> bool {
    members.is_empty() || members.iter().any(|member| member == "unknown")
}

fn without_repeats(mut members: Union) -> Union {
    let mut seen = HashSet::new();
    members.retain(|member| seen.insert(member.clone()));
    members
}

/// A union as it can stand before `[]` or beside `&`.
fn as_operand(members: &[String]) -> String {
    match members {
        [only] if !only.contains(" & ") => only.clone(),
        _ => format!("({})", members.join(" | ")),
    }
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

        let mut endless = json!({"type": "string"});
        for _ in 0..MAX_ANCESTORS {
            endless = json!({"anyOf": [endless]});
        }
        assert_eq!(result_type(endless), "unknown");
    }

    #[test]
    fn a_schema_that_multiplies_gives_a_small_type() {
        let mut defs = json!({});
        for level in 0..20 {
            let mut properties = json!({});
            for key in 0..100 {
                properties[format!("k{key}")] = json!({"$ref": format!("#/$defs/{}", level + 1)});
            }
            defs[level.to_string()] = json!({"properties": properties});
        }
        let schema = json!({"$ref": "#/$defs/0", "$defs": defs});
        assert!(result_type(schema).len() < 8000);
    }
}
