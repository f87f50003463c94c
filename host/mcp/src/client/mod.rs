//! Talking to other MCP servers.
//!
//! A [`Client`] outlives its connections. Its supervisor opens one when something needs it, and
//! replaces it when it ends. A connection speaks one revision over one link, and its inbox takes each
//! message from the server to the request that it belongs to.

mod breaker;
mod calls;
mod connection;
mod decode;
mod fault;
mod handshake;
mod hang;
mod inbox;
mod link;
mod lists;
mod manager;
mod oauth;
mod options;
mod per_caller;
mod saved_lists;
mod sharing;
mod subscriptions;
mod supervisor;
mod toolset;

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::stream::BoxStream;
use tokio_util::sync::DropGuard;
use toolcrib_core::{CallContext, Caller, JsonObject, Output, Result, Tool, received};

#[cfg(unix)]
pub use self::link::keep_child;
pub use self::manager::Manager;
pub use self::oauth::Login;
pub use self::options::{
    ClientOptions, Dial, Endpoint, Flavor, Instance, Keeper, OAuthSettings, Program, Refresh, Remote, Streams,
};
use self::per_caller::CallerClients;
use self::supervisor::Upstream;
pub use self::toolset::McpToolset;
use crate::Revision;

/// A client of one server, whatever its transport and revision. It connects when it first has to.
/// Clones share the connection, which ends when the last of them is dropped.
#[derive(Clone)]
pub struct Client {
    upstream: Arc<Upstream>,
    per_caller: Arc<CallerClients>,
    owner: Arc<DropGuard>,
}

/// Where a [`Client`] stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It will connect when something needs it.
    #[default]
    Disconnected,
    /// It is starting the server, or shaking hands.
    Connecting,
    /// It has a connection.
    Connected,
    /// Its last connection, or the attempt at one, failed.
    Failed,
}

/// What happens to a [`Client`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// It has entered this state.
    State(State),
    /// Something went wrong, in words that hold no secret.
    Error(String),
    /// The server's tools are no longer the same.
    ToolsChanged,
}

/// What there is to say about a [`Client`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Where it stands.
    pub state: State,
    /// The transport of its last connection: `stdio`, `http`, `sse` or `custom`.
    pub transport: Option<&'static str>,
    /// The revision that was spoken there.
    pub revision: Option<Revision>,
    /// The name and version that the server gave.
    pub server: Option<String>,
    /// How many tools the server last listed, the withheld ones aside.
    pub tools: usize,
    /// Why each of the others is withheld.
    pub withheld: Vec<String>,
    /// The last failure, until a connection succeeds.
    pub error: Option<String>,
    /// The last lines that a child wrote to stderr.
    pub stderr: Vec<String>,
}

impl Client {
    /// It starts and contacts nothing.
    pub fn new(options: ClientOptions) -> Self {
        let upstream = Arc::new(Upstream::new(options));
        Self { owner: Arc::new(upstream.abandoned.clone().drop_guard()), per_caller: Arc::default(), upstream }
    }

    /// The client that makes requests for `caller`: this one, or under [`Instance::PerCaller`] one of the caller's own.
    fn for_caller(&self, caller: &Caller) -> Result<Self> {
        let options = &self.upstream.options;
        if options.instance == Instance::PerCaller && caller.is_signed_in() {
            return self.per_caller.get_or_add(caller, &self.upstream);
        }
        Ok(self.clone())
    }

    /// The caller's own client if it has one already, and otherwise this one.
    fn seen_by(&self, caller: &Caller) -> Self {
        self.per_caller.get(caller).unwrap_or_else(|| self.clone())
    }

    /// Whether it has a connection, or a clone that may be about to open one.
    fn is_in_use(&self) -> bool {
        self.is_connected() || Arc::strong_count(&self.owner) > 1
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.upstream.options.name
    }

    /// Connects and reads the tool list, unless it is connected. Calls that race share one attempt.
    pub async fn connect(&self) -> Result<()> {
        self.upstream.connection().await.map(drop)
    }

    /// Ends the connection, and a child with all its descendants. Pending requests fail, and past
    /// failures are forgotten. The next need connects again.
    pub async fn disconnect(&self) {
        let callers = self.per_caller.all();
        join_all(callers.iter().chain([self]).map(|client| client.upstream.disconnect())).await;
    }

    /// Whether it has a connection now.
    pub fn is_connected(&self) -> bool {
        self.upstream.open_connection().is_some()
    }

    /// The server's tools as they were last read, in this run or an earlier one. It connects only
    /// if they never were.
    pub async fn list_tools(&self) -> Result<Vec<Tool>> {
        Ok(self.upstream.tools().await?.tools.clone())
    }

    /// Calls a tool. A call that may have reached the server is never sent again.
    pub async fn call_tool(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        let client = self.for_caller(context.caller())?;
        context.bound(client.upstream.call_tool(name, args, context)).await
    }

    /// What happens from now on. A reader that falls far behind misses some.
    pub fn events(&self) -> BoxStream<'static, Event> {
        received(self.upstream.events.subscribe())
    }

    /// How things stand now.
    pub fn status(&self) -> Status {
        self.upstream.status()
    }
}
