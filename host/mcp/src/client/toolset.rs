//! A server's tools as a source for the catalogue.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use toolcrib_core::json::fields;
use toolcrib_core::{
    Backend, CallContext, Caller, CancellationToken, ErrorCode, Inquiry, JsonObject, ListKind, LiveList, Notice,
    Output, ResourcesAndPrompts, Result, Subscription, Tool, ToolError, async_trait, received,
};

use super::{Client, ClientOptions, Endpoint};
use crate::wire::RpcError;

type Filter = dyn Fn(&Tool) -> bool + Send + Sync;

/// The tools of one MCP server, as a [`Backend`]. Nothing is opened until something needs it.
pub struct McpToolset {
    client: Client,
    owns_client: bool,
    filters: Vec<Box<Filter>>,
}

impl McpToolset {
    /// Over a client of its own, which closing it disconnects.
    pub fn new(name: impl Into<String>, endpoint: Endpoint) -> Self {
        Self { owns_client: true, ..Self::over(Client::new(ClientOptions::new(name, endpoint))) }
    }

    /// Over a client that others may use too. Closing it leaves the client as it is.
    pub fn over(client: Client) -> Self {
        Self { client, owns_client: false, filters: Vec::new() }
    }

    /// Keeps only the tools that pass `predicate`. The others can be neither listed nor called.
    #[must_use]
    pub fn filter(mut self, predicate: impl Fn(&Tool) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Box::new(predicate));
        self
    }

    /// Keeps only the tools with these names.
    #[must_use]
    pub fn only(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        self.filter(move |tool| names.iter().any(|name| name == tool.name()))
    }

    fn admits(&self, tool: &Tool) -> bool {
        self.filters.iter().all(|filter| filter(tool))
    }
}

#[async_trait]
impl Backend for McpToolset {
    async fn list_tools(&self, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        let mut tools =
            cancel.run_until_cancelled(self.client.list_tools()).await.ok_or_else(ToolError::cancelled)??;
        tools.retain(|tool| self.admits(tool));
        Ok(tools)
    }

    async fn prepare(&self, cancel: &CancellationToken) -> Result<()> {
        cancel.run_until_cancelled(self.client.connect()).await.ok_or_else(ToolError::cancelled)?
    }

    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        if !self.filters.is_empty() {
            self.prepare(context.cancellation()).await?;
            if !self.client.upstream.tools().await?.tools.iter().any(|tool| tool.name() == name && self.admits(tool)) {
                return Err(ToolError::new(
                    ErrorCode::ToolNotFound,
                    format!("there is no tool `{name}` in this toolset"),
                ));
            }
        }
        self.client.call_tool(name, args, context).await
    }

    async fn health(&self, cancel: &CancellationToken) -> Result<()> {
        self.prepare(cancel).await
    }

    async fn close(&self) {
        if self.owns_client {
            self.client.disconnect().await;
        }
    }

    fn live_list(&self) -> Option<&dyn LiveList> {
        Some(self)
    }

    fn resources_and_prompts(&self) -> Option<&dyn ResourcesAndPrompts> {
        Some(self)
    }
}

#[async_trait]
impl LiveList for McpToolset {
    fn edition(&self) -> u64 {
        *self.client.upstream.lists.edition.borrow()
    }

    async fn changed(&self, known: u64) {
        // The sender lives as long as `self`.
        let _ = self.client.upstream.lists.edition.subscribe().wait_for(|&edition| edition != known).await;
    }

    fn revalidate(&self) {
        self.client.upstream.revalidate();
    }

    async fn confirm(&self) {
        self.client.upstream.confirm_tools().await;
    }
}

#[async_trait]
impl ResourcesAndPrompts for McpToolset {
    async fn list(&self, kind: ListKind, afresh: bool, caller: &Caller) -> Result<Arc<[JsonObject]>> {
        self.client.seen_by(caller).upstream.items(kind, afresh).await
    }

    fn has_linked(&self, uri: &str, caller: &Caller) -> bool {
        self.client.seen_by(caller).upstream.traces.lock().links.iter().any(|link| link == uri)
    }

    async fn inquire(&self, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject> {
        let lacks_method = |error: &ToolError| {
            error
                .details
                .as_ref()
                .and_then(|it| it.get("error"))
                .is_some_and(|it| it["code"] == RpcError::NO_SUCH_METHOD)
        };
        let is_completion = inquiry.is_completion;
        let client = self.client.for_caller(context.caller())?;
        match context.bound(client.upstream.inquire(inquiry, context)).await {
            // We declare completions for all, so a server that has none has nothing to suggest.
            Err(error) if is_completion && lacks_method(&error) => {
                Ok(fields(serde_json::json!({"completion": {"values": []}})))
            }
            answer => answer,
        }
    }

    async fn subscribe(&self, uri: &str, caller: &Caller) -> Result<Subscription> {
        self.client.for_caller(caller)?.upstream.subscribe(uri).await
    }

    fn notices(&self) -> BoxStream<'static, Notice> {
        received(self.client.upstream.notices.subscribe())
    }
}
