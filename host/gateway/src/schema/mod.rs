//! JSON Schema validation of arguments and results.

mod explain;

use std::sync::OnceLock;

use jsonschema::{Draft, PatternOptions, ValidationOptions, Validator};
use serde_json::{Value, json};
use toolcrib_core::number::{self, MAX_DIGITS};
use toolcrib_core::schema::compile_with;
use toolcrib_core::text::clip;
use toolcrib_core::{ErrorCode, Result, Tool, ToolError, ToolId};

use self::explain::Explainer;

/// The most steps that a `pattern` with look-around or back-references may take.
const MAX_BACKTRACKS: usize = 100_000;
/// How many wrong keywords are left out of a schema before all of it is.
const MAX_FLAWS: usize = 16;

/// A tool's compiled schemas.
pub(crate) struct Schemas {
    input: Option<Schema>,
    output: Option<Schema>,
}

struct Schema {
    validator: Validator,
    /// Where the schema is, for the explainer to be compiled from once a value has failed.
    source: (Tool, &'static str),
    explainer: OnceLock<Option<Explainer>>,
}

impl Schemas {
    /// What does not compile checks nothing, and a warning says so: its author's mistake
    /// should not cost the caller the tool.
    pub fn compile(id: &ToolId, tool: &Tool) -> Self {
        let mut definition = tool.definition();
        let [input, output] = ["inputSchema", "outputSchema"].map(|key| {
            let schema = definition.swap_remove(key).filter(|schema| !schema.is_null())?;
            let (validator, flaws) = compile(schema, jsonschema::options());
            if let Some(first) = flaws.first() {
                let extent = if validator.is_some() { "checked only in part" } else { "not checked" };
                tracing::warn!("the {key} of `{id}` is {extent}: {first}");
            }
            Some(Schema { validator: validator?, source: (tool.clone(), key), explainer: OnceLock::new() })
        });
        Self { input, output }
    }

    pub fn check_input(&self, args: &Value) -> Result<()> {
        let intro = "the arguments do not fit the tool's input schema, which describe_tool shows";
        self.input.iter().try_for_each(|schema| schema.check(args, ErrorCode::ValidationInput, "args", intro))
    }

    pub fn check_skill_input(&self, input: &Value) -> Result<()> {
        let intro = "the input does not fit the skill's input schema, which describe_skill shows";
        self.input.iter().try_for_each(|schema| schema.check(input, ErrorCode::ValidationInput, "input", intro))
    }

    pub fn check_output(&self, result: &Value) -> Result<()> {
        let intro = "the tool ran, but its result does not fit its own output schema";
        self.output.iter().try_for_each(|schema| schema.check(result, ErrorCode::ValidationOutput, "result", intro))
    }
}

impl Schema {
    fn check(&self, value: &Value, code: ErrorCode, root: &str, intro: &str) -> Result<()> {
        if let Some(path) = number::find(value, number::is_too_long_to_check) {
            let path = clip(&path, 200);
            let why = format!("a number may have at most {MAX_DIGITS} digits, and an exponent of at most that");
            return Err(ToolError::new(code, format!("{root}{path}: {why}; pass a longer one as a string")));
        }
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let (tool, key) = &self.source;
        let explainer = self.explainer.get_or_init(|| Explainer::new(tool.definition().swap_remove(*key)?));
        let Some(faults) = explainer.as_ref().and_then(|explainer| explainer.faults(value)) else {
            return Err(ToolError::new(code, format!("{intro}. There are too many alternatives to say where.")));
        };
        let lines: Vec<_> = faults.iter().map(|(path, message)| format!("{root}{path}: {message}")).collect();
        let details: Value = faults.iter().map(|(path, message)| json!({"path": path, "message": message})).collect();
        Err(ToolError::new(code, format!("{intro}. {}", lines.join("; "))).with_detail("errors", details))
    }
}

/// Compiles by the draft that the schema names, or else the newest one in which it is valid. Failing
/// that, it leaves out the keywords that are wrong, and says where each was and why.
fn compile(mut schema: Value, options: ValidationOptions<'_>) -> (Option<Validator>, Vec<String>) {
    if let Some(place) = number::find(&schema, number::is_too_long_to_check) {
        return (None, vec![format!("at `{place}`, a number has over {MAX_DIGITS} digits")]);
    }
    let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS);
    let options = options.offline().should_validate_formats(false).with_pattern_options(patterns);
    let mut flaws = Vec::new();
    loop {
        let first = match compile_with(&options, &schema) {
            Ok(validator) => return (Some(validator), flaws),
            Err(flaw) => flaw,
        };
        let mut unnamed = schema.clone();
        unnamed.as_object_mut().map(|schema| schema.shift_remove("$schema"));
        let mut drafts = [Draft::Draft202012, Draft::Draft7, Draft::Draft4].into_iter();
        if let Some(validator) =
            drafts.find_map(|draft| compile_with(&options.clone().with_draft(draft), &unnamed).ok())
        {
            return (Some(validator), flaws);
        }
        let place = first.instance_path().as_str();
        flaws.push(format!("at `{place}`, {}", explain::describe(&first)));
        if flaws.len() > MAX_FLAWS || remove(&mut schema, place).is_none() {
            return (None, flaws);
        }
    }
}

