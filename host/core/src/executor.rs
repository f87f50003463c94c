//! Running code.

use serde_json::Value;

use crate::{CallContext, Result, async_trait};

/// A program to run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Script {
    /// One of the executor's [languages](Executor::languages).
    pub language: String,
    /// The source text.
    pub code: String,
}

impl Script {
    /// The program `code`, written in `language`.
    pub fn new(language: impl Into<String>, code: impl Into<String>) -> Self {
        Self { language: language.into(), code: code.into() }
    }
}

/// How a program ended. Its output is there even if it failed.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Execution {
    /// The program's value, or why it has none.
    pub value: Result<Value>,
    /// What it printed.
    pub stdout: String,
    /// What it printed as diagnostics.
    pub stderr: String,
}

impl Execution {
    /// A run that printed nothing.
    pub fn new(value: Result<Value>) -> Self {
        Self { value, stdout: String::new(), stderr: String::new() }
    }
}

/// Runs programs in some languages, with their caller's rights and no others.
#[async_trait]
pub trait Executor: Send + Sync {
    /// The names of the languages that it runs, in lower case.
    fn languages(&self) -> Vec<String>;

    /// Runs `script` until it ends, is cancelled or runs out of time.
    async fn execute(&self, script: &Script, context: &CallContext) -> Execution;

    /// Lets go of what dropping cannot, such as containers.
    async fn close(&self) {}
}
