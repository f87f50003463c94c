//! OpenAPI's schemas as JSON Schema 2020-12 that stands alone.
//!
//! References are kept as references, into the tool's own `$defs`. Nothing is inlined, so a schema
//! that refers to itself costs no more than any other.

mod dialect;
mod read_only;

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use toolcrib_sdk::log;

use crate::document::{Document, Node};

/// The most bytes of `$defs` in one tool. Where everything refers to everything, those furthest
/// from the operation are left unchecked.
const MAX_DEFS_BYTES: usize = 128 << 10;
/// What stands for a schema that does not fit within [`MAX_DEFS_BYTES`].
static PLACEHOLDER: LazyLock<Box<RawValue>> = LazyLock::new(|| {
    to_raw_value(&json!({"description": "Not shown or checked: the schema is too large."})).unwrap_or_default()
});

/// The keywords whose value is one schema.
const SUBSCHEMA_KEYWORDS: [&str; 11] = [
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

/// Identifies a schema that is referred to, by its index in [`Schemas`].
pub type SchemaId = usize;

/// Converts a document's schemas. Each one that is referred to is converted once, for all tools.
pub struct Schemas<'a> {
    document: &'a Document<'a>,
    /// The schemas that have been referred to, under their references.
    referenced: IndexMap<String, ReferencedSchema>,
    /// How many references end in each short name.
    name_counts: HashMap<String, usize>,
}

struct ReferencedSchema {
    /// The schema's key in `$defs`.
    name: String,
    /// Filled in when a tool first needs the schema.
    converted: Option<ConvertedSchema>,
}

