//! The executor for JavaScript and TypeScript: QuickJS, with oxc to read the code first.
//!
//! The globals that a script sees beyond the language's own are written in JavaScript, under `js/`.
#![cfg(target_family = "wasm")]

mod engine;
mod entry;
mod natives;
mod setup;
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

/// The most characters of a line that an error quotes.
const MAX_QUOTED: usize = 200;

struct QuickJs;

impl Executor for QuickJs {
    const LANGUAGES: &[&str] = &["javascript", "typescript"];

    type Value = Box<RawValue>;

    fn execute(language: &str, code: &str) -> Result<Self::Value> {
        let outcome = run(language, &syntax::without_ambiguity(code)).map_err(|fault| fault.placed_in(code))?;
        Ok(RawValue::from_string(outcome).map_err(Fault::new)?)
    }
}

fn run(language: &str, code: &str) -> Result<String, Fault> {
    let stripped = match (language != "typescript").then(|| wrap::as_function(code)) {
        None => typescript::strip(code)?,
        // It may be TypeScript under the wrong name.
        Some(Err(fault)) if fault.message.starts_with("SyntaxError") => typescript::strip(code).map_err(|_| fault)?,
        Some(function) => return engine::run(function?),
    };
    let as_sent =
        |fault: Fault| Fault { line: fault.line.and_then(|line| stripped.origin(line, fault.column)), ..fault };
    wrap::as_function(&stripped.code).and_then(engine::run).map_err(as_sent)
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

    /// Keeps the line within `code`, and quotes it where QuickJS does not say what it means.
    fn placed_in(mut self, code: &str) -> Self {
        let lines = (1..).zip(code.trim_end().lines());
        let Some((line, text)) = lines.take(self.line.unwrap_or(0) as usize).last() else { return self };
        if matches!(self.message.as_str(), "TypeError: not a function" | "TypeError: not a constructor") {
            self.message = format!("{}, in `{:.MAX_QUOTED$}`", self.message, text.trim());
        }
        Self { line: Some(line), ..self }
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
