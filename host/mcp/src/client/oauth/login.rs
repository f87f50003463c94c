//! Signing in through a person's browser, and signing out.

use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde_json::json;
use tokio::time::timeout;
use toolcrib_core::{CancellationToken, JsonObject, Result, ToolError};
use url::Url;

use super::callback::{CallbackServer, query_parameter};
use super::discovery::discover;
use super::sign_in::SignIn;
use super::tokens::Tokens;
use crate::client::api::Client;
use crate::client::connector::{ConnectionHooks, Connector};
use crate::client::endpoint::parse_web_url;
use crate::client::options::ClientOptions;
use crate::client::request::Request;
use crate::client::request_error::RequestError;

/// How long a person has to sign in.
const SIGN_IN_MINUTES: u64 = 5;
/// What the authorization server is told that this client is called.
const CLIENT_NAME: &str = "toolcrib";

/// A sign-in that waits for a person to visit [`Login::url`].
pub struct Login {
    client: Client,
    tokens: Tokens,
    session: AuthorizationSession,
    /// Where `session` puts the tokens that it gets.
    store: InMemoryCredentialStore,
    /// The client secret, if a registration gave one.
    registered_secret: Option<String>,
    authorization_url: Url,
    callback_server: CallbackServer,
}

impl Client {
    /// Finds the server's authorization server, and registers with it if need be.
    #[doc(hidden)]
    pub async fn login(&self) -> Result<Login> {
        let options = &self.upstream().options;
        let tokens = tokens_of(options)?;
        let settings = &tokens.remote.oauth;
        let challenge = fetch_challenge(options).await?;
        let (mut manager, store) = discover(&tokens.remote.url, tokens.egress.clone(), challenge.as_deref())
            .await
            .map_err(|cause| sign_in_error(options, &cause))?;
        let scopes = choose_scopes(&tokens, &manager).await;
        let callback_server = CallbackServer::bind(settings.callback_port).await.map_err(|cause| {
            ToolError::failed(format!("the port for the browser to return to cannot be opened: {cause}"))
        })?;

        let redirect_uri = &callback_server.redirect_uri;
        let mut request =
            AuthorizationRequest::new(redirect_uri).with_initial_scope_selection().with_client_name(CLIENT_NAME);
        request.client_id = settings.client_id.clone();
        request.client_metadata_url = settings.client_metadata_url.clone();
        request.client_secret = settings.client_secret.as_ref().map(|secret| secret.expose().to_owned());
        let mut registered_secret = None;
        if request.client_id.is_none() && request.client_metadata_url.is_none() {
            // The session could register too, but would keep the secret to itself, and renewals need it.
            let registered = register_client(&mut manager, redirect_uri, &scopes, options).await?;
            registered_secret.clone_from(&registered.client_secret);
            request.client_id = Some(registered.client_id);
            request.client_secret = registered.client_secret;
        }

        let session = AuthorizationSession::new(manager, request.with_scopes(scopes))
            .await
            .map_err(|(_, cause)| sign_in_error(options, &cause))?;
        let Some(authorization_url) = parse_web_url(session.get_authorization_url()) else {
            return Err(ToolError::failed("its authorization endpoint is no web address"));
        };
        Ok(Login {
            client: self.clone(),
            tokens,
            session,
            store,
            registered_secret,
            authorization_url,
            callback_server,
        })
    }

    /// Erases the tokens, and says whether there were any.
    #[doc(hidden)]
    pub async fn logout(&self) -> Result<bool> {
        let tokens = tokens_of(&self.upstream().options)?;
        // A record that cannot be read is erased too.
        if matches!(tokens.load().await, Ok(None)) {
            return Ok(false);
        }
        let _lock = tokens.lock_record().await?;
        tokens.erase().await?;
        Ok(true)
    }
}

impl Login {
    /// Where the person has to go.
    pub fn url(&self) -> &str {
        self.authorization_url.as_str()
    }

