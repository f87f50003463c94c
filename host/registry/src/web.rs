//! Requests that follow redirects, and whose every wait and size has a limit.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, LOCATION, USER_AGENT, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use http_body_util::{BodyExt, Full};
use tokio::time::timeout;
use toolcrib_core::text::clip;
use toolcrib_core::{Body, Egress, Result, ToolError};
use url::{Host, Url};

/// The most bytes in a component, as for one in a file.
pub(crate) const MAX_COMPONENT: usize = 128 << 20;
/// The most in anything else.
pub(crate) const MAX_DOCUMENT: usize = 4 << 20;
const MAX_REDIRECTS: usize = 10;
/// How long a server may say nothing, and how long a whole body may take either way.
const STALL_LIMIT: Duration = Duration::from_secs(30);
const TRANSFER_LIMIT: Duration = Duration::from_mins(30);

/// Is told how many bytes have come, and how many there are in all if that is known.
pub type Meter<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

/// The network, for what an operator has asked for by name. Plain HTTP is only for this machine.
#[derive(Clone)]
pub struct Web(Arc<dyn Egress>);

pub(crate) struct Message {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Message {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: Bytes::new() }
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// All that a message says of a URL, whose path or query may hold a secret.
pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

impl Web {
    /// Sends through `egress`.
    pub fn new(egress: Arc<dyn Egress>) -> Self {
        Self(egress)
    }

    /// The file at `url`.
    pub async fn download(&self, url: &str, meter: Meter<'_>) -> Result<Vec<u8>> {
        let url = Url::parse(url).map_err(|why| ToolError::failed(format!("this is not a URL: {why}")))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(ToolError::failed(
                "a user name or password in a URL is not sent; download the file, and add that",
            ));
        }
        let response = self.send(Message::new(Method::GET, url.clone()), is_loopback(&url)).await?;
        read(expect_success(response, &origin(&url)).await?, MAX_COMPONENT, meter).await
    }

    /// Only the first origin gets `Authorization` or a form, and only it can ask for a sign-in.
    /// What did not `start_here` is not led to this machine.
    pub(crate) async fn send(&self, mut message: Message, starts_here: bool) -> Result<Response<Body>> {
        message.headers.insert(USER_AGENT, HeaderValue::from_static("toolcrib"));
        let first = message.url.origin();
        for _ in 0..=MAX_REDIRECTS {
            let (url, place) = (&message.url, origin(&message.url));
            if if is_loopback(url) { !starts_here } else { url.scheme() != "https" } {
                return Err(ToolError::failed(format!(
                    "{place} is not used: a component comes over HTTPS, or from this machine"
                )));
            }
            let request = Request::builder().method(message.method.clone()).uri(url.as_str());
            let request = request.body(Full::new(message.body.clone()).map_err(|never| match never {}).boxed_unsync());
            let mut request =
                request.map_err(|why| ToolError::failed(format!("this URL at {place} cannot be used: {why}")))?;
            *request.headers_mut() = message.headers.clone();
            let patience = if message.body.len() > 64 << 10 { TRANSFER_LIMIT } else { STALL_LIMIT };
            let mut response = match timeout(patience, self.0.send(request)).await {
                Ok(Ok(response)) => response,
                Ok(Err(why)) => {
                    return Err(ToolError::failed(format!("{place} cannot be reached: {why}")).before_start());
                }
                Err(_) => {
                    return Err(ToolError::failed(format!("{place} did not answer within {patience:?}")).before_start());
                }
            };
            let Some(next) = location(&response, url).filter(|_| response.status().is_redirection()) else {
                if url.origin() != first {
                    response.headers_mut().remove(WWW_AUTHENTICATE);
                }
                return Ok(response);
            };
            if next.origin() != first {
                if message.method == Method::POST && !message.body.is_empty() {
                    return Err(ToolError::failed(format!("{place} sends a sign-in on to {}", origin(&next))));
                }
                message.headers.remove(AUTHORIZATION);
            }
            message.url = next;
        }
        Err(ToolError::failed(format!("there were over {MAX_REDIRECTS} redirects")))
    }
}

pub(crate) fn location(response: &Response<Body>, base: &Url) -> Option<Url> {
    base.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

/// Fails with what `who` says, unless the status is one of success.
pub(crate) async fn expect_success(response: Response<Body>, who: &str) -> Result<Response<Body>> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = read(response, MAX_DOCUMENT, &|_, _| {}).await.unwrap_or_default();
    let said: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let words = said["errors"][0]["message"].as_str().map(|words| format!(": {}", clip(words, 300)));
    let mut error = ToolError::failed(format!("{who} answered {status}{}", words.unwrap_or_default()));
    error.retryable = status.is_server_error();
    Err(error)
}

pub(crate) async fn read(response: Response<Body>, limit: usize, meter: Meter<'_>) -> Result<Vec<u8>> {
    let total = response.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
    let too_large = || ToolError::failed(format!("the download is larger than {} MiB", limit >> 20));
    let cut = |why: &dyn std::fmt::Display| {
        ToolError::failed(format!("the download was cut short ({why}); try again")).before_start()
    };
    if total.is_some_and(|total| total > limit as u64) {
        return Err(too_large());
    }
    let (mut body, mut bytes) = (response.into_body(), Vec::new());
    let whole = async {
        while let Some(frame) = timeout(STALL_LIMIT, body.frame()).await.map_err(|_| cut(&"it stalled"))? {
            bytes.extend_from_slice(frame.map_err(|why| cut(&why))?.data_ref().map_or(&[], |data| data));
            meter(bytes.len() as u64, total);
            (bytes.len() <= limit).then_some(()).ok_or_else(too_large)?;
        }
        Ok(())
    };
    timeout(TRANSFER_LIMIT, whole).await.unwrap_or_else(|_| Err(cut(&"it took too long"))).map(|()| bytes)
}
