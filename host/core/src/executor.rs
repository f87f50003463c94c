//! Scripts, their output, and the trait for executors that run them.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallContext, Result, ToolError, async_trait};

/// The name of a programming language: in lower case, and with `js`, `ts` and `py` spelled out.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Language(String);

impl Language {
    /// Creates the language that `name` stands for, whatever its case and whether or not it is abbreviated.
    pub fn new(name: &str) -> Self {
        let name = name.trim().to_lowercase();
        Self(match name.as_str() {
            "js" => "javascript".into(),
            "ts" => "typescript".into(),
            "py" => "python".into(),
            _ => name,
        })
    }

    /// The language's normalized name, such as `javascript`.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Language {
    fn from(name: String) -> Self {
        Self::new(&name)
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A program to run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Script {
    /// The script's language, which is one of the executor's [languages](Executor::languages).
    pub language: Language,
    /// The source text.
    pub code: String,
    /// Collects the script's output as it is printed.
    pub transcript: Transcript,
}

impl Script {
    /// Creates a script from `code`, which may print `max_output` bytes to stdout and stderr together.
    pub fn new(language: Language, code: impl Into<String>, max_output: usize) -> Self {
        let printed = Printed { stdout: Vec::new(), stderr: Vec::new(), limit: max_output };
        let transcript = Transcript(Arc::new(Mutex::new(printed)));
        Self { language, code: code.into(), transcript }
    }
}

/// One of a program's two output streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// Standard output.
    Stdout,
    /// Standard error, for diagnostics.
    Stderr,
}

/// What a program has printed. Clones share the text, so the text outlasts a run that is stopped.
#[derive(Debug, Clone)]
pub struct Transcript(Arc<Mutex<Printed>>);

#[derive(Debug)]
struct Printed {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// The most bytes in both streams together.
    limit: usize,
}

impl Transcript {
    /// Appends as much of `bytes` to `channel` as the output limit allows. An error means that the limit was exceeded,
    /// and that the program has to be stopped.
    pub fn write(&self, channel: Channel, bytes: &[u8]) -> Result<()> {
        let mut printed = self.0.lock();
        let limit = printed.limit;
        let room = limit - (printed.stdout.len() + printed.stderr.len());
        let stream = match channel {
            Channel::Stdout => &mut printed.stdout,
            Channel::Stderr => &mut printed.stderr,
        };
        stream.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if bytes.len() > room {
            let message = format!("the code printed more than {limit} bytes; print less");
            return Err(ToolError::limit("output", message).with_detail("bytes", limit));
        }
        Ok(())
    }

    /// All that has been printed to `channel` so far. Invalid UTF-8 is replaced.
    pub fn text(&self, channel: Channel) -> String {
        let printed = self.0.lock();
        let stream = match channel {
            Channel::Stdout => &printed.stdout,
            Channel::Stderr => &printed.stderr,
        };
        String::from_utf8_lossy(stream).into_owned()
    }
}

/// Runs programs in some languages, with their caller's rights and no others.
#[async_trait]
pub trait Executor: Send + Sync {
    /// The languages that the executor runs. This method must not load or contact anything.
    fn languages(&self) -> Vec<Language>;

    /// Runs `script` until it ends, is cancelled or runs out of time, and gives its value.
    ///
    /// The script reaches tools through [`CallContext::toolbox`], and has to be stopped once there is an
    /// [overdraft](CallContext::overdraft). Preparation, such as compiling, is [off the clock](CallContext::pause).
    async fn execute(&self, script: &Script, context: &CallContext) -> Result<Value>;

    /// Releases what dropping cannot, such as containers.
    async fn close(&self) {}
}

crate::schema_of_text!(Language);
