//! One repository of a registry, and signing in to it when it asks.

use std::collections::HashMap;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use serde_json::Value;
use toolcrib_core::{Body, Digest, Result, Secret, ToolError};
use url::Url;

use crate::Reference;
use crate::credentials::Credentials;
use crate::web::{self, MAX_DOCUMENT, Message, Meter, Web};

pub(crate) struct Repository<'a> {
    web: &'a Web,
    reference: &'a Reference,
    /// Ends in `/v2/NAME/`.
    base: Url,
    /// What a token is asked to allow: `pull`, or `pull,push`.
    actions: &'static str,
    authorization: Option<Secret>,
}

impl<'a> Repository<'a> {
    pub async fn open(web: &'a Web, reference: &'a Reference, actions: &'static str) -> Result<Self> {
        let host = if reference.registry == "docker.io" { "registry-1.docker.io" } else { &reference.registry };
        let url = |scheme| {
            let base = format!("{scheme}://{host}/v2/{}/", reference.repository);
            Url::parse(&base).map_err(|why| ToolError::failed(format!("`{host}` is no registry: {why}")))
        };
        let mut base = url("http")?;
        // As for Docker, one on this machine may have no TLS. One that has it refuses a plain request.
        let probe = web.send(Message::new(Method::GET, join(&base, "/v2/")?), true);
        if !web::is_loopback(&base) || !probe.await.is_ok_and(|it| it.status() != StatusCode::BAD_REQUEST) {
            base = url("https")?;
        }
        Ok(Self { web, reference, base, actions, authorization: None })
    }

    /// The manifest under a tag or a digest.
    pub async fn manifest(&mut self, version: &str, media_types: &[&str]) -> Result<Vec<u8>> {
        let url = join(&self.base, &format!("manifests/{version}"))?;
        let response = self.succeed(Method::GET, &url, (ACCEPT, &media_types.join(", ")), Bytes::new()).await?;
        let bytes = web::read(response, MAX_DOCUMENT, &|_, _| {}).await?;
        match version.strip_prefix("sha256:").and_then(|hex| hex.parse().ok()) {
            Some(digest) => verified(bytes, &digest),
            None => Ok(bytes),
        }
    }

    pub async fn blob(&mut self, digest: &Digest, limit: usize, meter: Meter<'_>) -> Result<Vec<u8>> {
        let response = self
            .succeed(Method::GET, &join(&self.base, &format!("blobs/{digest}"))?, (ACCEPT, "*/*"), Bytes::new())
            .await?;
        verified(web::read(response, limit, meter).await?, digest)
    }

    pub async fn put_manifest(&mut self, version: &str, media_type: &str, manifest: Bytes) -> Result<()> {
        let url = join(&self.base, &format!("manifests/{version}"))?;
        self.succeed(Method::PUT, &url, (CONTENT_TYPE, media_type), manifest).await.map(drop)
    }

    /// Sends nothing if the registry has it already.
    pub async fn put_blob(&mut self, digest: &Digest, blob: Bytes) -> Result<()> {
        let (there, uploads) = (join(&self.base, &format!("blobs/{digest}"))?, join(&self.base, "blobs/uploads/")?);
        if self.send(Method::HEAD, &there, (ACCEPT, "*/*"), Bytes::new()).await?.status().is_success() {
            return Ok(());
        }
        let begun = self.succeed(Method::POST, &uploads, (http::header::CONTENT_LENGTH, "0"), Bytes::new()).await?;
        let mut url = web::location(&begun, &uploads)
            .ok_or_else(|| ToolError::failed("the registry did not say where to upload"))?;
        url.query_pairs_mut().append_pair("digest", &digest.to_string());
        self.succeed(Method::PUT, &url, (CONTENT_TYPE, "application/octet-stream"), blob).await.map(drop)
    }

    async fn succeed(
        &mut self,
        method: Method,
        url: &Url,
        header: (HeaderName, &str),
        body: Bytes,
    ) -> Result<Response<Body>> {
        let response = self.send(method, url, header, body).await?;
        self.expect_success(response).await
    }

