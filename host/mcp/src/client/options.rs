//! The settings of a client.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib_core::text::clip;
use toolcrib_core::{Records, Secret, redact};

use super::endpoint::{Endpoint, Program, Remote};
use crate::Revision;

/// How much of a server's own words goes into a message.
const MAX_QUOTE: usize = 1000;
/// How much of a server's words is searched for secrets. This is well over [`MAX_QUOTE`], so that a secret which
/// crosses the end of the quote is still recognised.
const MAX_SEARCHED: usize = 8 * MAX_QUOTE;

/// The settings of a [`Client`](super::Client).
#[derive(Clone)]
#[non_exhaustive]
pub struct ClientOptions {
    /// What messages call the server.
    pub name: String,
    /// Where the server is.
    pub endpoint: Endpoint,
    /// The revision to ask for, where finding out would upset the server.
    pub revision: Option<Revision>,
    /// How long starting, the handshake and the first tool list may take together.
    pub startup_timeout: Duration,
    /// How long an unused connection is kept, if not for ever.
    pub idle_timeout: Option<Duration>,
    /// How many failures in a row are tried again before the server is left alone for a while.
    pub max_retries: u32,
    /// When the tool list is read again.
    pub refresh: Refresh,
    /// Whether callers that sign in share a process or a connection.
    pub instance: Instance,
    /// Whether a saved list that has gone stale is read again before it is given out, for a program that is about to end.
    #[doc(hidden)]
    pub waits_for_fresh_list: bool,
    /// Whether the client serves one caller alone, under [`Instance::PerCaller`]. Its lists are then not saved.
    pub(super) is_for_one_caller: bool,
    /// What is struck out of the server's stderr and errors.
    #[doc(hidden)]
    pub secrets: Vec<Secret>,
    /// Where lists and tokens are kept. Without it there is no saved list and no OAuth.
    #[doc(hidden)]
    pub records: Option<Arc<dyn Records>>,
}

impl ClientOptions {
    /// The defaults, for the server `name` at `endpoint`.
    pub fn new(name: impl Into<String>, endpoint: Endpoint) -> Self {
        Self {
            name: name.into(),
            endpoint,
            revision: None,
            startup_timeout: Duration::from_secs(30),
            idle_timeout: None,
            max_retries: 4,
            refresh: Refresh::default(),
            instance: Instance::Shared,
            waits_for_fresh_list: false,
            is_for_one_caller: false,
            secrets: Vec::new(),
            records: None,
        }
    }

    /// The server's own words, fit for a log or an error.
    pub(super) fn quote(&self, text: &str) -> String {
        let redacted = redact(&clip(text, MAX_SEARCHED), &self.secrets);
        clip(redacted.trim(), MAX_QUOTE).into_owned()
    }

    /// An error or a log message of the server's, without its secrets.
    pub(super) fn redact(&self, value: Value) -> Value {
        match value {
            Value::String(text) => redact(&text, &self.secrets).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redact(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, self.redact(value))).collect(),
            other => other,
        }
    }

    /// The key of the server's saved lists, or `None` if they are not saved. The key differs for any entry that could
    /// have other tools, and gives away none of the entry's secrets.
    pub(super) fn fingerprint(&self) -> Option<String> {
        if self.is_for_one_caller {
            return None;
        }
        let entry = match &self.endpoint {
            Endpoint::Program(Program { command, args, env, cwd, inherited: _ }, _) => json!([command, args, env, cwd]),
            Endpoint::Remote(Remote { url, headers, flavor, oauth: _ }, _) => {
                let headers: Vec<_> = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
                json!([url.as_str(), headers, flavor])
            }
            Endpoint::Custom(_) => return None,
        };
        Some(blake3::hash(json!([self.name, self.revision, entry]).to_string().as_bytes()).to_string())
    }
}

/// Names the server at the start of a message, as in "upstream `git`".
impl fmt::Display for ClientOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "upstream `{}`", self.name)
    }
}

/// How many processes or connections a server has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Instance {
    /// One for all callers.
    #[default]
    Shared,
    /// One more for each caller that has signed in.
    PerCaller,
}

/// When a tool list is read again, beside on each connect and when the server says so.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refresh {
    /// How often the list is read while there is a connection.
    pub interval: Option<Duration>,
    /// The most that is added to each interval, at random.
    pub jitter: Duration,
    /// The age from which looking at the list has it read again.
    pub stale_after: Option<Duration>,
}

impl Default for Refresh {
    fn default() -> Self {
        Self {
            interval: Some(Duration::from_mins(10)),
            jitter: Duration::from_secs(30),
            stale_after: Some(Duration::from_mins(15)),
        }
    }
}
