//! A gateway in this process, for the commands that ask something and end. They call the meta-tools, as a client would.

use std::pin::pin;

use futures_util::StreamExt;
use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::{BackendKind, CallContext, Progress, Reply, Step};
use toolcrib_gateway::{Catalog, GatewayOptions, SourceState, SourceStatus};

use super::arguments::OutputFormat;
use super::failure::{Failure, Result};
use super::print::{self, string_of};
use super::progress::{Spinner, show_loading, start_download_bar};
use super::runtime::block_on;
use crate::config::Config;
use crate::host::{Additions, Host};
use crate::run_mode::RunMode;
use crate::setup::Setup;

/// How many items are asked for on each page of a list.
const PAGE_SIZE: u32 = 100;

/// A host that serves one command, and no client.
pub struct LocalGateway {
    pub host: Host,
}

/// Reads the config and runs `command`, and then waits until any child or container that it started has gone.
pub fn with_gateway(setup: Setup, command: impl AsyncFnOnce(&LocalGateway) -> Result) -> Result {
    let config = setup.read_config()?;
    with_gateway_for_config(setup, config, command)
}

/// Runs `command` under `config`, and then waits until any child or container that it started has gone.
pub fn with_gateway_for_config(
    setup: Setup,
    config: Config,
    command: impl AsyncFnOnce(&LocalGateway) -> Result,
) -> Result {
    block_on(async {
        let additions =
            Additions { mode: RunMode::Command, download_progress: Some(start_download_bar), ..Additions::default() };
        let gateway = LocalGateway { host: Host::new(setup, config, GatewayOptions::default(), additions)? };
        let outcome = command(&gateway).await;
        gateway.host.close().await;
        outcome
    })
}

impl LocalGateway {
    pub fn catalog(&self) -> &Catalog {
        self.host.gateway.catalog()
    }

    /// Loads the sources that are wanted. Unlike a client, a command waits for as long as that takes.
    pub async fn load(&self, is_wanted: impl Fn(&SourceStatus) -> bool) {
        tokio::select! {
            () = self.catalog().load(is_wanted) => {}
            () = show_loading(self.catalog().clone()) => {}
        }
    }

    pub async fn load_all_but_upstreams(&self) {
        self.load(|source| source.id.kind != BackendKind::Mcp).await;
    }

    /// Waits for plugins as long as they take, and for upstreams as long as a client's first listing would.
    pub async fn load_all(&self) {
        self.catalog().start(|_| true);
        let first_listing = self.call("list_namespaces", Value::Null);
        let _ = tokio::join!(self.load_all_but_upstreams(), first_listing);
        for source in self.catalog().sources() {
            if source.state == SourceState::Loading {
                let id = &source.id;
                let name = &id.name;
                tracing::warn!("{id} is still starting, and is left out; `toolcrib upstream list {name}` waits for it");
            }
        }
    }

    /// Loads the plugin that has the tool. If no source has its namespace, loads all plugins, so that a tool can be
    /// suggested.
    pub async fn load_for_tool(&self, tool_id: &str) {
        let namespace = tool_id.split_once(':').map(|(namespace, _)| namespace);
        let has_namespace = |source: &SourceStatus| namespace == Some(source.namespace.as_str());
        if self.catalog().sources().iter().any(has_namespace) {
            self.load(|source| source.id.kind != BackendKind::Mcp && has_namespace(source)).await;
        } else {
            self.load_all_but_upstreams().await;
        }
    }

    /// Calls a meta-tool, and shows its progress. The reply may hold an error.
    pub async fn call(&self, meta_tool: &str, input: Value) -> Result<Reply> {
        let call = async |context| self.host.gateway.call_meta_tool(meta_tool, fields(input), &context).await;
        let mut steps = pin!(CallContext::default().observe(call));
        let mut spinner = Spinner::default();
        while let Some(step) = steps.next().await {
            match step {
                Step::Done(reply) => return reply.map_err(|refusal| Failure::Failed(refusal.to_string())),
                Step::Progress(Progress::Advanced { done, total, message }) => {
                    let out_of = total.map(|total| format!("/{total}")).unwrap_or_default();
                    spinner.show(&format!("{done}{out_of} {}", message.unwrap_or_default()));
                }
                Step::Progress(_) => {}
            }
        }
        Err(Failure::Failed("the call ended without a result".into()))
    }

    /// Calls a meta-tool, and returns its result. An error in the reply is the command's failure, and is printed too if
    /// `format` is JSON.
    pub async fn call_or_fail(&self, meta_tool: &str, input: Value, format: OutputFormat) -> Result<Value> {
        let reply = self.call(meta_tool, input).await?;
        for attachment in &reply.attachments {
            let kind = attachment.get("mimeType").unwrap_or(&attachment["type"]);
            tracing::warn!("an attachment ({}) is not shown; only an MCP client gets it", string_of(kind));
        }
        let error = reply.error.clone();
        let result = Value::Object(reply.into_json());
        if let Some(error) = error {
            if format.json {
                print::json(&result)?;
            }
            return Err(error.into());
        }
        Ok(result)
    }

    /// The items under `key` on all the pages of a meta-tool's list.
    pub async fn list_all_pages(&self, meta_tool: &str, key: &str, format: OutputFormat) -> Result<Vec<Value>> {
        let mut all_items = Vec::new();
        let mut cursor = Value::Null;
        loop {
            let mut page = self.call_or_fail(meta_tool, json!({"limit": PAGE_SIZE, "cursor": cursor}), format).await?;
            if let Some(items) = page[key].as_array_mut() {
                all_items.append(items);
            }
            cursor = page["nextCursor"].take();
            if cursor.is_null() {
                return Ok(all_items);
            }
        }
    }
}
