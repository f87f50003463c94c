//! OpenAPI's schemas as JSON Schema 2020-12 that stands alone.
//!
//! References are kept as references, into the tool's own `$defs`. Nothing is inlined, so a schema
//! that refers to itself costs no more than any other.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use toolcrib_sdk::log;

use crate::document::{Document, Node};

/// The most bytes of `$defs` in one tool. Where everything refers to everything, those furthest
/// from the operation are left unchecked.
const MAX_DEFS: usize = 128 << 10;
/// What stands for a schema past that bound.
static CUT: LazyLock<Box<RawValue>> = LazyLock::new(|| {
    to_raw_value(&json!({"description": "Not shown or checked: the schema is too large."})).unwrap_or_default()
});
/// How far through `allOf` and references a property is looked for.
const MAX_BASES: usize = 4;

/// Keywords that would mislead a validator, or that only take room.
const DROPPED: [&str; 8] = ["$id", "$schema", "$anchor", "discriminator", "xml", "externalDocs", "example", "nullable"];
const HOLD_ONE: [&str; 11] = [
    "items",
    "additionalProperties",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "propertyNames",
    "unevaluatedProperties",
    "unevaluatedItems",
    "additionalItems",
];

/// Names one of the schemas that are referred to.
pub type Id = usize;

pub struct Schemas<'a> {
    document: &'a Document<'a>,
    /// By reference; an index is an [`Id`]. Each is converted once, for all tools.
    named: IndexMap<String, Named>,
    /// How many have each short name.
    names: HashMap<String, usize>,
}

struct Named {
    name: String,
    converted: Option<(Box<RawValue>, Vec<Id>)>,
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Document<'a>) -> Self {
        Self { document, named: IndexMap::new(), names: HashMap::new() }
    }

    /// The schema at `node`. What it refers to is added to `needs`.
    pub fn convert(&mut self, node: Option<&Node<'_>>, needs: &mut Vec<Id>) -> Value {
        let mut schema = node.and_then(Node::parse).filter(Value::is_object).unwrap_or_else(|| json!({}));
        self.rewrite(&mut schema, needs);
        schema
    }

    /// The `$defs` for `needs`, and for all that those need in turn.
    pub fn definitions(&mut self, needs: Vec<Id>) -> IndexMap<&str, &RawValue> {
        let (mut reached, mut size, mut kept) = (IndexSet::<_>::from_iter(needs), 0, 0);
        while let Some(&id) = reached.get_index(kept).filter(|_| size < MAX_DEFS) {
            let (schema, needs) = self.converted(id);
            (size, kept) = (size + schema.get().len(), kept + 1);
            reached.extend(needs);
        }
        let definition = |(at, id): (usize, Id)| {
            let Named { name, converted } = &self.named[id];
            match converted {
                Some((schema, _)) if at < kept => (name.as_str(), &**schema),
                _ => (name.as_str(), &**CUT),
            }
        };
        reached.into_iter().enumerate().map(definition).collect()
    }

    fn converted(&mut self, id: Id) -> &(Box<RawValue>, Vec<Id>) {
        let converted = self.named[id].converted.take().unwrap_or_else(|| {
            let reference = self.named.get_index(id).map(|(reference, _)| reference.clone()).unwrap_or_default();
            let node = self.document.lookup(&reference);
            if node.is_none() {
                log::warn(format_args!(
                    "the schema `{reference}` is not in the document, so any value is accepted for it"
                ));
            }
            let mut needs = Vec::new();
            (to_raw_value(&self.convert(node, &mut needs)).unwrap_or_default(), needs)
        });
        self.named[id].converted.insert(converted)
    }

    fn refer(&mut self, reference: &str, needs: &mut Vec<Id>) -> String {
        let id = self.named.get_index_of(reference).unwrap_or_else(|| {
            let last = reference.rsplit('/').next().unwrap_or_default();
            let short = last.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c), "_");
            let name = match *self.names.entry(short.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => short,
                count => format!("{short}.{count}"),
            };
            self.named.insert_full(reference.into(), Named { name, converted: None }).0
        });
        needs.push(id);
        format!("#/$defs/{}", self.named[id].name)
    }

    fn rewrite(&mut self, schema: &mut Value, needs: &mut Vec<Id>) {
        self.forgive_read_only(schema);
        let Value::Object(keywords) = schema else { return };
        let is_nullable = keywords.get("nullable") == Some(&Value::Bool(true));
        Self::modernise(keywords);
        for (keyword, value) in keywords.iter_mut() {
            match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => *reference = self.refer(reference, needs),
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(all)) => {
                    all.iter_mut().for_each(|it| self.rewrite(it, needs))
                }
                ("properties" | "patternProperties" | "dependentSchemas", Value::Object(all)) => {
                    all.values_mut().for_each(|it| self.rewrite(it, needs));
                }
                (keyword, one) if HOLD_ONE.contains(&keyword) => self.rewrite(one, needs),
                _ => {}
            }
        }
        if is_nullable {
            allow_null(schema);
        }
    }

    fn modernise(keywords: &mut Map<String, Value>) {
        if let Some(example) = keywords.get("example").filter(|it| !it.is_object() && !it.is_array()).cloned() {
            keywords.entry("examples").or_insert_with(|| json!([example]));
        }
        for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if keywords.get(exclusive) == Some(&Value::Bool(true))
                && let Some(bound) = keywords.shift_remove(inclusive)
            {
                keywords.insert(exclusive.into(), bound);
            }
        }
        // A `$defs` here would be out of reach, as every reference starts at the document's root.
        keywords.retain(|keyword, value| match keyword.as_str() {
            "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "required" | "examples" => value.is_array(),
            keyword => !DROPPED.contains(&keyword) && !keyword.starts_with("x-") && keyword != "$defs",
        });
        // Documents use `oneOf` for alternatives that overlap, and count on a discriminator to tell
        // them apart. Taken at its word, it would refuse requests that the API accepts.
        if !keywords.contains_key("anyOf")
            && let Some(alternatives) = keywords.shift_remove("oneOf")
        {
            keywords.insert("anyOf".into(), alternatives);
        }
        // YAML that leaves the quotes off `2.10` makes it a number, which no string could equal.
        let is_mistyped = |option: &Value| !option.is_string() && !option.is_null();
        if keywords.get("type").is_some_and(|it| it == "string")
            && keywords.get("enum").and_then(Value::as_array).is_some_and(|it| it.iter().any(is_mistyped))
        {
            keywords.shift_remove("enum");
        }
    }

    /// What is read-only is required only in responses, whichever part of an `allOf` says which.
    fn forgive_read_only(&self, schema: &mut Value) {
        let parts = [&*schema].into_iter().chain(schema["allOf"].as_array().into_iter().flatten());
        let required = parts.filter_map(|part| part["required"].as_array()).flatten();
        let is_forgiven = |name: &&Value| name.as_str().is_some_and(|name| self.has_read_only(schema, name, MAX_BASES));
        let forgiven: Vec<_> = required.filter(is_forgiven).cloned().collect();
        let forgive = |part: &mut Value| {
            if let Some(Value::Array(required)) = part.get_mut("required") {
                required.retain(|name| !forgiven.contains(name));
            }
        };
        forgive(schema);
        schema.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten().for_each(forgive);
    }

    fn has_read_only(&self, schema: &Value, name: &str, depth: usize) -> bool {
        let referent = |schema: &Value| self.document.resolve(self.document.lookup(schema["$ref"].as_str()?)?).ok();
        if let Some(property) = schema["properties"].get(name) {
            return property["readOnly"]
                .as_bool()
                .or_else(|| referent(property)?.field("readOnly"))
                .unwrap_or_default();
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let base = referent(schema).and_then(Node::parse::<Value>);
        base.iter()
            .chain(schema["allOf"].as_array().into_iter().flatten())
            .any(|part| self.has_read_only(part, name, depth))
    }
}

