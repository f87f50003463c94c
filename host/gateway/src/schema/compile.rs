//! Compiling as much of a schema as is valid.

use jsonschema::{Draft, PatternOptions, ValidationOptions, Validator};
use serde_json::Value;
use toolcrib_core::number::{self, MAX_DIGITS};
use toolcrib_core::schema::compile_with;

use super::message::describe;

/// The most steps that a `pattern` with look-around or back-references may take.
const MAX_BACKTRACKS: usize = 100_000;
/// How many wrong keywords are left out of a schema before all of it is.
const MAX_FLAWS: usize = 16;

/// What came of compiling a schema.
pub(super) struct Compiled {
    /// `None` if no part of the schema could be used.
    pub validator: Option<Validator>,
    /// Where each wrong keyword was, and what was wrong with it.
    pub flaws: Vec<String>,
}

/// Compiles by the draft that the schema names, or else the newest one in which it is valid. Failing
/// that, it leaves out the keywords that are wrong.
pub(super) fn compile_leniently(mut schema: Value, options: ValidationOptions<'_>) -> Compiled {
    if let Some(pointer) = number::find(&schema, number::is_too_long_to_check) {
        let flaw = format!("at `{pointer}`, a number has over {MAX_DIGITS} digits");
        return Compiled { validator: None, flaws: vec![flaw] };
    }
    let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS);
    let options = options.offline().should_validate_formats(false).with_pattern_options(patterns);
    let mut flaws = Vec::new();
    loop {
        let error = match compile_with(&options, &schema) {
            Ok(validator) => return Compiled { validator: Some(validator), flaws },
            Err(error) => error,
        };
        if let Some(validator) = compile_by_any_draft(&schema, &options) {
            return Compiled { validator: Some(validator), flaws };
        }
        let pointer = error.instance_path().as_str();
        flaws.push(format!("at `{pointer}`, {}", describe(&error)));
        if flaws.len() > MAX_FLAWS || remove_field(&mut schema, pointer).is_none() {
            return Compiled { validator: None, flaws };
        }
    }
}

/// Compiles by the newest draft in which `schema` is valid, whatever its `$schema` says.
fn compile_by_any_draft(schema: &Value, options: &ValidationOptions<'_>) -> Option<Validator> {
    let mut schema = schema.clone();
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("$schema");
    }
    for draft in [Draft::Draft202012, Draft::Draft7, Draft::Draft4] {
        if let Ok(validator) = compile_with(&options.clone().with_draft(draft), &schema) {
            return Some(validator);
        }
    }
    None
}

/// Removes and returns the field at `pointer`. If `pointer` names an array's item, the field that holds the array goes.
fn remove_field(schema: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, escaped_key) = pointer.rsplit_once('/')?;
    match schema.pointer_mut(parent)? {
        Value::Object(fields) => fields.shift_remove(&escaped_key.replace("~1", "/").replace("~0", "~")),
        _ => remove_field(schema, parent),
    }
}
