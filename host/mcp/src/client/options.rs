//! Which server a client talks to, and how.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use toolcrib_core::text::clip;
use toolcrib_core::{Egress, Records, Secret, async_trait, redact};
use url::Url;

use crate::Revision;

/// How much of a server's own words goes into a message.
const MAX_QUOTE: usize = 1000;

/// The settings of a [`Client`](super::Client).
#[derive(Clone)]
#[non_exhaustive]
pub struct ClientOptions {
    /// What messages call the server.
    pub name: String,
    /// Where it is.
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
    /// Whether it is one caller's own, under [`Instance::PerCaller`]. What the server lists to it is not saved.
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
        clip(redact(&clip(text, 8 * MAX_QUOTE), &self.secrets).trim(), MAX_QUOTE).into_owned()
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

    /// Differs for any entry that could have other tools, and gives away none of its secrets.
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

/// As a message names the server.
impl fmt::Display for ClientOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "upstream `{}`", self.name)
    }
}

/// When a tool list is read again, beside on each connect and when the server says so.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refresh {
    /// How often, while there is a connection.
    pub interval: Option<Duration>,
    /// The most that is added to each interval, at random.
    pub jitter: Duration,
    /// The age from which looking at the list does it.
    pub stale_after: Option<Duration>,
}

impl Default for Refresh {
    fn default() -> Self {
        let minutes = |count| Some(Duration::from_mins(count));
        Self { interval: minutes(10), jitter: Duration::from_secs(30), stale_after: minutes(15) }
    }
}

/// Where a server is.
#[derive(Clone)]
#[non_exhaustive]
pub enum Endpoint {
    /// A child process, on its stdin and stdout. Without a keeper it can outlive a process that is killed.
    #[doc(hidden)]
    Program(Program, Option<Keeper>),
    /// A URL, and the way to it.
    #[doc(hidden)]
    Remote(Remote, Arc<dyn Egress>),
    /// A transport of your own.
    Custom(Arc<dyn Dial>),
}

/// Gives the command that runs [`keep_child`](super::keep_child) in this very program.
pub type Keeper = fn() -> io::Result<Command>;

/// A server to start.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Program {
    /// A path, or a name to look for on its `PATH`.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its own variables.
    pub env: BTreeMap<String, String>,
    /// The only other variables that it gets.
    pub inherited: BTreeMap<String, String>,
    /// Where it runs, if not where this process does.
    pub cwd: Option<PathBuf>,
}

/// The two transports over HTTP.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Flavor {
    /// Streamable HTTP.
    Streamable,
    /// The HTTP+SSE of 2024-11-05.
    Sse,
}

/// A server behind a URL. Messages show only its origin, since a path or query may hold a key.
#[derive(Clone, PartialEq, Eq)]
pub struct Remote {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    /// Without one, both are tried.
    pub flavor: Option<Flavor>,
    /// For signing in.
    pub oauth: OAuthSettings,
}

impl Remote {
    /// A user and password in `url` become basic authentication. An error repeats no value.
    pub fn new(url: &str, headers: &BTreeMap<String, Secret>) -> Result<Self, String> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("`url` has to be a whole URL that starts with http:// or https://")?;
        let basic = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let plain = percent_encoding::percent_decode_str(&pair).collect::<Vec<_>>();
            (AUTHORIZATION.to_string(), Secret::new(format!("Basic {}", BASE64_STANDARD.encode(plain))))
        });
        let _ = (url.set_username(""), url.set_password(None), url.set_fragment(None));

        let mut parsed = HeaderMap::new();
        for (name, value) in basic.into_iter().chain(headers.clone()) {
            let header: HeaderName =
                name.trim().parse().map_err(|_| "a key of `headers` is not the name of a header")?;
            let value = value.expose().trim().parse();
            let mut value: HeaderValue =
                value.map_err(|_| format!("the header `{header}` has a line break or another control character"))?;
            value.set_sensitive(true);
            parsed.insert(header, value);
        }
        Ok(Self { url, headers: parsed, flavor: None, oauth: OAuthSettings::default() })
    }

    /// The URL's scheme, host and port.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Whether the URL names this machine.
    pub fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    /// The parts of it that may be keys.
    pub fn private_parts(&self) -> Vec<String> {
        let headers =
            self.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next().map(String::from));
        // No route has a part this long.
        let long = self.url.path().split('/').filter(|part| part.len() >= 16).map(String::from);
        let decoded = self.url.query_pairs().map(|(_, value)| value.into_owned());
        let pairs = self.url.query().unwrap_or_default().split('&');
        headers.chain(long).chain(decoded).chain(pairs.filter_map(|it| Some(it.split_once('=')?.1.into()))).collect()
    }
}

/// What an authorization server may need to be told. Most need nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct OAuthSettings {
    /// A client that was registered by hand.
    #[serde(alias = "clientId")]
    pub client_id: Option<String>,
    /// That client's secret.
    #[serde(alias = "clientSecret")]
    pub client_secret: Option<Secret>,
    /// The URL of a client ID metadata document.
    pub client_metadata_url: Option<String>,
    /// In place of those that the server suggests.
    pub scopes: Vec<String>,
    /// The loopback port that the browser returns to, if not just any.
    #[serde(alias = "callbackPort")]
    pub callback_port: Option<u16>,
}

/// What a server writes, and what it reads.
pub type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// A transport of your own: byte streams that carry one message a line, as stdio does.
#[async_trait]
pub trait Dial: Send + Sync {
    /// Opens a new connection. Dropping the streams closes it.
    async fn dial(&self) -> io::Result<Streams>;
}