/// Removes the field at `pointer`, or the one that holds the item there.
fn remove(schema: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    match schema.pointer_mut(parent)? {
        Value::Object(fields) => fields.shift_remove(&key.replace("~1", "/").replace("~0", "~")),
        _ => remove(schema, parent),
    }
}

/// What the `$ref` of `schema` names, if that is a part of `root`.
pub(crate) fn referent<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(schema: Value, args: Value) -> Result<()> {
        let tool = Tool::new(json!({"name": "t", "inputSchema": schema})).unwrap();
        Schemas::compile(&"a:t".parse().unwrap(), &tool).check_input(&args)
    }

    #[test]
    fn each_draft_is_read_by_its_own_rules() {
        let named = |draft: &str, mut schema: Value| {
            schema["$schema"] = draft.into();
            schema
        };
        let old_tuple = json!({"items": [{"type": "string"}]});
        for (schema, good, bad) in [
            (json!({"prefixItems": [{"type": "string"}]}), json!(["a", 1]), json!([1])),
            (named("http://json-schema.org/draft-07/schema#", old_tuple.clone()), json!(["a", 1]), json!([1])),
            (named("https://json-schema.org/draft/2019-09/schema", old_tuple.clone()), json!(["a", 1]), json!([1])),
            (old_tuple, json!(["a", 1]), json!([1])),
            (
                named("http://json-schema.org/draft-04/schema#", json!({"minimum": 1, "exclusiveMinimum": true})),
                json!(2),
                json!(1),
            ),
            (named("https://example.com/own-dialect", json!({"type": "string"})), json!("a"), json!(1)),
        ] {
            assert_eq!(verdict(schema.clone(), good), Ok(()), "{schema}");
            assert!(verdict(schema.clone(), bad).is_err(), "{schema}");
        }
    }

    #[test]
    fn a_schema_that_cannot_be_compiled_checks_nothing() {
        for schema in [json!({"type": "int"}), json!({"$ref": "http://127.0.0.1:1/schema"}), json!(7)] {
            assert_eq!(verdict(schema, json!({})), Ok(()));
        }
    }

    #[test]
    fn a_wrong_keyword_leaves_the_others_in_force() {
        let schema =
            json!({"required": ["a"], "properties": {"b/c": {"type": "int", "required": true, "pattern": "("}}});
        assert_eq!(verdict(schema.clone(), json!({"a": 1, "b/c": "x"})), Ok(()));
        assert!(verdict(schema, json!({})).unwrap_err().message.contains(r#""a" is a required property"#));
    }

    #[test]
    fn validation_ends_on_schemas_that_loop_or_double() {
        assert_eq!(verdict(json!({"$ref": "#"}), json!({})), Ok(()));

        for (keyword, value) in [("anyOf", json!({})), ("oneOf", json!(vec![0; 20_000])), ("allOf", json!({}))] {
            let mut defs = json!({"d40": {"type": "string"}});
            for level in 0..40 {
                let next = json!({"$ref": format!("#/$defs/d{}", level + 1)});
                defs[format!("d{level}")] = json!({keyword: [next, next]});
            }
            assert!(verdict(json!({"$defs": defs, "$ref": "#/$defs/d0"}), value).is_err(), "{keyword}");
        }

        let branch = |name| json!({"properties": {"a": {"$ref": "#"}}, "required": [name]});
        let deep = (0..60).fold(json!({}), |inner, _| json!({"a": inner}));
        assert!(verdict(json!({"anyOf": [branch("x"), branch("y")]}), deep).is_err());
    }

    #[test]
    fn one_fault_in_a_long_list_is_found() {
        let mut rows = vec![json!({"n": 1}); 100_000];
        rows.push(json!({"n": "one"}));
        let error = verdict(json!({"items": {"properties": {"n": {"type": "integer"}}}}), rows.into()).unwrap_err();
        assert!(error.message.contains("args/100000/n: "), "{error}");
    }

    #[test]
    fn an_error_gives_the_path_and_what_was_expected_but_not_a_huge_value() {
        let schema = json!({"properties": {"rows": {"items": {"anyOf": [{"type": "integer"}, {"enum": ["a", "b"]}]}}}});
        let message = verdict(schema, json!({"rows": [1, "x".repeat(1 << 20)]})).unwrap_err().message;
        assert!(message.contains("args/rows/1: ") && message.contains("integer") && message.contains(r#"["a","b"]"#));
        assert!(message.len() < 500, "{message}");
    }
}