fn allow_null(schema: &mut Value) {
    if ["$ref", "allOf", "anyOf", "oneOf", "not", "const"].iter().any(|&keyword| schema.get(keyword).is_some()) {
        let description = schema.as_object_mut().and_then(|it| it.shift_remove("description"));
        *schema = json!({"anyOf": [schema.take(), {"type": "null"}]});
        description.into_iter().for_each(|description| schema["description"] = description);
        return;
    }
    if let Some(one @ Value::String(_)) = schema.get_mut("type") {
        *one = json!([one.take()]);
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(options)) = schema.get_mut(keyword)
            && !options.contains(&null)
        {
            options.push(null);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The schema `S` of a document that has these schemas, with its `$defs`.
    fn convert(schemas: Value) -> Value {
        let text = json!({"openapi": "3.0.3", "components": {"schemas": schemas}}).to_string();
        let document = Document::new(&text).unwrap();
        let (mut schemas, mut needs) = (Schemas::new(&document), Vec::new());
        let mut schema = schemas.convert(document.lookup("#/components/schemas/S"), &mut needs);
        schema["$defs"] = json!(schemas.definitions(needs));
        schema
    }

    fn to(name: impl std::fmt::Display) -> Value {
        json!({"$ref": format!("#/components/schemas/{name}")})
    }

    #[test]
    fn the_dialect_of_3_0_becomes_json_schema() {
        let old = json!({
            "S": {"required": ["id", "nullable"], "x-own": 1, "properties": {
                "id": to("Id"),
                "nullable": {"type": "string", "enum": ["a"], "nullable": true, "example": "a"},
                "n": {"minimum": 1, "exclusiveMinimum": true, "exclusiveMaximum": false, "required": true},
                "either": {"oneOf": [to("S")], "nullable": true, "description": "d"},
            }},
            "Id": {"readOnly": true},
        });
        let new = convert(old);
        assert_eq!((&new["required"], new.get("x-own")), (&json!(["nullable"]), None));
        let expected = json!({
            "id": {"$ref": "#/$defs/Id"},
            "nullable": {"type": ["string", "null"], "enum": ["a", null], "examples": ["a"]},
            "n": {"exclusiveMinimum": 1},
            "either": {"anyOf": [{"anyOf": [{"$ref": "#/$defs/S"}]}, {"type": "null"}], "description": "d"},
        });
        assert_eq!((&new["properties"], &new["$defs"]["S"]["properties"]), (&expected, &expected));
    }

    #[test]
    fn nothing_is_demanded_that_no_request_could_give() {
        let base = json!({"properties": {"id": {"readOnly": true}}});
        let own = json!({"required": ["id", "v"], "properties": {"v": {"type": "string", "enum": [2.1]}}});
        let schema = convert(json!({"S": {"allOf": [to("Base"), own]}, "Base": base}));
        assert_eq!(schema["allOf"][1], json!({"required": ["v"], "properties": {"v": {"type": "string"}}}));
    }

    #[test]
    fn a_web_of_references_is_cut_at_a_bound_and_every_one_still_resolves() {
        let link = |n: usize| json!({"description": "x".repeat(1000), "items": to(n + 1), "not": to("Missing")});
        let mut schemas: Value = (0..1000).map(|n| (n.to_string(), link(n))).collect();
        schemas["S"] = to(0);
        let schema = convert(schemas);
        assert!(schema.to_string().len() < 2 * MAX_DEFS);
        for reference in schema.to_string().split(r##""$ref":"#"##).skip(1) {
            assert!(schema.pointer(reference.split('"').next().unwrap()).is_some());
        }
    }
}
