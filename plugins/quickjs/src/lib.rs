//! The executor for JavaScript and TypeScript: QuickJS, with oxc to read the code first.
//!
//! The globals that a script sees beyond the language's own are written in JavaScript, under `js/`.
#![cfg(target_family = "wasm")]

mod engine;
mod natives;
mod syntax;
mod typescript;
mod wrap;

use serde_json::value::RawValue;
use toolcrib_sdk::{Error, Executor, Result, plugin};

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
        let code = syntax::without_ambiguity(code);
        if language != "typescript" {
            return Ok(run(&code)?);
        }
        let stripped = typescript::strip(&code)?;
        let as_sent =
            |fault: Fault| Fault { line: fault.line.and_then(|line| stripped.origin(line, fault.column)), ..fault };
        Ok(run(&stripped.code).map_err(as_sent)?)
    }
}

fn run(javascript: &str) -> Result<Box<RawValue>, Fault> {
    RawValue::from_string(engine::run(wrap::as_function(javascript)?)?).map_err(Fault::new)
}

/// Why a script has no value.
#[derive(Default)]
struct Fault {
    message: String,
    /// Both count from 1.
    line: Option<u32>,
    column: Option<u32>,
    /// The error of the tool call that was not caught.
    cause: Option<Box<serde_json::Value>>,
}

impl Fault {
    fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }
}

impl From<Fault> for Error {
    fn from(Fault { message, line, cause, .. }: Fault) -> Self {
        let error = match line {
            Some(line) => Self::new(format!("line {line}: {message}")).with_detail("line", line),
            None => Self::new(&message),
        };
        match cause {
            Some(cause) => error.with_detail("cause", *cause),
            None if message == "InternalError: out of memory" => {
                error.with_code("limit_exceeded").with_detail("limit", "memory")
            }
            None => error,
        }
    }
}
