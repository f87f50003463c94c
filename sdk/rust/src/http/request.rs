//! Building an HTTP request. `send.rs` sends it.

use serde::Serialize;
use url::Url;

use crate::{Error, Result, json};

/// How many redirects are followed unless a request says otherwise.
const MAX_REDIRECTS: u8 = 10;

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
        if name == "content-type" {
            self.remove_content_type();
        }
        self.headers.push((name, value.into()));
        self
    }

    /// Sets the body, and its `content-type`.
    #[must_use]
    pub fn body(mut self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self.header("content-type", content_type)
    }

    /// Sets the body to `value` as JSON, and the `content-type` if there is none.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        let body = json::write(value)?;
        let content_type = match self.headers.iter().find(|(name, _)| name == "content-type") {
            Some((_, content_type)) => content_type.clone(),
            None => return Ok(self.body("application/json", body)),
        };
        Ok(self.body(&content_type, body))
    }

    pub(super) fn remove_content_type(&mut self) {
        self.headers.retain(|(name, _)| name != "content-type");
    }
}

/// Gives the origin of a URL, which is as much of it as a message may show. The rest may hold a key.
pub(crate) fn display_origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_has_one_content_type_and_it_is_the_authors() -> Result<()> {
        let content_type = "application/merge-patch+json";
        let request = Request::new("PATCH", "https://a.example")?;
        let header_first = request.clone().header("Content-Type", content_type).json(&1)?;
        let body_first = request.json(&1)?.header("content-type", content_type);
        for request in [header_first, body_first] {
            assert_eq!(request.headers, [("content-type".into(), content_type.into())]);
        }
        Ok(())
    }
}