    async fn expect_success(&self, response: Response<Body>) -> Result<Response<Body>> {
        let (registry, status) = (&self.reference.registry, response.status());
        web::expect_success(response, registry).await.map_err(|mut error| {
            error.message += &match status {
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                    format!("; check the name, or run `docker login {registry}`")
                }
                StatusCode::NOT_FOUND => "; check the name and the tag".into(),
                _ => String::new(),
            };
            error
        })
    }

    async fn send(
        &mut self,
        method: Method,
        url: &Url,
        (name, value): (HeaderName, &str),
        body: Bytes,
    ) -> Result<Response<Body>> {
        let (is_own, mut has_signed_in) = (url.origin() == self.base.origin(), false);
        loop {
            let mut message = Message { body: body.clone(), ..Message::new(method.clone(), url.clone()) };
            message.headers.insert(name.clone(), header(value)?);
            message.headers.extend(self.authorization.as_ref().filter(|_| is_own).map(authorization).transpose()?);
            let response = self.web.send(message, web::is_loopback(&self.base)).await?;
            let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok()).map(String::from);
            match challenge.filter(|_| response.status() == StatusCode::UNAUTHORIZED && is_own && !has_signed_in) {
                Some(challenge) => (self.authorization, has_signed_in) = (self.sign_in(&challenge).await?, true),
                None => return Ok(response),
            }
        }
    }

    async fn sign_in(&self, challenge: &str) -> Result<Option<Secret>> {
        let credentials = Credentials::stored(&self.reference.registry).await?;
        let (basic, asked) = (credentials.as_ref().and_then(Credentials::basic), parameters(challenge));
        let is_bearer = challenge.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("bearer"));
        let Some(realm) = asked.get("realm").filter(|_| is_bearer) else { return Ok(basic) };

        let scope = format!("repository:{}:{}", self.reference.repository, self.actions);
        let pairs = [("service", asked.get("service").copied().unwrap_or_default()), ("scope", &scope)];
        let mut message = Message::new(Method::GET, join(&self.base, realm)?);
        if let Some(Credentials::IdentityToken(token)) = &credentials {
            let own = [("grant_type", "refresh_token"), ("client_id", "toolcrib"), ("refresh_token", token.expose())];
            let form =
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).extend_pairs(own).finish();
            (message.method, message.body) = (Method::POST, form.into());
            message.headers.insert(CONTENT_TYPE, header("application/x-www-form-urlencoded")?);
        } else {
            message.url.query_pairs_mut().extend_pairs(pairs);
            message.headers.extend(basic.as_ref().map(authorization).transpose()?);
        }
        let response = self.expect_success(self.web.send(message, web::is_loopback(&self.base)).await?).await?;
        let answer: Value =
            serde_json::from_slice(&web::read(response, MAX_DOCUMENT, &|_, _| {}).await?).unwrap_or_default();
        Ok(answer["token"]
            .as_str()
            .or(answer["access_token"].as_str())
            .map(|token| Secret::new(format!("Bearer {token}"))))
    }
}

/// The `name="value"` pairs of a challenge.
fn parameters(challenge: &str) -> HashMap<String, &str> {
    let parts: Vec<_> = challenge.split('"').collect();
    let name =
        |before: &str| before.trim_end().trim_end_matches('=').rsplit([' ', ',']).next().map(str::to_ascii_lowercase);
    parts.chunks_exact(2).filter_map(|pair| Some((name(pair[0])?, pair[1]))).collect()
}

fn join(base: &Url, path: &str) -> Result<Url> {
    base.join(path).map_err(|why| ToolError::failed(format!("the registry gave an address that cannot be used: {why}")))
}

fn header(value: &str) -> Result<HeaderValue> {
    value.parse().map_err(|_| ToolError::failed("a token holds a character that no header can"))
}

fn authorization(value: &Secret) -> Result<(HeaderName, HeaderValue)> {
    Ok((AUTHORIZATION, header(value.expose())?))
}

fn verified(bytes: Vec<u8>, expected: &Digest) -> Result<Vec<u8>> {
    match Digest::of(&bytes) {
        actual if actual == *expected => Ok(bytes),
        actual => Err(ToolError::failed(format!(
            "the registry sent something with the digest {actual} in place of {expected}"
        ))),
    }
}
