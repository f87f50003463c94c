//! Routes a request under `/console` to a file or to the API, and decides who may use the API.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::{HeaderMap, Method, Request, Response, StatusCode};
use toolcrib_core::{Approvals, HttpRoutes, Secret, async_trait};

use crate::activity::Activity;
use crate::api::Api;
use crate::assets;
use crate::response::{HttpError, build_response, json_response};
use crate::server::ServerView;

/// The console of one server.
pub struct Console {
    /// The hash of the console's token. BLAKE3 hashes are compared in constant time.
    token_digest: blake3::Hash,
    api: Api,
    /// Whether even the page, which holds only the sign-in form, is sent with the status 401 if the token is missing.
    pub is_behind_sign_in: bool,
}

impl Console {
    /// Makes a console that gives its data only to requests with `token`.
    pub fn new(
        token: &Secret,
        server: Arc<dyn ServerView>,
        approvals: Arc<dyn Approvals>,
        activity: Arc<Activity>,
    ) -> Self {
        let token_digest = blake3::hash(token.expose().trim().as_bytes());
        Self { token_digest, api: Api { server, approvals, activity }, is_behind_sign_in: false }
    }

    fn serve_asset(&self, path: &str, request: &Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        if request.method() != Method::GET {
            return Err(HttpError::not_found());
        }
        let asset = assets::find(path).ok_or_else(HttpError::not_found)?;
        let is_page = path.is_empty();
        let needs_sign_in = is_page && self.is_behind_sign_in && !self.has_valid_token(request.headers());
        let status = if needs_sign_in { StatusCode::UNAUTHORIZED } else { StatusCode::OK };
        Ok(build_response(status, asset.media_type, asset.text.into()))
    }

    async fn serve_api(&self, path: &str, request: &Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        if !is_same_origin(request.headers()) {
            return Err(HttpError::new(StatusCode::FORBIDDEN, "only the console's own page may ask this"));
        }
        if !self.has_valid_token(request.headers()) {
            return Err(HttpError::new(StatusCode::UNAUTHORIZED, "this needs the console's own token"));
        }
        let body = self.api.handle(path, request).await?;
        Ok(json_response(StatusCode::OK, &body))
    }

    fn has_valid_token(&self, headers: &HeaderMap) -> bool {
        let Some(authorization) = headers.get(AUTHORIZATION) else {
            return false;
        };
        let Some(token) = authorization.as_bytes().strip_prefix(b"Bearer ") else {
            return false;
        };
        blake3::hash(token.trim_ascii()) == self.token_digest
    }
}

#[async_trait]
impl HttpRoutes for Console {
    async fn respond(&self, request: Request<Bytes>) -> Response<Bytes> {
        let path = request.uri().path().strip_prefix("/console").unwrap_or_default().trim_matches('/');
        let outcome = match path.strip_prefix("api/") {
            Some(api_path) => self.serve_api(api_path, &request).await,
            None => self.serve_asset(path, &request),
        };
        outcome.unwrap_or_else(HttpError::into_response)
    }
}

/// Whether a request comes from the console's own page, or from no web page at all.
///
/// No cookie is involved, so a browser does not add the token to another site's requests. This check keeps such a site
/// out even if it has come by the token.
fn is_same_origin(headers: &HeaderMap) -> bool {
    if let Some(origin) = header_text(headers, ORIGIN.as_str()) {
        let Some((_scheme, origin_host)) = origin.split_once("://") else {
            return false;
        };
        if header_text(headers, HOST.as_str()) != Some(origin_host) {
            return false;
        }
    }
    matches!(header_text(headers, "sec-fetch-site"), None | Some("same-origin" | "none"))
}

/// The value of a header. One that is present but is not text counts as empty, and not as absent.
fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let value = headers.get(name)?;
    Some(value.to_str().unwrap_or_default())
}
