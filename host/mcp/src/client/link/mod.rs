//! The transports to a server.

mod child;
#[cfg(unix)]
mod keeper;
mod legacy;
mod pacing;
mod pipe;
mod streamable;
mod web;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::HeaderName;
use toolcrib_core::{CancellationToken, JsonObject, async_trait};

use self::child::Tail;
#[cfg(unix)]
pub use self::keeper::keep_child;
use self::legacy::LegacySse;
use self::pipe::Pipe;
use self::streamable::Streamable;
use self::web::Web;
pub(super) use self::web::{full, read_body};
use super::connection::Connection;
use super::fault::Fault;
use super::inbox::Inbox;
use super::oauth::Tokens;
use super::{ClientOptions, Endpoint, Flavor, Remote};
use crate::Revision;
use crate::wire::Outbox;

/// How many bytes may wait for a server that does not read.
const MAX_UNSENT: usize = 64 << 20;

/// A message, and what HTTP says about it beside its body.
#[derive(Default)]
pub(super) struct Outgoing<'a> {
    pub body: Vec<u8>,
    /// If it is a request.
    pub id: Option<u64>,
    pub revision: Option<Revision>,
    pub method: &'a str,
    pub subject: Option<&'a str>,
    pub mirrored: &'a [(HeaderName, String)],
}

/// Carries messages to a server, and the server's to an [`Inbox`].
#[async_trait]
pub(super) trait Link: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether each request has a stream of its own.
    fn has_streams(&self) -> bool {
        false
    }

    /// Sends a message. Where a request has its own stream, this also reads that, up to the answer.
    async fn send(&self, message: Outgoing<'_>) -> Result<(), Fault>;

    /// Waits until the server has taken what was sent first. One that is being installed takes its time.
    async fn until_reading(&self) {}

    /// Opens the way for what the server says unasked, where there is none yet.
    async fn listen(&self, _revision: Revision) {}

    /// Tidies up, once the inbox has closed.
    async fn close(&self) {}
}

/// Opens connections to one server.
pub(super) struct Opener {
    options: Arc<ClientOptions>,
    pub tokens: Option<Arc<Tokens>>,
    /// Older servers on stdio hang or exit when anything comes before `initialize`. One that has is spared from then on.
    is_spared_probing: AtomicBool,
    pub stderr: Tail,
}

impl Opener {
    pub fn new(options: Arc<ClientOptions>) -> Self {
        Self { tokens: Tokens::new(&options).map(Arc::new), ..Self::anonymous(options) }
    }

    /// One that sends no token, to learn what the server asks of a stranger.
    pub fn anonymous(options: Arc<ClientOptions>) -> Self {
        Self { tokens: None, options, is_spared_probing: AtomicBool::new(false), stderr: Tail::default() }
    }

    /// Opens a connection that ends with `era`, and shakes hands. `opened` has it from the start, so
    /// that it can be closed whatever becomes of this future.
    pub async fn connect(
        &self,
        era: &CancellationToken,
        listener: impl Fn(&str, JsonObject) + Clone + Send + Sync + 'static,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>, Fault> {
        let Endpoint::Remote(Remote { flavor: wanted, .. }, _) = self.options.endpoint else {
            // Set beforehand, since a hang ends with this future being dropped.
            if self.options.revision.is_none() && !self.is_spared_probing.swap(true, Ordering::Relaxed) {
                let probed = self.connect_as(None, true, era, listener.clone(), opened).await;
                let Some(upset) = opened.as_ref().filter(|it| probed.is_err() && it.inbox.failure().is_some()) else {
                    self.is_spared_probing.store(false, Ordering::Relaxed);
                    return probed;
                };
                upset.close().await;
            }
            return self.connect_as(None, false, era, listener, opened).await;
        };
        let first = self.connect_as(wanted, wanted != Some(Flavor::Sse), era, listener.clone(), opened).await;
        match &first {
            Err(Fault::Status { status, .. })
                if wanted.is_none() && matches!(status.as_u16(), 400 | 404 | 405 | 406 | 415 | 501) =>
            {
                opened.take().inspect(|connection| connection.inbox.closed.cancel());
                match self.connect_as(Some(Flavor::Sse), false, era, listener, opened).await {
                    // It is no server of that kind either, and the first answer says more.
                    Err(Fault::Status { .. } | Fault::Unusable(_)) => first,
                    second => second,
                }
            }
            _ => first,
        }
    }

    async fn connect_as(
        &self,
        flavor: Option<Flavor>,
        probes: bool,
        era: &CancellationToken,
        listener: impl Fn(&str, JsonObject) + Send + Sync + 'static,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>, Fault> {
        let (outbox, drain) = Outbox::new(MAX_UNSENT);
        let inbox = Arc::new(Inbox::new(self.options.clone(), outbox, era.child_token(), Box::new(listener)));
        let link: Arc<dyn Link> = match &self.options.endpoint {
            Endpoint::Program(program, keeper) => Arc::new(child::start(program, *keeper, &inbox, &self.stderr)?),
            Endpoint::Custom(dial) => {
                let streams =
                    dial.dial().await.map_err(|cause| Fault::Unsent(format!("cannot be reached: {cause}")))?;
                Arc::new(Pipe::over(streams, &inbox))
            }
            Endpoint::Remote(remote, egress) => {
                let web = Web::new(remote, egress.clone(), self.tokens.clone(), self.options.clone());
                match flavor {
                    Some(Flavor::Sse) => Arc::new(LegacySse::open(web, &inbox).await?),
                    _ => Arc::new(Streamable::new(web, &inbox)),
                }
            }
        };
        let connection = opened.insert(Connection::new(inbox, link, drain));
        connection.shake_hands(probes).await.map(|()| connection.clone())
    }
}
