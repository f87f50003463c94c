//! HTTP, to the origins that `allow.http` grants. It needs the Cargo feature `http`.
//!
//! The host adds the operator's `credentials` itself, so a plugin need never hold a secret.
//!
//! ```no_run
//! use toolcrib_sdk::http::Request;
//!
//! let response = Request::get("https://api.example.com/status")?.send()?;
//! let status: toolcrib_sdk::Value = response.error_for_status()?.json()?;
//! # Ok::<(), toolcrib_sdk::Error>(())
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;
pub use url::Url;

use crate::{Error, Result, host};

/// How many redirects are followed unless a request says otherwise.
const MAX_REDIRECTS: u8 = 10;
/// How many bytes of a failed response's body its error quotes.
const QUOTED: usize = 1000;
/// What a request keeps when it is redirected to another origin. Any other header may be a secret.
const HARMLESS_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];

/// A request that has not been sent.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// In upper case.
    pub method: String,
    /// Where it goes.
    pub url: Url,
    /// Names are in lower case. `content-length` is added when it is sent.
    pub headers: Vec<(String, String)>,
    /// What it carries.
    pub body: Vec<u8>,
    /// How many redirects to follow. The host checks each against the grant, like any request.
    /// A 301 or 302 is followed only for a GET or a HEAD.
    pub max_redirects: u8,
}

/// What came back, whatever its status.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// Where it came from, after any redirects.
    pub url: Url,
    /// The status code.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: &str, url: &str) -> Result<Self> {
        let url = Url::parse(url)
            .map_err(|cause| Error::invalid_input(format!("the URL is not valid, or has no scheme: {cause}")))?;
        Ok(Self {
            method: method.to_ascii_uppercase(),
            url,
            headers: Vec::new(),
            body: Vec::new(),
            max_redirects: MAX_REDIRECTS,
        })
    }

    /// A `GET` request.
    pub fn get(url: &str) -> Result<Self> {
        Self::new("GET", url)
    }

    /// Adds a header. A `content-type` replaces any that there is.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        let name = name.to_ascii_lowercase();
        self.headers.retain(|(other, _)| name != "content-type" || *other != name);
        self.headers.push((name, value.into()));
        self
    }

    /// Sets the body, and its `content-type`.
    #[must_use]
    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self.header("content-type", content_type) }
    }

    /// Sets the body to `value` as JSON, and the `content-type` if there is none.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        let own = self.headers.iter().find(|(name, _)| name == "content-type").map(|(_, value)| value.clone());
        Ok(self.body(own.as_deref().unwrap_or("application/json"), crate::json::write(value)?))
    }

    /// Sends it, and reads the whole response. An origin that is not granted is `permission_denied`.
    pub fn send(mut self) -> Result<Response> {
        let method = self.method.clone();
        let outcome = self.follow_redirects();
        // Only a 303 changes the method. It says that the write is done, so nobody must think that it failed.
        let was_accepted = self.method != method;
        let outcome = if was_accepted { outcome.and_then(Response::error_for_status) } else { outcome };
        outcome.map_err(|mut error| {
            if was_accepted {
                error.message = format!(
                    "the {method} was accepted with status 303, so do not send it again. Its result could not be read: {}",
                    error.message
                );
            }
            error
        })
    }

    fn follow_redirects(&mut self) -> Result<Response> {
        let mut redirects = 0;
        loop {
            if !matches!(self.url.scheme(), "http" | "https")
                || !self.url.username().is_empty()
                || self.url.password().is_some()
            {
                return Err(Error::invalid_input(
                    "a URL must start with http:// or https://, and hold no user name or password",
                ));
            }
            let response = host::send(self)?;
            // These two do not say whether a write was done. They often lead to a sign-in page, which would pass for success.
            let is_unclear = !matches!(self.method.as_str(), "GET" | "HEAD") && matches!(response.status, 301 | 302);
            let is_redirect = self.max_redirects > 0 && matches!(response.status, 301..=303 | 307 | 308) && !is_unclear;
            let Some(location) = response.header("location").filter(|_| is_redirect) else { return Ok(response) };
            if redirects == self.max_redirects {
                return Err(Error::new(format!("{} still redirects after {redirects} redirects", origin(&self.url))));
            }
            redirects += 1;
            self.redirect(response.status, location)?;
        }
    }

    fn redirect(&mut self, status: u16, location: &str) -> Result<()> {
        let next = self
            .url
            .join(location)
            .map_err(|cause| format!("{} redirects to no valid URL: {cause}", origin(&self.url)))?;
        if next.origin() != self.url.origin() {
            self.headers.retain(|(name, _)| HARMLESS_HEADERS.contains(&name.as_str()));
        }
        if status == 303 && self.method != "HEAD" {
            (self.method, self.body) = ("GET".into(), Vec::new());
            self.headers.retain(|(name, _)| name != "content-type");
        }
        self.url = next;
        Ok(())
    }
}

impl Response {
    /// An answer to `request`, for [`testing::on_request`](crate::testing::on_request).
    pub fn to(request: &Request, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Self {
        let headers = headers.iter().map(|&(name, value)| (name.to_ascii_lowercase(), value.into())).collect();
        Self { url: request.url.clone(), status, headers, body: body.into() }
    }

    /// The first header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The `content-type` in lower case and without parameters; empty if there is none.
    pub fn media_type(&self) -> String {
        self.header("content-type").and_then(|it| it.split(';').next()).unwrap_or_default().trim().to_ascii_lowercase()
    }

    /// The body as JSON. A number that `T` would round is an error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        crate::json::read_bytes(self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body))
    }

    /// Fails unless the status is 2xx, with the start of the body, and `details.status`.
    pub fn error_for_status(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(QUOTED)]);
        let origin = origin(&self.url);
        let error = Error::new(format!("{origin} answered with status {}: {}", self.status, start.trim()))
            .with_detail("status", self.status);
        let headers = ["retry-after", "location"].into_iter().filter_map(|name| Some((name, self.header(name)?)));
        let error = headers.fold(error, |error, (name, value)| error.with_detail(&name.replace('-', "_"), value));
        Err(if self.status == 429 { error.with_code("rate_limited") } else { error })
    }
}

/// As much of a URL as a message may show. The rest may hold a key.
pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_has_one_content_type_and_it_is_the_authors() -> Result<()> {
        let (request, own) = (|| Request::new("PATCH", "https://a.example"), "application/merge-patch+json");
        for it in [request()?.header("Content-Type", own).json(&1)?, request()?.json(&1)?.header("content-type", own)] {
            assert_eq!(it.headers, [("content-type".into(), own.into())]);
        }
        Ok(())
    }
}
