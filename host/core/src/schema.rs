//! The one place where a JSON Schema is compiled. The library's compiler is generic, so each crate that
//! called it would put megabytes of its own copy into the program.

use jsonschema::{ValidationError, ValidationOptions, Validator};
use serde_json::Value;

/// Compiles `schema` as `options` say.
#[inline(never)]
pub fn compile_with(options: &ValidationOptions<'_>, schema: &Value) -> Result<Validator, ValidationError<'static>> {
    options.build(schema)
}

/// Compiles `schema`, and fetches nothing that it refers to.
pub fn compile(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    compile_with(&jsonschema::options().offline(), schema)
}

/// Makes the `jsonschema` library initialize itself now, so that the first real schema does not wait for that.
pub fn warm_up() {
    let _ = compile(&serde_json::json!({"type": "object"}));
}
