//! A server's tools as a source for the catalogue.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use toolcrib_core::json::fields;
use toolcrib_core::{
    Backend, CallContext, Caller, CancellationToken, ErrorCode, Inquiry, JsonObject, ListKind, LiveList, Notice,
    Output, ResourcesAndPrompts, Result, Subscription, Tool, ToolError, async_trait, received,
};

use super::api::Client;
use super::endpoint::Endpoint;
use super::options::ClientOptions;
use crate::wire::RpcError;

type Filter = dyn Fn(&Tool) -> bool + Send + Sync;

/// The tools of one MCP server, as a [`Backend`]. Nothing is opened until something needs it.
pub struct McpToolset {
    client: Client,
    owns_client: bool,
    filters: Vec<Box<Filter>>,
}

impl McpToolset {
    /// Makes a toolset with a client of its own. Closing the toolset disconnects that client.
    pub fn new(name: impl Into<String>, endpoint: Endpoint) -> Self {
        Self::with_options(ClientOptions::new(name, endpoint))
    }

    /// Makes a toolset with a client of its own that has these `options`. Closing the toolset disconnects that client.
    pub fn with_options(options: ClientOptions) -> Self {
        Self { owns_client: true, ..Self::over(Client::new(options)) }
    }

    /// Makes a toolset over a client that others may use too. Closing the toolset leaves the client as it is.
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

    fn passes_filters(&self, tool: &Tool) -> bool {
        self.filters.iter().all(|filter| filter(tool))
    }
}

#[async_trait]
impl Backend for McpToolset {
    async fn list_tools(&self, cancel: &CancellationToken) -> Result<Vec<Tool>> {
        let Some(listed) = cancel.run_until_cancelled(self.client.list_tools()).await else {
            return Err(ToolError::cancelled());
        };
        let mut tools = listed?;
        tools.retain(|tool| self.passes_filters(tool));
        Ok(tools)
    }

    async fn prepare(&self, cancel: &CancellationToken) -> Result<()> {
        cancel.run_until_cancelled(self.client.connect()).await.ok_or_else(ToolError::cancelled)?
    }

    async fn call(&self, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        if !self.filters.is_empty() {
            self.prepare(context.cancellation()).await?;
            let list = self.client.upstream().list_tools().await?;
            let is_in_toolset = list.tools.iter().any(|tool| tool.name() == name && self.passes_filters(tool));
            if !is_in_toolset {
                let message = format!("there is no tool `{name}` in this toolset");
                return Err(ToolError::new(ErrorCode::ToolNotFound, message));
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
        *self.client.upstream().lists.edition.borrow()
    }

    async fn changed(&self, known: u64) {
        // The sender lives as long as `self`.
        let _ = self.client.upstream().lists.edition.subscribe().wait_for(|&edition| edition != known).await;
    }

    fn revalidate(&self) {
        self.client.upstream().revalidate_tools();
    }

    async fn confirm(&self) {
        self.client.upstream().confirm_tools().await;
    }
}

#[async_trait]
impl ResourcesAndPrompts for McpToolset {
    async fn list(&self, kind: ListKind, afresh: bool, caller: &Caller) -> Result<Arc<[JsonObject]>> {
        let handle = self.client.existing_upstream_for(caller);
        handle.upstream.list_items(kind, afresh).await
    }

    fn has_linked(&self, uri: &str, caller: &Caller) -> bool {
        let handle = self.client.existing_upstream_for(caller);
        handle.upstream.history.lock().has_link(uri)
    }

    async fn inquire(&self, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject> {
        let is_completion = inquiry.is_completion;
        let handle = self.client.upstream_for(context.caller())?;
        match context.bound(handle.upstream.inquire(inquiry, context)).await {
            // The gateway declares completions for all its servers, so one that has none has nothing to suggest.
            Err(error) if is_completion && is_no_such_method(&error) => {
                Ok(fields(serde_json::json!({"completion": {"values": []}})))
            }
            answer => answer,
        }
    }

    async fn subscribe(&self, uri: &str, caller: &Caller) -> Result<Subscription> {
        let handle = self.client.upstream_for(caller)?;
        handle.upstream.subscribe(uri).await
    }

    fn notices(&self) -> BoxStream<'static, Notice> {
        received(self.client.upstream().notifications.notices.subscribe())
    }
}

/// Whether `error` carries the JSON-RPC error of a server that lacks the method.
fn is_no_such_method(error: &ToolError) -> bool {
    let Some(details) = &error.details else { return false };
    details.get("error").is_some_and(|rpc_error| rpc_error["code"] == RpcError::NO_SUCH_METHOD)
}
