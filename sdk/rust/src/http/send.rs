//! Sending an HTTP request, and following its redirects.

use url::Url;

use super::request::{Request, display_origin};
use super::response::Response;
use crate::{Error, Result, host};

/// The headers that a request keeps when it is redirected to another origin. Any other may be a secret.
const CROSS_ORIGIN_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];

const MOVED_PERMANENTLY: u16 = 301;
const FOUND: u16 = 302;
const SEE_OTHER: u16 = 303;
const TEMPORARY_REDIRECT: u16 = 307;
const PERMANENT_REDIRECT: u16 = 308;

impl Request {
    /// Sends the request, and reads the whole response. An origin that is not granted is `permission_denied`.
    pub fn send(mut self) -> Result<Response> {
        let method = self.method.clone();
        let outcome = self.send_and_follow_redirects();
        if self.method == method {
            return outcome;
        }

        // Only a 303 changes the method. A 303 says that the write is done, so nobody must think that it failed.
        outcome.and_then(Response::error_for_status).map_err(|mut error| {
            error.message = format!(
                "the {method} was accepted with status 303, so do not send it again. Its result could not be read: {}",
                error.message
            );
            error
        })
    }

    fn send_and_follow_redirects(&mut self) -> Result<Response> {
        let mut redirects = 0;
        loop {
            check_scheme_and_credentials(&self.url)?;
            let response = host::send(self)?;
            if !self.follows_status(response.status) {
                return Ok(response);
            }
            let Some(location) = response.header("location") else {
                return Ok(response);
            };
            if redirects == self.max_redirects {
                let origin = display_origin(&self.url);
                return Err(Error::new(format!("{origin} still redirects after {redirects} redirects")));
            }
            redirects += 1;
            self.apply_redirect(response.status, location)?;
        }
    }

    /// Whether `status` is a redirect that this request follows.
    fn follows_status(&self, status: u16) -> bool {
        if self.max_redirects == 0 {
            return false;
        }
        match status {
            // A 301 or a 302 does not say whether a write was done. It often leads to a sign-in page, which would pass
            // for success.
            MOVED_PERMANENTLY | FOUND => matches!(self.method.as_str(), "GET" | "HEAD"),
            SEE_OTHER | TEMPORARY_REDIRECT | PERMANENT_REDIRECT => true,
            _ => false,
        }
    }

    /// Turns this request into the one that a redirect asks for.
    fn apply_redirect(&mut self, status: u16, location: &str) -> Result<()> {
        let next_url = self
            .url
            .join(location)
            .map_err(|cause| format!("{} redirects to no valid URL: {cause}", display_origin(&self.url)))?;
        if next_url.origin() != self.url.origin() {
            self.headers.retain(|(name, _)| CROSS_ORIGIN_HEADERS.contains(&name.as_str()));
        }
        if status == SEE_OTHER && self.method != "HEAD" {
            self.method = "GET".into();
            self.body = Vec::new();
            self.remove_content_type();
        }
        self.url = next_url;
        Ok(())
    }
}

fn check_scheme_and_credentials(url: &Url) -> Result<()> {
    let is_http = matches!(url.scheme(), "http" | "https");
    let has_credentials = !url.username().is_empty() || url.password().is_some();
    if !is_http || has_credentials {
        return Err(Error::invalid_input(
            "a URL must start with http:// or https://, and hold no user name or password",
        ));
    }
    Ok(())
}
