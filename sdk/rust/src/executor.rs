//! The executor role.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Result;
use crate::result::begin_call;

/// Runs programs for `execute_code`. Name the type after `executor:` in [`plugin!`](crate::plugin).
pub trait Executor {
    /// The languages, in lower case. Only those that the operator's `allow.languages` names are used.
    const LANGUAGES: &[&str];

    /// What a program gives.
    type Value: Serialize;

    /// Runs `code`, which is in one of the languages. What it prints to stdout and stderr goes to
    /// the caller. An error says where it happened in the detail `line`, counted from 1.
    fn execute(language: &str, code: &str) -> Result<Self::Value>;
}

/// The export `executor.languages`.
pub fn languages<E: Executor>() -> Vec<String> {
    E::LANGUAGES.iter().map(|name| json!({"name": name}).to_string()).collect()
}

/// The JSON that `executor.execute` is given.
#[derive(Deserialize)]
struct Request {
    language: String,
    code: String,
}

/// The JSON that `executor.execute` answers with.
#[derive(Serialize)]
struct Response<T> {
    value: T,
}

/// The export `executor.execute`.
pub fn execute<E: Executor>(request: &str) -> Result<String> {
    begin_call();
    let request: Request = serde_json::from_str(request)?;
    let value = E::execute(&request.language, &request.code)?;
    crate::json::write(&Response { value })
}
