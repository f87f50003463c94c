//! Reading an HTTP response.

use mime::Mime;
use serde::de::DeserializeOwned;
use url::Url;

use super::request::{Request, display_origin};
use crate::{Error, Result, json};

/// How many bytes of a failed response's body its error quotes.
const MAX_QUOTED_BYTES: usize = 1000;
const TOO_MANY_REQUESTS: u16 = 429;
const UTF8_BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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

impl Response {
    /// An answer to `request`, for [`testing::on_request`](crate::testing::on_request).
    pub fn to(request: &Request, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Self {
        let headers = headers.iter().map(|&(name, value)| (name.to_ascii_lowercase(), value.into())).collect();
        Self { url: request.url.clone(), status, headers, body: body.into() }
    }

    /// The first header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(candidate, _)| candidate.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// The `content-type` in lower case and without parameters; empty if there is none.
    pub fn media_type(&self) -> String {
        let content_type = self.header("content-type").unwrap_or_default();
        let without_parameters = content_type.split(';').next().unwrap_or_default();
        without_parameters.trim().to_ascii_lowercase()
    }

    /// The `charset` parameter of the `content-type`, in lower case and without quotes. There is none
    /// if the header is missing, is malformed, or names no charset.
    pub fn charset(&self) -> Option<String> {
        let content_type = self.header("content-type")?;
        // HTTP allows white space before a semicolon, and empty parameters. The `mime` crate refuses both.
        let parts: Vec<&str> = content_type.split(';').map(str::trim).filter(|part| !part.is_empty()).collect();
        let parsed: Mime = parts.join(";").parse().ok()?;
        let charset = parsed.get_param(mime::CHARSET)?;
        Some(charset.as_str().to_ascii_lowercase())
    }

    /// The body as JSON. A number that `T` would round is an error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        json::read_bytes(self.body.strip_prefix(UTF8_BYTE_ORDER_MARK).unwrap_or(&self.body))
    }

    /// Fails unless the status is 2xx, with the start of the body, and `details.status`.
    pub fn error_for_status(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let quoted = String::from_utf8_lossy(&self.body[..self.body.len().min(MAX_QUOTED_BYTES)]);
        let origin = display_origin(&self.url);
        let message = format!("{origin} answered with status {}: {}", self.status, quoted.trim());
        let mut error = Error::new(message).with_detail("status", self.status);
        if let Some(retry_after) = self.header("retry-after") {
            error = error.with_detail("retry_after", retry_after);
        }
        if let Some(location) = self.header("location") {
            error = error.with_detail("location", location);
        }
        if self.status == TOO_MANY_REQUESTS {
            error = error.with_code("rate_limited");
        }
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_charset_is_the_content_types_parameter_of_that_name() -> Result<()> {
        let request = Request::get("https://a.example")?;
        for (content_type, expected) in [
            ("text/plain; charset=utf-8", Some("utf-8")),
            ("text/plain;Charset=\"ISO-8859-2\"", Some("iso-8859-2")),
            ("text/plain ;\tformat=flowed;; charset=koi8-r ;", Some("koi8-r")),
            ("text/plain; name=\"a;charset=koi8-r\"", None),
            ("text/plain", None),
            ("charset=utf-8", None),
        ] {
            let response = Response::to(&request, 200, &[("content-type", content_type)], "");
            assert_eq!(response.charset().as_deref(), expected, "{content_type}");
        }
        assert_eq!(Response::to(&request, 200, &[], "").charset(), None);
        Ok(())
    }
}
