//! Signing in through a person's browser, and signing out.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::time::Duration;

use http::{Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rmcp::transport::auth::{
    AuthError, AuthorizationRequest, AuthorizationSession, CredentialStore, InMemoryCredentialStore,
};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use toolcrib_core::{CancellationToken, Result, ToolError};
use url::Url;

use super::discover;
use super::tokens::{SignIn, Tokens};
use crate::client::connection::Request;
use crate::client::fault::Fault;
use crate::client::link::Opener;
use crate::client::{Client, OAuthSettings};

/// How long a person has to sign in.
const PATIENCE: Duration = Duration::from_mins(5);

/// A sign-in that waits for a person to visit [`Login::url`].
pub struct Login {
    client: Client,
    tokens: Tokens,
    session: AuthorizationSession,
    store: InMemoryCredentialStore,
    registered_secret: Option<String>,
    url: Url,
    listener: TcpListener,
}

impl Client {
    /// Finds the server's authorization server, and registers with it if need be.
    #[doc(hidden)]
    pub async fn login(&self) -> Result<Login> {
        let tokens = self.tokens()?;
        let OAuthSettings { client_id, client_secret, client_metadata_url, mut scopes, callback_port } =
            tokens.remote.oauth.clone();
        let (challenge, failed) = (self.challenge().await?, |cause| self.failure(&cause));
        let (mut manager, store) =
            discover(&tokens.remote.url, tokens.egress.clone(), challenge.as_deref()).await.map_err(failed)?;

        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        if let Some(earlier) = tokens.load().await.ok().flatten().filter(|earlier| !earlier.wanted_scopes.is_empty()) {
            scopes.extend(earlier.scopes.into_iter().chain(earlier.wanted_scopes));
            scopes.sort();
            scopes.dedup();
        }

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, callback_port.unwrap_or(0))).await;
        let (address, listener) = listener.and_then(|it| Ok((it.local_addr()?, it))).map_err(|cause| {
            ToolError::failed(format!("the port for the browser to return to cannot be opened: {cause}"))
        })?;
        let redirect = format!("http://{address}/callback");
        let mut request =
            AuthorizationRequest::new(&redirect).with_initial_scope_selection().with_client_name("toolcrib");
        (request.client_id, request.client_metadata_url) = (client_id, client_metadata_url);
        request.client_secret = client_secret.map(|secret| secret.expose().into());
        let mut registered_secret = None;
        if request.client_id.is_none() && request.client_metadata_url.is_none() {
            // Done here, since a session would keep the secret to itself, and renewals need it.
            let registered = manager
                .register_client("toolcrib", &redirect, &scopes.iter().map(String::as_str).collect::<Vec<_>>())
                .await;
            let registered = registered.map_err(|cause| {
                ToolError::failed(format!(
                    "{}; if it registers no clients by itself, set `oauth.client_id`",
                    failed(cause)
                ))
            })?;
            registered_secret.clone_from(&registered.client_secret);
            (request.client_id, request.client_secret) = (Some(registered.client_id), registered.client_secret);
        }
        let session = AuthorizationSession::new(manager, request.with_scopes(scopes))
            .await
            .map_err(|(_, cause)| failed(cause))?;
        let url =
            Url::parse(session.get_authorization_url()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| ToolError::failed("its authorization endpoint is no web address"))?;
        Ok(Login { client: self.clone(), tokens, session, store, registered_secret, url, listener })
    }

    /// Erases the tokens, and says whether there were any.
    #[doc(hidden)]
    pub async fn logout(&self) -> Result<bool> {
        let tokens = self.tokens()?;
        if tokens.load().await.is_ok_and(|stored| stored.is_none()) {
            return Ok(false);
        }
        let _alone = tokens.lock().await?;
        tokens.save(None).await.map(|()| true)
    }

    fn tokens(&self) -> Result<Tokens> {
        let options = &self.upstream.options;
        let unfit = || {
            ToolError::failed(format!(
                "{options} has no sign-in: that needs a `url`, and no `Authorization` in `headers`"
            ))
        };
        Tokens::new(options).ok_or_else(unfit)
    }

    /// What the server says to a stranger. Some let one through the handshake.
    async fn challenge(&self) -> Result<Option<String>> {
        let (options, era, mut opened) = (&self.upstream.options, CancellationToken::new(), None);
        let ask = async {
            let connection = Opener::anonymous(options.clone()).connect(&era, |_: &str, _| {}, &mut opened).await?;
            connection.request(&Request::new("tools/list", json!({}))).await
        };
        let answer = timeout(options.startup_timeout, ask).await;
        if let Some(connection) = opened {
            connection.close().await;
        }
        match answer {
            Ok(Err(Fault::SignIn { challenge, .. })) => Ok(challenge),
            Ok(Err(fault @ Fault::Unsent(_))) => Err(fault.into_error(options)),
            _ => Ok(None),
        }
    }

    fn failure(&self, cause: &AuthError) -> ToolError {
        let options = &self.upstream.options;
        let deeper = std::error::Error::source(cause).map(|it| format!(": {it}")).unwrap_or_default();
        ToolError::failed(format!("signing in to {options} failed: {}", options.quote(&format!("{cause}{deeper}"))))
    }
}

impl Login {
    /// Where the person has to go.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Waits for the browser to return, and stores the tokens.
    pub async fn finish(self) -> Result<()> {
        let callback = timeout(PATIENCE, self.callback()).await;
        let callback = callback
            .map_err(|_| ToolError::failed(format!("nobody signed in within {} minutes", PATIENCE.as_secs() / 60)))?;
        if let Some(error) = parameter(&callback, "error") {
            let why = format!("{error} {}", parameter(&callback, "error_description").unwrap_or_default());
            return Err(self.client.failure(&AuthError::AuthorizationFailed(why)));
        }
        let exchange = async {
            self.session.handle_callback_url(callback.as_str()).await?;
            self.store.load().await?.ok_or(AuthError::AuthorizationRequired)
        };
        let credentials = exchange.await.map_err(|cause| self.client.failure(&cause))?;
        let mut stored = SignIn::default().with(credentials);
        stored.client_secret = self.registered_secret;
        let _alone = self.tokens.lock().await?;
        self.tokens.save(Some(stored)).await
    }

    /// The first request that carries this sign-in's `state`. Any page can send others.
    async fn callback(&self) -> Url {
        let (sender, mut returned) = mpsc::channel(1);
        let (state, mut connections) = (parameter(&self.url, "state"), JoinSet::new());
        loop {
            let stream = tokio::select! {
                Some(url) = returned.recv() => {
                    // So that the page is sent before the process ends.
                    let _ = timeout(Duration::from_millis(200), connections.join_all()).await;
                    return url;
                }
                Ok((stream, _)) = self.listener.accept() => stream,
            };
            let (sender, state) = (sender.clone(), state.clone());
            let answer = service_fn(move |request| {
                let url = Url::parse(&format!("http://127.0.0.1{}", request.uri())).ok();
                let is_ours =
                    url.filter(|url| parameter(url, "state") == state).is_some_and(|url| sender.try_send(url).is_ok());
                let mut page = Response::new(String::from(if is_ours {
                    "You can close this page, and return to the terminal."
                } else {
                    ""
                }));
                *page.status_mut() = if is_ours { StatusCode::OK } else { StatusCode::NOT_FOUND };
                std::future::ready(Ok::<_, Infallible>(page))
            });
            connections.spawn(http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), answer));
        }
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