struct ConvertedSchema {
    json: Box<RawValue>,
    /// The schemas that this one refers to.
    references: Vec<SchemaId>,
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Document<'a>) -> Self {
        Self { document, referenced: IndexMap::new(), name_counts: HashMap::new() }
    }

    /// Converts the schema at `node`, and adds those that it refers to to `references`. A schema that is missing or is
    /// no object becomes one that accepts any value.
    pub fn convert(&mut self, node: Option<&Node<'_>>, references: &mut Vec<SchemaId>) -> Value {
        let mut schema = match node.and_then(Node::parse::<Value>) {
            Some(schema) if schema.is_object() => schema,
            _ => json!({}),
        };
        self.rewrite(&mut schema, references);
        schema
    }

    /// Builds the `$defs` for `references`, and for all that those refer to in turn.
    pub fn definitions(&mut self, references: Vec<SchemaId>) -> IndexMap<&str, &RawValue> {
        // The search is breadth first, so the schemas that are nearest to the operation are those that fit.
        let mut reached: IndexSet<SchemaId> = references.into_iter().collect();
        let mut included_count = 0;
        let mut included_bytes = 0;
        while included_count < reached.len() && included_bytes < MAX_DEFS_BYTES {
            let converted = self.convert_once(reached[included_count]);
            included_count += 1;
            included_bytes += converted.json.get().len();
            reached.extend(converted.references.iter().copied());
        }

        let mut definitions = IndexMap::new();
        for (position, id) in reached.into_iter().enumerate() {
            let schema = &self.referenced[id];
            let json: &RawValue = match &schema.converted {
                Some(converted) if position < included_count => &converted.json,
                _ => &PLACEHOLDER,
            };
            definitions.insert(schema.name.as_str(), json);
        }
        definitions
    }

    fn convert_once(&mut self, id: SchemaId) -> &ConvertedSchema {
        let converted = match self.referenced[id].converted.take() {
            Some(converted) => converted,
            None => self.convert_referenced(id),
        };
        self.referenced[id].converted.insert(converted)
    }

    fn convert_referenced(&mut self, id: SchemaId) -> ConvertedSchema {
        let reference = self.referenced.get_index(id).map(|(reference, _)| reference.clone()).unwrap_or_default();
        let node = self.document.lookup(&reference);
        if node.is_none() {
            log::warn(format_args!("the schema `{reference}` is not in the document, so any value is accepted for it"));
        }
        let mut references = Vec::new();
        let schema = self.convert(node, &mut references);
        ConvertedSchema { json: to_raw_value(&schema).unwrap_or_default(), references }
    }

    /// Gives the ID of the schema that `reference` points to. A schema that is new gets a name that no other has.
    fn register(&mut self, reference: &str) -> SchemaId {
        if let Some(id) = self.referenced.get_index_of(reference) {
            return id;
        }
        let last_token = reference.rsplit('/').next().unwrap_or_default();
        let is_unsafe = |character: char| !character.is_ascii_alphanumeric() && !"_-".contains(character);
        let short_name = last_token.replace(is_unsafe, "_");
        let count = self.name_counts.entry(short_name.clone()).or_default();
        *count += 1;
        let name = if *count == 1 { short_name } else { format!("{short_name}.{count}") };
        let (id, _) = self.referenced.insert_full(reference.into(), ReferencedSchema { name, converted: None });
        id
    }

    /// Rewrites `schema` and its subschemas, and points their references into `$defs`.
    fn rewrite(&mut self, schema: &mut Value, references: &mut Vec<SchemaId>) {
        read_only::make_optional(schema, self.document);
        let Value::Object(keywords) = schema else { return };
        let is_nullable = keywords.get("nullable") == Some(&Value::Bool(true));
        dialect::convert_keywords(keywords);
        for (keyword, value) in keywords.iter_mut() {
            match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => {
                    let id = self.register(reference);
                    references.push(id);
                    *reference = format!("#/$defs/{}", self.referenced[id].name);
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(subschemas)) => {
                    for subschema in subschemas {
                        self.rewrite(subschema, references);
                    }
                }
                ("properties" | "patternProperties" | "dependentSchemas", Value::Object(subschemas)) => {
                    for subschema in subschemas.values_mut() {
                        self.rewrite(subschema, references);
                    }
                }
                (keyword, subschema) if SUBSCHEMA_KEYWORDS.contains(&keyword) => self.rewrite(subschema, references),
                _ => {}
            }
        }
        if is_nullable {
            dialect::allow_null(schema);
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
        let mut schemas = Schemas::new(&document);
        let mut references = Vec::new();
        let mut schema = schemas.convert(document.lookup("#/components/schemas/S"), &mut references);
        schema["$defs"] = json!(schemas.definitions(references));
        schema
    }

    fn reference_to(name: impl std::fmt::Display) -> Value {
        json!({"$ref": format!("#/components/schemas/{name}")})
    }

    #[test]
    fn the_dialect_of_3_0_becomes_json_schema() {
        let old = json!({
            "S": {"required": ["id", "nullable"], "x-own": 1, "properties": {
                "id": reference_to("Id"),
                "nullable": {"type": "string", "enum": ["a"], "nullable": true, "example": "a"},
                "n": {"minimum": 1, "exclusiveMinimum": true, "exclusiveMaximum": false, "required": true},
                "either": {"oneOf": [reference_to("S")], "nullable": true, "description": "d"},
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
        let extension = json!({"required": ["id", "v"], "properties": {"v": {"type": "string", "enum": [2.1]}}});
        let schema = convert(json!({"S": {"allOf": [reference_to("Base"), extension]}, "Base": base}));
        assert_eq!(schema["allOf"][1], json!({"required": ["v"], "properties": {"v": {"type": "string"}}}));
    }

    #[test]
    fn a_web_of_references_is_cut_at_a_bound_and_every_one_still_resolves() {
        let link = |n: usize| json!({"description": "x".repeat(1000), "items": reference_to(n + 1), "not": reference_to("Missing")});
        let mut schemas: Value = (0..1000).map(|n| (n.to_string(), link(n))).collect();
        schemas["S"] = reference_to(0);
        let schema = convert(schemas);
        assert!(schema.to_string().len() < 2 * MAX_DEFS_BYTES);
        for reference in schema.to_string().split(r##""$ref":"#"##).skip(1) {
            assert!(schema.pointer(reference.split('"').next().unwrap()).is_some());
        }
    }
}
