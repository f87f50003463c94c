//! The public [`Client`].

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::stream::BoxStream;
use toolcrib_core::{CallContext, Caller, JsonObject, Output, Result, Tool, received};

use super::options::{ClientOptions, Instance};
use super::per_caller::CallerUpstreams;
use super::status::{Event, Status};
use super::supervisor::Upstream;
use super::upstream_handle::UpstreamHandle;

/// A client of one server, whatever its transport and revision. It connects when it first has to.
/// Clones share the connection, which ends when the last of them is dropped.
#[derive(Clone)]
pub struct Client {
    per_caller: Arc<CallerUpstreams>,
    shared: UpstreamHandle,
}

impl Client {
    /// Makes a client, without starting or contacting anything.
    pub fn new(options: ClientOptions) -> Self {
        Self { per_caller: Arc::default(), shared: UpstreamHandle::new(options) }
    }

    /// The name that the client was given.
    pub fn name(&self) -> &str {
        &self.upstream().options.name
    }

    /// Connects and reads the tool list, unless the client is connected. Calls that race share one attempt.
    pub async fn connect(&self) -> Result<()> {
        self.upstream().connect().await?;
        Ok(())
    }

    /// Ends the connection, and a child with all its descendants. Pending requests fail, and past
    /// failures are forgotten. The next need connects again.
    pub async fn disconnect(&self) {
        let mut handles = self.per_caller.all();
        handles.push(self.shared.clone());
        join_all(handles.iter().map(|handle| handle.upstream.disconnect())).await;
    }

    /// Whether the client has a connection now.
    pub fn is_connected(&self) -> bool {
        self.upstream().current_connection().is_some()
    }

    /// The server's tools as they were last read, in this run or an earlier one. The client connects only
    /// if they never were.
    pub async fn list_tools(&self) -> Result<Vec<Tool>> {
        Ok(self.upstream().list_tools().await?.tools.clone())
    }

    /// Calls a tool. A call that may have reached the server is never sent again.
    pub async fn call_tool(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        let handle = self.upstream_for(context.caller())?;
        context.bound(handle.upstream.call_tool(name, args, context)).await
    }

    /// What happens from now on. A reader that falls far behind misses some events.
    pub fn events(&self) -> BoxStream<'static, Event> {
        received(self.upstream().events.subscribe())
    }

    /// How things stand now.
    pub fn status(&self) -> Status {
        self.upstream().status()
    }

    /// The upstream that callers share.
    pub(super) fn upstream(&self) -> &Arc<Upstream> {
        &self.shared.upstream
    }

    /// The upstream that makes requests for `caller`. Under [`Instance::PerCaller`], a caller that has signed in gets
    /// one of its own.
    pub(super) fn upstream_for(&self, caller: &Caller) -> Result<UpstreamHandle> {
        if self.upstream().options.instance == Instance::PerCaller && caller.is_signed_in() {
            return self.per_caller.get_or_add(caller, self.upstream());
        }
        Ok(self.shared.clone())
    }

    /// The caller's own upstream if it has one already, and otherwise the shared one.
    pub(super) fn existing_upstream_for(&self, caller: &Caller) -> UpstreamHandle {
        self.per_caller.get(caller).unwrap_or_else(|| self.shared.clone())
    }
}