    /// Waits for the browser to return, and stores the tokens.
    pub async fn finish(self) -> Result<()> {
        let options = &self.client.upstream().options;
        let state = query_parameter(&self.authorization_url, "state");
        let waiting = self.callback_server.wait_for_callback(state);
        let Ok(callback) = timeout(Duration::from_mins(SIGN_IN_MINUTES), waiting).await else {
            return Err(ToolError::failed(format!("nobody signed in within {SIGN_IN_MINUTES} minutes")));
        };
        let credentials = self.exchange_code(&callback).await.map_err(|cause| sign_in_error(options, &cause))?;

        let mut sign_in = SignIn::default();
        sign_in.set_credentials(credentials);
        sign_in.client_secret = self.registered_secret;
        let _lock = self.tokens.lock_record().await?;
        self.tokens.save(sign_in).await
    }

    /// Exchanges the authorization code in the URL that the browser has returned to for tokens.
    async fn exchange_code(&self, callback: &Url) -> Result<StoredCredentials, AuthError> {
        if let Some(error) = query_parameter(callback, "error") {
            let description = query_parameter(callback, "error_description").unwrap_or_default();
            return Err(AuthError::AuthorizationFailed(format!("{error} {description}")));
        }
        self.session.handle_callback_url(callback.as_str()).await?;
        self.store.load().await?.ok_or(AuthError::AuthorizationRequired)
    }
}

fn tokens_of(options: &ClientOptions) -> Result<Tokens> {
    Tokens::new(options).ok_or_else(|| {
        ToolError::failed(format!("{options} has no sign-in: that needs a `url`, and no `Authorization` in `headers`"))
    })
}

/// The `WWW-Authenticate` header with which the server turns away a client that has no token.
async fn fetch_challenge(options: &Arc<ClientOptions>) -> Result<Option<String>> {
    let connector = Connector::anonymous(options.clone());
    let hooks =
        ConnectionHooks { disconnected: CancellationToken::new(), on_notification: Arc::new(ignore_notification) };
    let mut opened = None;
    let asking = async {
        let connection = connector.connect(&hooks, &mut opened).await?;
        // Some servers let a stranger through the handshake.
        connection.request(&Request::new("tools/list", json!({}))).await
    };
    let answer = timeout(options.startup_timeout, asking).await;
    if let Some(connection) = opened {
        connection.close().await;
    }
    match answer {
        Ok(Err(RequestError::SignInRequired { challenge, .. })) => Ok(challenge),
        Ok(Err(error @ RequestError::NotSent(_))) => Err(error.into_tool_error(options)),
        _ => Ok(None),
    }
}

fn ignore_notification(_method: &str, _params: JsonObject) {}

/// The scopes from the config, or else those that the server suggests. If the server has asked for more since an
/// earlier sign-in, those and the earlier ones are added.
async fn choose_scopes(tokens: &Tokens, manager: &AuthorizationManager) -> Vec<String> {
    let mut scopes = tokens.remote.oauth.scopes.clone();
    if scopes.is_empty() {
        scopes = manager.select_initial_scopes(&[]).await;
    }
    if let Ok(Some(earlier)) = tokens.load().await
        && !earlier.wanted_scopes.is_empty()
    {
        scopes.extend(earlier.scopes);
        scopes.extend(earlier.wanted_scopes);
        scopes.sort();
        scopes.dedup();
    }
    scopes
}

async fn register_client(
    manager: &mut AuthorizationManager,
    redirect_uri: &str,
    scopes: &[String],
    options: &ClientOptions,
) -> Result<OAuthClientConfig> {
    let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
    manager.register_client(CLIENT_NAME, redirect_uri, &scopes).await.map_err(|cause| {
        let error = sign_in_error(options, &cause);
        ToolError::failed(format!("{error}; if it registers no clients by itself, set `oauth.client_id`"))
    })
}

fn sign_in_error(options: &ClientOptions, cause: &AuthError) -> ToolError {
    let reason = match std::error::Error::source(cause) {
        Some(source) => format!("{cause}: {source}"),
        None => cause.to_string(),
    };
    ToolError::failed(format!("signing in to {options} failed: {}", options.quote(&reason)))
}
