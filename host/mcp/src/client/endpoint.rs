//! Where a server is: a program to start, a URL, or a transport of the embedder's.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use toolcrib_core::{Egress, Secret, async_trait};
use url::Url;

/// A segment of a URL's path that has this many bytes is taken for a key, since no route has one so long.
const MIN_KEY_SEGMENT: usize = 16;

/// Where a server is.
#[derive(Clone)]
#[non_exhaustive]
pub enum Endpoint {
    /// A child process, on its stdin and stdout. Without a keeper it can outlive a process that is killed.
    #[doc(hidden)]
    Program(Program, Arc<dyn Keeper>),
    /// A URL, and the way to it.
    #[doc(hidden)]
    Remote(Remote, Arc<dyn Egress>),
    /// A transport of your own.
    Custom(Arc<dyn Dial>),
}

/// Says how to start the process that a server runs under, which ends the server with us and may sandbox it.
#[async_trait]
pub trait Keeper: Send + Sync {
    /// The command that runs [`keep_child`](super::keep_child) for `program`, or `None` to start `program` with no keeper.
    async fn command(&self, program: &Program) -> io::Result<Option<Command>>;

    /// What to tell a person about a server that has failed with these last lines of stderr, if anything.
    fn advice(&self, _stderr: &[String]) -> Option<String> {
        None
    }
}

/// A server to start.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Program {
    /// A path, or a name to look for on the program's `PATH`.
    pub command: String,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The variables that are set for this program.
    pub env: BTreeMap<String, String>,
    /// The variables that the program inherits. It gets no others but `env`.
    pub inherited: BTreeMap<String, String>,
    /// Where the program runs, if not where this process does.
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
    /// The transport to use. If none is set, both are tried.
    pub flavor: Option<Flavor>,
    /// The settings for signing in.
    pub oauth: OAuthSettings,
}

impl Remote {
    /// A user and password in `url` become basic authentication. An error repeats no value.
    pub fn new(url: &str, headers: &BTreeMap<String, Secret>) -> Result<Self, String> {
        let Some(mut url) = parse_web_url(url.trim()) else {
            return Err("`url` has to be a whole URL that starts with http:// or https://".into());
        };

        let mut parsed_headers = HeaderMap::new();
        if let Some(authorization) = basic_authorization(&url) {
            insert_sensitive_header(&mut parsed_headers, AUTHORIZATION, &authorization)?;
        }
        for (name, value) in headers {
            let Ok(name) = name.trim().parse::<HeaderName>() else {
                return Err("a key of `headers` is not the name of a header".into());
            };
            insert_sensitive_header(&mut parsed_headers, name, value)?;
        }

        let _ = url.set_username("");
        let _ = url.set_password(None);
        url.set_fragment(None);
        Ok(Self { url, headers: parsed_headers, flavor: None, oauth: OAuthSettings::default() })
    }

    /// The URL's scheme, host and port.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Whether the URL names this machine.
    pub fn is_loopback(&self) -> bool {
        toolcrib_core::is_loopback(self.url.host_str().unwrap_or_default())
    }

    /// The parts of the headers and the URL that may be keys.
    pub fn private_parts(&self) -> Vec<String> {
        let mut parts = Vec::new();
        for value in self.headers.values() {
            // A scheme such as `Bearer` may stand before the key.
            if let Ok(value) = value.to_str()
                && let Some(last_word) = value.rsplit(' ').next()
            {
                parts.push(last_word.to_owned());
            }
        }
        for segment in self.url.path().split('/') {
            if segment.len() >= MIN_KEY_SEGMENT {
                parts.push(segment.to_owned());
            }
        }
        // A server may repeat a value of the query either decoded or as it was sent.
        for (_, decoded_value) in self.url.query_pairs() {
            parts.push(decoded_value.into_owned());
        }
        for pair in self.url.query().unwrap_or_default().split('&') {
            if let Some((_, encoded_value)) = pair.split_once('=') {
                parts.push(encoded_value.to_owned());
            }
        }
        parts
    }
}

/// Parses a URL, and refuses any scheme but `http` and `https`.
pub(super) fn parse_web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The value of an `Authorization` header for the user and password in `url`, if it has either.
fn basic_authorization(url: &Url) -> Option<Secret> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let encoded = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_encoding::percent_decode_str(&encoded).collect();
    Some(Secret::new(format!("Basic {}", BASE64_STANDARD.encode(decoded))))
}

fn insert_sensitive_header(headers: &mut HeaderMap, name: HeaderName, value: &Secret) -> Result<(), String> {
    let Ok(mut value) = value.expose().trim().parse::<HeaderValue>() else {
        return Err(format!("the header `{name}` has a line break or another control character"));
    };
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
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
