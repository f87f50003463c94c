//! Opening a connection: choosing the transport, and trying again in an older way if the server needs that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::StatusCode;
use toolcrib_core::CancellationToken;

use super::connection::Connection;
use super::endpoint::{Endpoint, Flavor};
use super::handshake::{HandshakeOrder, shake_hands};
use super::inbox::{Inbox, NotificationHandler};
use super::oauth::Tokens;
use super::options::ClientOptions;
use super::request_error::RequestError;
use super::transport::{
    ClientTransport, HttpClient, LegacySse, MAX_UNSENT_BYTES, Pipe, StderrTail, StreamableHttp, start_child,
};
use crate::wire::Outbox;

/// The statuses with which a server that has only HTTP+SSE may turn down a POST to its stream's URL.
const LEGACY_SERVER_STATUSES: [StatusCode; 6] = [
    StatusCode::BAD_REQUEST,
    StatusCode::NOT_FOUND,
    StatusCode::METHOD_NOT_ALLOWED,
    StatusCode::NOT_ACCEPTABLE,
    StatusCode::UNSUPPORTED_MEDIA_TYPE,
    StatusCode::NOT_IMPLEMENTED,
];

/// Opens connections to one server.
pub(super) struct Connector {
    options: Arc<ClientOptions>,
    pub tokens: Option<Arc<Tokens>>,
    /// Older servers on stdio hang or exit when anything comes before `initialize`. This is set once the server has.
    needs_initialize_first: AtomicBool,
    pub stderr: StderrTail,
}

/// What the owner of a new connection gives to it.
pub(super) struct ConnectionHooks {
    /// The connection ends when this is cancelled.
    pub disconnected: CancellationToken,
    pub on_notification: NotificationHandler,
}

impl Connector {
    pub fn new(options: Arc<ClientOptions>) -> Self {
        Self { tokens: Tokens::new(&options).map(Arc::new), ..Self::anonymous(options) }
    }

    /// A connector that sends no token, to learn what the server asks of a stranger.
    pub fn anonymous(options: Arc<ClientOptions>) -> Self {
        Self { tokens: None, options, needs_initialize_first: AtomicBool::new(false), stderr: StderrTail::default() }
    }

    /// Opens a connection and shakes hands. The connection is put into `opened` before the handshake, so that it can
    /// be closed whatever becomes of this future.
    pub async fn connect(
        &self,
        hooks: &ConnectionHooks,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>, RequestError> {
        let Endpoint::Remote(remote, _) = &self.options.endpoint else {
            return self.connect_over_pipe(hooks, opened).await;
        };
        match remote.flavor {
            Some(Flavor::Streamable) => self.open(remote.flavor, HandshakeOrder::DiscoverFirst, hooks, opened).await,
            Some(Flavor::Sse) => self.open(remote.flavor, HandshakeOrder::InitializeFirst, hooks, opened).await,
            None => self.connect_over_either_flavor(hooks, opened).await,
        }
    }

    /// Tries `server/discover` first, and starts the server again without it if that makes the server hang or exit.
    async fn connect_over_pipe(
        &self,
        hooks: &ConnectionHooks,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>, RequestError> {
        // The flag is set beforehand and cleared afterwards, since a hang ends with this future being dropped.
        if self.options.revision.is_none() && !self.needs_initialize_first.swap(true, Ordering::Relaxed) {
            let result = self.open(None, HandshakeOrder::DiscoverFirst, hooks, opened).await;
            if result.is_err()
                && let Some(connection) = opened.as_ref()
                && connection.inbox.failure().is_some()
            {
                connection.close().await;
            } else {
                self.needs_initialize_first.store(false, Ordering::Relaxed);
                return result;
            }
        }
        self.open(None, HandshakeOrder::InitializeFirst, hooks, opened).await
    }

    /// Tries streamable HTTP, and then HTTP+SSE if the server's status suggests that.
    async fn connect_over_either_flavor(
        &self,
        hooks: &ConnectionHooks,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>, RequestError> {
        let streamable = self.open(Some(Flavor::Streamable), HandshakeOrder::DiscoverFirst, hooks, opened).await;
        if !streamable.as_ref().is_err_and(suggests_legacy_server) {
            return streamable;
        }
        if let Some(connection) = opened.take() {
            connection.inbox.closed.cancel();
        }
        match self.open(Some(Flavor::Sse), HandshakeOrder::InitializeFirst, hooks, opened).await {
            // The server does not speak HTTP+SSE either, and its first answer says more.
            Err(RequestError::HttpStatus { .. } | RequestError::BadAnswer(_)) => streamable,
            legacy => legacy,
        }
    }

    /// Makes one try at a connection. `flavor` matters only for a remote server.
    async fn open(
        &self,
        flavor: Option<Flavor>,
        order: HandshakeOrder,
        hooks: &ConnectionHooks,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>, RequestError> {
        let (outbox, drain) = Outbox::new(MAX_UNSENT_BYTES);
        let closed = hooks.disconnected.child_token();
        let inbox = Arc::new(Inbox::new(self.options.clone(), outbox, closed, hooks.on_notification.clone()));
        let transport = self.open_transport(flavor, &inbox).await?;
        let connection = Connection::new(inbox, transport, drain);
        *opened = Some(connection.clone());
        shake_hands(&connection, order).await?;
        Ok(connection)
    }

    async fn open_transport(
        &self,
        flavor: Option<Flavor>,
        inbox: &Arc<Inbox>,
    ) -> Result<Arc<dyn ClientTransport>, RequestError> {
        let transport: Arc<dyn ClientTransport> = match &self.options.endpoint {
            Endpoint::Program(program, keeper) => Arc::new(start_child(program, keeper, inbox, &self.stderr).await?),
            Endpoint::Custom(dial) => {
                let dialled = dial.dial().await;
                let streams = dialled.map_err(|cause| RequestError::NotSent(format!("cannot be reached: {cause}")))?;
                Arc::new(Pipe::over_streams(streams, inbox))
            }
            Endpoint::Remote(remote, egress) => {
                let http = HttpClient::new(remote, egress.clone(), self.tokens.clone(), self.options.clone());
                match flavor {
                    Some(Flavor::Sse) => Arc::new(LegacySse::open(http, inbox).await?),
                    Some(Flavor::Streamable) | None => Arc::new(StreamableHttp::new(http, inbox)),
                }
            }
        };
        Ok(transport)
    }
}

fn suggests_legacy_server(error: &RequestError) -> bool {
    matches!(error, RequestError::HttpStatus { status, .. } if LEGACY_SERVER_STATUSES.contains(status))
}
