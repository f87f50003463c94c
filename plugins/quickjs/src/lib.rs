//! The executor for JavaScript and TypeScript: QuickJS, with oxc to read the code first.
//!
//! The globals that a script sees beyond the language's own are written in JavaScript, under `js/`.
#![cfg(target_family = "wasm")]

mod engine;
mod entry;
mod error;
mod final_object;
mod natives;
mod setup;
mod syntax;
mod typescript;
mod wrap;

use serde_json::value::RawValue;
use toolcrib_sdk::{Executor, Result, plugin};

use self::error::{ErrorKind, ScriptError};
use self::typescript::Transpiled;

plugin! {
    name: "quickjs",
    executor: QuickJs,
    requests: {"languages": ["javascript", "typescript"], "tools": ["*"]},
}

struct QuickJs;

impl Executor for QuickJs {
    const LANGUAGES: &[&str] = &["javascript", "typescript"];

    type Value = Box<RawValue>;

    fn execute(language: &str, code: &str) -> Result<Self::Value> {
        let unambiguous = final_object::make_expression(code);
        let outcome =
            if language == "typescript" { run_typescript(&unambiguous) } else { run_javascript(&unambiguous) };
        let json = outcome.map_err(|error| error.locate_in(code))?;
        Ok(RawValue::from_string(json).map_err(ScriptError::new)?)
    }
}

fn run_javascript(code: &str) -> Result<String, ScriptError> {
    let error = match wrap::as_function(code) {
        Ok(function) => return engine::run(function),
        Err(error) => error,
    };
    // A script that does not parse as JavaScript may be TypeScript under the wrong name.
    if error.kind == ErrorKind::Syntax
        && let Ok(transpiled) = typescript::transpile(code)
    {
        return run_transpiled(&transpiled);
    }
    Err(error)
}

fn run_typescript(code: &str) -> Result<String, ScriptError> {
    run_transpiled(&typescript::transpile(code)?)
}

/// Runs the JavaScript that was made from TypeScript. An error names its line in the TypeScript.
fn run_transpiled(transpiled: &Transpiled) -> Result<String, ScriptError> {
    wrap::as_function(&transpiled.code).and_then(engine::run).map_err(|mut error| {
        if let Some(line) = error.line {
            error.line = transpiled.source_line(line, error.column);
        }
        error
    })
}
