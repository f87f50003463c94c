//! JSON Schema validation of arguments and results.

mod compile;
mod explain;
mod instrument;
mod message;

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::{Value, json};
use toolcrib_core::number::{self, MAX_DIGITS};
use toolcrib_core::text::clip;
use toolcrib_core::{ErrorCode, JsonObject, Result, Tool, ToolError, ToolId};

use self::compile::{Compiled, compile_leniently};
use self::explain::{Explainer, Fault, MAX_PATH};

/// How an error speaks of the value that was checked.
struct Wording {
    code: ErrorCode,
    /// What the paths into the value start with.
    value_name: &'static str,
    /// The error's first sentence.
    summary: &'static str,
}

const TOOL_ARGUMENTS: Wording = Wording {
    code: ErrorCode::ValidationInput,
    value_name: "args",
    summary: "the arguments do not fit the tool's input schema, which describe_tool shows",
};
const SKILL_INPUT: Wording = Wording {
    code: ErrorCode::ValidationInput,
    value_name: "input",
    summary: "the input does not fit the skill's input schema, which describe_skill shows",
};
const TOOL_RESULT: Wording = Wording {
    code: ErrorCode::ValidationOutput,
    value_name: "result",
    summary: "the tool ran, but its result does not fit its own output schema",
};

/// A tool's compiled schemas. Each is `None` if the tool has none that compiles.
pub(crate) struct Schemas {
    input: Option<Schema>,
    output: Option<Schema>,
}

impl Schemas {
    /// What does not compile checks nothing, and a warning says so: its author's mistake
    /// should not cost the caller the tool.
    pub fn compile(id: &ToolId, tool: &Tool) -> Self {
        let mut definition = tool.definition();
        let input = Schema::compile(id, tool, &mut definition, "inputSchema");
        let output = Schema::compile(id, tool, &mut definition, "outputSchema");
        Self { input, output }
    }

    pub fn check_input(&self, args: &Value) -> Result<()> {
        match &self.input {
            Some(schema) => schema.check(args, TOOL_ARGUMENTS),
            None => Ok(()),
        }
    }

    pub fn check_skill_input(&self, input: &Value) -> Result<()> {
        match &self.input {
            Some(schema) => schema.check(input, SKILL_INPUT),
            None => Ok(()),
        }
    }

    pub fn check_output(&self, result: &Value) -> Result<()> {
        match &self.output {
            Some(schema) => schema.check(result, TOOL_RESULT),
            None => Ok(()),
        }
    }
}

struct Schema {
    validator: Validator,
    /// The tool whose definition has the schema, for the explainer to be compiled from.
    tool: Tool,
    /// The schema's key in the tool's definition.
    key: &'static str,
    /// Compiled only once a value has failed.
    explainer: OnceLock<Option<Explainer>>,
}

impl Schema {
    /// Takes the schema under `key` out of `definition`, which is that of `tool`, and compiles it.
    fn compile(id: &ToolId, tool: &Tool, definition: &mut JsonObject, key: &'static str) -> Option<Self> {
        let schema = definition.swap_remove(key)?;
        if schema.is_null() {
            return None;
        }
        let Compiled { validator, flaws } = compile_leniently(schema, jsonschema::options());
        if let Some(first_flaw) = flaws.first() {
            let extent = if validator.is_some() { "checked only in part" } else { "not checked" };
            tracing::warn!("the {key} of `{id}` is {extent}: {first_flaw}");
        }
        Some(Self { validator: validator?, tool: tool.clone(), key, explainer: OnceLock::new() })
    }

    fn check(&self, value: &Value, wording: Wording) -> Result<()> {
        let Wording { code, value_name, summary } = wording;
        if let Some(path) = number::find(value, number::is_too_long_to_check) {
            let path = clip(&path, MAX_PATH);
            let rule = format!("a number may have at most {MAX_DIGITS} digits, and an exponent of at most that");
            return Err(ToolError::new(code, format!("{value_name}{path}: {rule}; pass a longer one as a string")));
        }
        if self.validator.is_valid(value) {
            return Ok(());
        }

        let Some(faults) = self.find_faults(value) else {
            return Err(ToolError::new(code, format!("{summary}. There are too many alternatives to say where.")));
        };
        let mut lines = Vec::new();
        let mut details = Vec::new();
        for Fault { path, message } in faults {
            lines.push(format!("{value_name}{path}: {message}"));
            details.push(json!({"path": path, "message": message}));
        }
        let error = ToolError::new(code, format!("{summary}. {}", lines.join("; ")));
        Err(error.with_detail("errors", Value::Array(details)))
    }

    /// The first few faults of `value`, or `None` if they cannot be found within the work budget.
    fn find_faults(&self, value: &Value) -> Option<Vec<Fault>> {
        let explainer = self.explainer.get_or_init(|| {
            let schema = self.tool.definition().swap_remove(self.key)?;
            Explainer::new(schema, self.validator.draft())
        });
        explainer.as_ref()?.faults(value)
    }
}

