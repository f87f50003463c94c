//! One repository of a registry: finding its URL, signing in, and sending it requests.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, Response, StatusCode};
use http_auth::ChallengeParser;
use serde_json::Value;
use toolcrib_core::{Body, Result, Secret, ToolError};
use url::Url;

use crate::credentials::{self, Credentials};
use crate::reference::Reference;
use crate::web::{self, MAX_DOCUMENT, Message, NO_METER, Web};

pub(crate) struct Repository<'a> {
    web: &'a Web,
    reference: &'a Reference,
    /// Such as `https://ghcr.io/v2/me/notes/`.
    base_url: Url,
    /// What a token is asked to allow: `pull`, or `pull,push`.
    actions: &'static str,
    /// What requests are sent with, once the registry has asked for a sign-in.
    authorization: Option<Authorization>,
}

enum Authorization {
    Basic { user: String, password: Secret },
    Bearer(Secret),
}

/// Where a registry's `WWW-Authenticate: Bearer` says to get a token.
struct TokenService {
    realm: String,
    service: String,
}

impl Authorization {
    fn header(&self) -> Result<HeaderValue> {
        let value = match self {
            Self::Basic { user, password } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.expose())))
            }
            Self::Bearer(token) => format!("Bearer {}", token.expose()),
        };
        value.parse().map_err(|_| ToolError::failed("a token holds a character that no header can"))
    }
}

impl<'a> Repository<'a> {
    pub async fn open(web: &'a Web, reference: &'a Reference, actions: &'static str) -> Result<Self> {
        let host = reference.host();
        let url_with = |scheme| {
            Url::parse(&format!("{scheme}://{host}/v2/{}/", reference.repository))
                .map_err(|cause| ToolError::failed(format!("`{host}` is no registry: {cause}")))
        };
        let plain = Self { web, reference, base_url: url_with("http")?, actions, authorization: None };
        // As for Docker, a registry on this machine may have no TLS. One that has it refuses a plain request.
        if web::is_on_loopback(&plain.base_url)
            && let Ok(response) = plain.send(Message::new(Method::GET, plain.url_of("/v2/")?)).await
            && response.status() != StatusCode::BAD_REQUEST
        {
            return Ok(plain);
        }
        Ok(Self { base_url: url_with("https")?, ..plain })
    }

    /// Gets `path` within the repository.
    pub async fn get(&mut self, path: &str, accept: &'static str) -> Result<Response<Body>> {
        let mut message = Message::new(Method::GET, self.url_of(path)?);
        message.headers.insert(ACCEPT, HeaderValue::from_static(accept));
        self.require_success_of(message).await
    }

    /// Sends `message` as [`Self::send_signed_in`] does, and fails unless the response is a success.
    pub async fn require_success_of(&mut self, message: Message) -> Result<Response<Body>> {
        let response = self.send_signed_in(message).await?;
        self.require_success(response).await
    }

    /// Sends `message`. If the registry asks for a sign-in, makes one and sends the message again.
    pub async fn send_signed_in(&mut self, message: Message) -> Result<Response<Body>> {
        // A registry may have an upload sent to another origin, which gets no credential and cannot ask for one.
        if message.url.origin() != self.base_url.origin() {
            return self.send(message).await;
        }
        let response = self.send_with_authorization(message.clone()).await?;
        let Some(challenge) = challenge_in(&response) else {
            return Ok(response);
        };
        self.authorization = self.sign_in(&challenge).await?;
        self.send_with_authorization(message).await
    }

    async fn send_with_authorization(&self, mut message: Message) -> Result<Response<Body>> {
        if let Some(authorization) = &self.authorization {
            message.headers.insert(AUTHORIZATION, authorization.header()?);
        }
        self.send(message).await
    }

    /// Answers `challenge` with the credentials that Docker has stored, if any. A token may be had without them.
    async fn sign_in(&self, challenge: &str) -> Result<Option<Authorization>> {
        let credentials = credentials::stored(&self.reference.registry).await?;
        if let Some(service) = token_service_in(challenge) {
            return self.fetch_token(&service, credentials).await;
        }
        match credentials {
            Some(Credentials::Password { user, password }) => Ok(Some(Authorization::Basic { user, password })),
            Some(Credentials::IdentityToken(_)) | None => Ok(None),
        }
    }

    async fn fetch_token(
        &self,
        service: &TokenService,
        credentials: Option<Credentials>,
    ) -> Result<Option<Authorization>> {
        let scope = format!("repository:{}:{}", self.reference.repository, self.actions);
        let parameters = [("service", service.service.as_str()), ("scope", &scope)];
        let mut message = Message::new(Method::GET, self.url_of(&service.realm)?);
        if let Some(Credentials::IdentityToken(token)) = &credentials {
            let grant = [("grant_type", "refresh_token"), ("client_id", "toolcrib"), ("refresh_token", token.expose())];
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(parameters)
                .extend_pairs(grant)
                .finish();
            message.method = Method::POST;
            message.body = form.into();
            message.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        } else {
            message.url.query_pairs_mut().extend_pairs(parameters);
        }
        if let Some(Credentials::Password { user, password }) = credentials {
            message.headers.insert(AUTHORIZATION, Authorization::Basic { user, password }.header()?);
        }

        let response = self.require_success(self.send(message).await?).await?;
        let body = web::read_body(response, MAX_DOCUMENT, NO_METER).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        Ok(token.map(|token| Authorization::Bearer(Secret::new(token))))
    }

    async fn send(&self, message: Message) -> Result<Response<Body>> {
        self.web.send(message, &self.base_url).await
    }

    async fn require_success(&self, response: Response<Body>) -> Result<Response<Body>> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = web::read_body(response, MAX_DOCUMENT, NO_METER).await.unwrap_or_default();
        let registry = &self.reference.registry;
        let mut error = web::status_error(registry, status, &body);
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                error.message += &format!("; check the name, or run `docker login {registry}`");
            }
            StatusCode::NOT_FOUND => error.message += "; check the name and the tag",
            _ => {}
        }
        Err(error)
    }

    /// The URL of `path`, which is relative to the repository's.
    pub fn url_of(&self, path: &str) -> Result<Url> {
        let url = self.base_url.join(path);
        url.map_err(|cause| ToolError::failed(format!("the registry gave an address that cannot be used: {cause}")))
    }
}

/// The `WWW-Authenticate` of a response that asks for a sign-in.
fn challenge_in(response: &Response<Body>) -> Option<String> {
    if response.status() != StatusCode::UNAUTHORIZED {
        return None;
    }
    Some(response.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?.to_owned())
}

fn token_service_in(challenge: &str) -> Option<TokenService> {
    let bearer =
        ChallengeParser::new(challenge).flatten().find(|parsed| parsed.scheme.eq_ignore_ascii_case("bearer"))?;
    let parameter = |wanted: &str| {
        let (_, value) = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.to_unescaped())
    };
    Some(TokenService { realm: parameter("realm")?, service: parameter("service").unwrap_or_default() })
}
