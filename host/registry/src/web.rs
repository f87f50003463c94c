//! Requests that follow redirects, and whose every wait and size has a limit.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, LOCATION, USER_AGENT, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use tokio::time::timeout;
use toolcrib_core::text::clip;
use toolcrib_core::{Body, Egress, Result, ToolError};
use url::Url;

/// The most bytes in a component, as for one in a file.
pub(crate) const MAX_COMPONENT: usize = 128 << 20;
/// The most bytes in a manifest, a policy, a token or an error.
pub(crate) const MAX_DOCUMENT: usize = 4 << 20;
const MAX_REDIRECTS: usize = 10;
/// How long a server may say nothing.
const STALL_LIMIT: Duration = Duration::from_secs(30);
/// How long a whole download or upload may take.
const TRANSFER_LIMIT: Duration = Duration::from_mins(30);
/// A request with a larger body than this is an upload, whose answer may take that long to come.
const MAX_SMALL_BODY: usize = 64 << 10;

/// Is told how many bytes have been transferred, and how many there are in all if that is known.
pub type Meter<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

/// For a transfer that is too small to show.
pub(crate) const NO_METER: Meter<'static> = &|_, _| {};

/// The network, for what an operator has asked for by name. Plain HTTP is only for this machine.
#[derive(Clone)]
pub struct Web {
    egress: Arc<dyn Egress>,
}

/// A request that can be sent again after a redirect.
#[derive(Clone)]
pub(crate) struct Message {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Message {
    pub fn new(method: Method, url: Url) -> Self {
        let headers = HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static("toolcrib"))]);
        Self { method, url, headers, body: Bytes::new() }
    }
}

impl Web {
    /// Sends through `egress`.
    pub fn new(egress: Arc<dyn Egress>) -> Self {
        Self { egress }
    }

    /// The file at `url`.
    pub async fn download(&self, url: &str, meter: Meter<'_>) -> Result<Vec<u8>> {
        let url = Url::parse(url).map_err(|cause| ToolError::failed(format!("this is not a URL: {cause}")))?;
        if !url.username().is_empty() || url.password().is_some() {
            let message = "a user name or password in a URL is not sent; download the file, and add that";
            return Err(ToolError::failed(message));
        }
        let response = self.send(Message::new(Method::GET, url.clone()), &url).await?;
        let status = response.status();
        if !status.is_success() {
            let body = read_body(response, MAX_DOCUMENT, NO_METER).await.unwrap_or_default();
            return Err(status_error(&origin(&url), status, &body));
        }
        read_body(response, MAX_COMPONENT, meter).await
    }

    /// Sends `message`, and follows redirects. `named_url` is the URL or the registry that the operator has named.
    ///
    /// Only the message's first origin gets its `Authorization` or its form, and only that origin can ask for a sign-in.
    pub(crate) async fn send(&self, mut message: Message, named_url: &Url) -> Result<Response<Body>> {
        let first_origin = message.url.origin();
        for _ in 0..=MAX_REDIRECTS {
            // A server elsewhere must not be able to lead a request to this machine, or to plain HTTP.
            let is_trusted =
                if is_on_loopback(&message.url) { is_on_loopback(named_url) } else { message.url.scheme() == "https" };
            if !is_trusted {
                let place = origin(&message.url);
                let reason = format!("{place} is not used: a component comes over HTTPS, or from this machine");
                return Err(ToolError::failed(reason));
            }

            let mut response = self.send_once(&message).await?;
            let Some(next_url) = redirect_target(&response, &message.url) else {
                if message.url.origin() != first_origin {
                    response.headers_mut().remove(WWW_AUTHENTICATE);
                }
                return Ok(response);
            };
            if next_url.origin() != first_origin {
                let is_sign_in_form = message.method == Method::POST && !message.body.is_empty();
                if is_sign_in_form {
                    let reason = format!("{} sends a sign-in on to {}", origin(&message.url), origin(&next_url));
                    return Err(ToolError::failed(reason));
                }
                message.headers.remove(AUTHORIZATION);
            }
            message.url = next_url;
        }
        Err(ToolError::failed(format!("there were over {MAX_REDIRECTS} redirects")))
    }

    async fn send_once(&self, message: &Message) -> Result<Response<Body>> {
        let place = origin(&message.url);
        let body = Full::new(message.body.clone()).map_err(|never| match never {}).boxed_unsync();
        let request = Request::builder().method(message.method.clone()).uri(message.url.as_str()).body(body);
        let mut request =
            request.map_err(|cause| ToolError::failed(format!("this URL at {place} cannot be used: {cause}")))?;
        *request.headers_mut() = message.headers.clone();
        let limit = if message.body.len() > MAX_SMALL_BODY { TRANSFER_LIMIT } else { STALL_LIMIT };
        match timeout(limit, self.egress.send(request)).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(cause)) => Err(ToolError::failed(format!("{place} cannot be reached: {cause}")).before_start()),
            Err(_) => Err(ToolError::failed(format!("{place} did not answer within {limit:?}")).before_start()),
        }
    }
}

pub(crate) fn is_on_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(toolcrib_core::is_loopback)
}

/// All that a message says of a URL, whose path or query may hold a secret.
fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn redirect_target(response: &Response<Body>, url: &Url) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    location(response, url)
}

/// The `Location` of a `response` from `url`.
pub(crate) fn location(response: &Response<Body>, url: &Url) -> Option<Url> {
    url.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

/// The error for a response from `server` that is no success. It quotes the reason, if `body` has one in OCI's form.
pub(crate) fn status_error(server: &str, status: StatusCode, body: &[u8]) -> ToolError {
    let body: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    let mut error = match body["errors"][0]["message"].as_str() {
        Some(reason) => ToolError::failed(format!("{server} answered {status}: {}", clip(reason, 300))),
        None => ToolError::failed(format!("{server} answered {status}")),
    };
    error.retryable = status.is_server_error();
    error
}

/// The whole body, unless it has more than `limit` bytes.
pub(crate) async fn read_body(response: Response<Body>, limit: usize, meter: Meter<'_>) -> Result<Vec<u8>> {
    let total = response.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    let too_large = || ToolError::failed(format!("the download is larger than {} MiB", limit >> 20));
    if total.is_some_and(|total| total > limit as u64) {
        return Err(too_large());
    }
    let read_all = async {
        let mut body = response.into_body();
        let mut bytes = Vec::new();
        while let Some(frame) = timeout(STALL_LIMIT, body.frame()).await.map_err(|_| cut_short("it stalled"))? {
            if let Some(data) = frame.map_err(cut_short)?.data_ref() {
                bytes.extend_from_slice(data);
            }
            meter(bytes.len() as u64, total);
            if bytes.len() > limit {
                return Err(too_large());
            }
        }
        Ok(bytes)
    };
    timeout(TRANSFER_LIMIT, read_all).await.map_err(|_| cut_short("it took too long"))?
}

fn cut_short(cause: impl std::fmt::Display) -> ToolError {
    ToolError::failed(format!("the download was cut short ({cause}); try again")).before_start()
}
