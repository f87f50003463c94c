//! Running code.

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
    /// The language that `name` stands for.
    pub fn new(name: &str) -> Self {
        let name = name.trim().to_lowercase();
        Self(match name.as_str() {
            "js" => "javascript".into(),
            "ts" => "typescript".into(),
            "py" => "python".into(),
            _ => name,
        })
    }

    /// Its name.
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
    /// One of the executor's [languages](Executor::languages).
    pub language: Language,
    /// The source text.
    pub code: String,
    /// Where its output goes, as it is made.
    pub transcript: Transcript,
}

impl Script {
    /// The program `code`, which may print `max_output` bytes.
    pub fn new(language: Language, code: impl Into<String>, max_output: usize) -> Self {
        let transcript = Transcript(Arc::new(Mutex::new(Printed { streams: Default::default(), limit: max_output })));
        Self { language, code: code.into(), transcript }
    }
}

/// One of a program's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// For what it has to say.
    Stdout,
    /// For diagnostics.
    Stderr,
}

/// What a program has printed. Clones share it, so it outlasts a run that is stopped.
#[derive(Debug, Clone)]
pub struct Transcript(Arc<Mutex<Printed>>);

#[derive(Debug)]
struct Printed {
    streams: [Vec<u8>; 2],
    limit: usize,
}

impl Transcript {
    /// Keeps as much as there is room for. An error says that the program has to be stopped.
    pub fn write(&self, channel: Channel, bytes: &[u8]) -> Result<()> {
        let Printed { streams, limit } = &mut *self.0.lock();
        let room = *limit - streams.iter().map(Vec::len).sum::<usize>();
        streams[channel as usize].extend_from_slice(&bytes[..bytes.len().min(room)]);
        if bytes.len() > room {
            let message = format!("the code printed more than {limit} bytes; print less");
            return Err(ToolError::limit("output", message).with_detail("bytes", *limit));
        }
        Ok(())
    }

    /// All of one output so far.
    pub fn text(&self, channel: Channel) -> String {
        String::from_utf8_lossy(&self.0.lock().streams[channel as usize]).into_owned()
    }
}

/// Runs programs in some languages, with their caller's rights and no others.
#[async_trait]
pub trait Executor: Send + Sync {
    /// The languages that it runs. Asking loads and contacts nothing.
    fn languages(&self) -> Vec<Language>;

    /// Runs `script` until it ends, is cancelled or runs out of time, and gives its value.
    ///
    /// It reaches tools through [`CallContext::toolbox`], and has to be stopped once there is an
    /// [overdraft](CallContext::overdraft). Getting ready, such as compiling, is [off the clock](CallContext::pause).
    async fn execute(&self, script: &Script, context: &CallContext) -> Result<Value>;

    /// Lets go of what dropping cannot, such as containers.
    async fn close(&self) {}
}