/// What the `$ref` of `schema` names, if that is a part of `root`.
pub(crate) fn resolve_local_ref<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    let pointer = schema["$ref"].as_str()?.strip_prefix('#')?;
    root.pointer(pointer)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(schema: Value, args: Value) -> Result<()> {
        let tool = Tool::new(json!({"name": "t", "inputSchema": schema})).unwrap();
        Schemas::compile(&"a:t".parse().unwrap(), &tool).check_input(&args)
    }

    fn with_draft(draft: &str, mut schema: Value) -> Value {
        schema["$schema"] = draft.into();
        schema
    }

    #[test]
    fn each_draft_is_read_by_its_own_rules() {
        let old_tuple = json!({"items": [{"type": "string"}]});
        for (schema, good, bad) in [
            (json!({"prefixItems": [{"type": "string"}]}), json!(["a", 1]), json!([1])),
            (with_draft("http://json-schema.org/draft-07/schema#", old_tuple.clone()), json!(["a", 1]), json!([1])),
            (
                with_draft("https://json-schema.org/draft/2019-09/schema", old_tuple.clone()),
                json!(["a", 1]),
                json!([1]),
            ),
            (old_tuple, json!(["a", 1]), json!([1])),
            (
                with_draft("http://json-schema.org/draft-04/schema#", json!({"minimum": 1, "exclusiveMinimum": true})),
                json!(2),
                json!(1),
            ),
            (with_draft("https://example.com/own-dialect", json!({"type": "string"})), json!("a"), json!(1)),
        ] {
            assert_eq!(check(schema.clone(), good), Ok(()), "{schema}");
            assert!(check(schema.clone(), bad).is_err(), "{schema}");
        }
    }

    #[test]
    fn a_schema_that_cannot_be_compiled_checks_nothing() {
        for schema in [json!({"type": "int"}), json!({"$ref": "http://127.0.0.1:1/schema"}), json!(7)] {
            assert_eq!(check(schema, json!({})), Ok(()));
        }
    }

    #[test]
    fn a_wrong_keyword_leaves_the_others_in_force() {
        let schema =
            json!({"required": ["a"], "properties": {"b/c": {"type": "int", "required": true, "pattern": "("}}});
        assert_eq!(check(schema.clone(), json!({"a": 1, "b/c": "x"})), Ok(()));
        assert!(check(schema, json!({})).unwrap_err().message.contains(r#""a" is a required property"#));
    }

    #[test]
    fn validation_ends_on_schemas_that_loop_or_double() {
        assert_eq!(check(json!({"$ref": "#"}), json!({})), Ok(()));

        for (keyword, value) in [("anyOf", json!({})), ("oneOf", json!(vec![0; 20_000])), ("allOf", json!({}))] {
            let mut defs = json!({"d40": {"type": "string"}});
            for level in 0..40 {
                let next = json!({"$ref": format!("#/$defs/d{}", level + 1)});
                defs[format!("d{level}")] = json!({keyword: [next, next]});
            }
            assert!(check(json!({"$defs": defs, "$ref": "#/$defs/d0"}), value).is_err(), "{keyword}");
        }

        let branch = |name| json!({"properties": {"a": {"$ref": "#"}}, "required": [name]});
        let mut deep = json!({});
        for _ in 0..60 {
            deep = json!({"a": deep});
        }
        assert!(check(json!({"anyOf": [branch("x"), branch("y")]}), deep).is_err());
    }

    #[test]
    fn a_fault_behind_a_reference_is_found_in_every_draft() {
        for draft in [
            "http://json-schema.org/draft-04/schema#",
            "http://json-schema.org/draft-06/schema#",
            "http://json-schema.org/draft-07/schema#",
            "https://json-schema.org/draft/2019-09/schema",
            "https://json-schema.org/draft/2020-12/schema",
        ] {
            let schema = json!({"properties": {"a": {"type": "string"}, "b": {"$ref": "#/properties/a"}}});
            let error = check(with_draft(draft, schema), json!({"b": 1})).unwrap_err();
            assert!(error.message.ends_with(r#"args/b: 1 is not of type "string""#), "{draft}: {error}");
        }
    }

    #[test]
    fn an_error_quotes_a_schema_as_its_author_wrote_it() {
        let error = check(json!({"not": {"required": ["a"]}}), json!({"a": 1})).unwrap_err();
        assert!(error.message.contains(r#"{"required":["a"]}"#), "{error}");
    }

    #[test]
    fn one_fault_in_a_long_list_is_found() {
        let mut rows = vec![json!({"n": 1}); 100_000];
        rows.push(json!({"n": "one"}));
        let error = check(json!({"items": {"properties": {"n": {"type": "integer"}}}}), rows.into()).unwrap_err();
        assert!(error.message.contains("args/100000/n: "), "{error}");
    }

    #[test]
    fn an_error_gives_the_path_and_what_was_expected_but_not_a_huge_value() {
        let schema = json!({"properties": {"rows": {"items": {"anyOf": [{"type": "integer"}, {"enum": ["a", "b"]}]}}}});
        let message = check(schema, json!({"rows": [1, "x".repeat(1 << 20)]})).unwrap_err().message;
        assert!(message.contains("args/rows/1: ") && message.contains("integer") && message.contains(r#"["a","b"]"#));
        assert!(message.len() < 500, "{message}");
    }
}
