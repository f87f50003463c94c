//! The meta-tools from the shell, for the commands that ask something and end.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::Value;
use tokio::runtime::Builder;
use toolcrib_core::json::fields;
use toolcrib_core::{BackendKind, CallContext, Progress, Reply, Step};
use toolcrib_gateway::{Catalog, SourceState, SourceStatus};

use super::stderr::Spinner;
use super::{Failure, Result, block_on, print};
use crate::config::Config;
use crate::host::{Additions, Host};
use crate::setup::Setup;

/// How long a wait lasts before it is shown. Reading the cache takes less.
const NOTICEABLE: Duration = Duration::from_millis(100);

pub struct Shell {
    pub host: Host,
}

impl Shell {
    /// Runs `command`, and then waits until any child or container that it started has gone.
    pub fn run(setup: Setup, command: impl AsyncFnOnce(&Self) -> Result) -> Result {
        let config = setup.read_config()?;
        Self::with_config(setup, config, command)
    }

    pub fn with_config(setup: Setup, config: Config, command: impl AsyncFnOnce(&Self) -> Result) -> Result {
        block_on(Builder::new_current_thread(), async {
            let shell = Self {
                host: Host::new(
                    setup,
                    config,
                    Default::default(),
                    Additions { is_a_command: true, ..Additions::default() },
                )?,
            };
            let outcome = command(&shell).await;
            shell.host.close().await;
            outcome
        })
    }

    pub fn catalog(&self) -> &Catalog {
        self.host.gateway.catalog()
    }

    /// Unlike a client, a command waits for as long as loading takes.
    pub async fn load(&self, wanted: impl Fn(&SourceStatus) -> bool) {
        tokio::select! {
            () = self.catalog().load(wanted) => {}
            () = show_loading(self.catalog().clone()) => {}
        }
    }

    /// Waits for plugins as long as they take, and for upstreams as long as a client's first listing would.
    pub async fn load_all(&self) {
        self.catalog().start(|_| true);
        let first_listing = self.call("list_namespaces", Value::Null);
        let _ = tokio::join!(self.load(|source| source.id.kind != BackendKind::Mcp), first_listing);
        for source in self.catalog().sources().iter().filter(|source| source.state == SourceState::Loading) {
            let (id, name) = (&source.id, &source.id.name);
            tracing::warn!("{id} is still starting, and is left out; `toolcrib upstream list {name}` waits for it");
        }
    }

    /// Loads the plugin of the tool `id`. If it has no source, loads all plugins, so that one can be suggested.
    pub async fn load_for(&self, id: &str) {
        let is_own = |source: &SourceStatus| id.split_once(':').is_some_and(|(it, _)| it == source.namespace.as_str());
        let has_own = self.catalog().sources().iter().any(is_own);
        self.load(|source| source.id.kind != BackendKind::Mcp && (!has_own || is_own(source))).await;
    }

    /// Calls a meta-tool, and shows its progress.
    pub async fn call(&self, meta_tool: &str, input: Value) -> Result<Reply> {
        let call = async |context| self.host.gateway.call_meta_tool(meta_tool, fields(input), &context).await;
        let (mut steps, mut spinner) = (pin!(CallContext::default().observe(call)), Spinner::default());
        while let Some(step) = steps.next().await {
            match step {
                Step::Done(reply) => return reply.map_err(|refusal| Failure::Failed(refusal.to_string())),
                Step::Progress(Progress::Advanced { done, total, message }) => {
                    let total = total.map(|total| format!("/{total}")).unwrap_or_default();
                    spinner.show(&format!("{done}{total} {}", message.unwrap_or_default()));
                }
                Step::Progress(_) => {}
            }
        }
        Err(Failure::Failed("the call ended without a result".into()))
    }

    /// A meta-tool's result. If it fails, that is the command's failure, which `json` also prints.
    pub async fn ask(&self, meta_tool: &str, input: Value, json: bool) -> Result<Value> {
        let reply = self.call(meta_tool, input).await?;
        for attachment in &reply.attachments {
            let kind = attachment.get("mimeType").unwrap_or(&attachment["type"]);
            tracing::warn!("an attachment ({}) is not shown; only an MCP client gets it", print::text(kind));
        }
        let (error, result) = (reply.error.clone(), Value::Object(reply.into_json()));
        let Some(error) = error else { return Ok(result) };
        if json {
            print::json(&result)?;
        }
        Err(error.into())
    }

    /// What is under `key` on all the pages of a meta-tool's list.
    pub async fn list(&self, meta_tool: &str, key: &str, json: bool) -> Result<Vec<Value>> {
        let (mut all, mut cursor) = (Vec::new(), Value::Null);
        loop {
            let mut page = self.ask(meta_tool, serde_json::json!({"limit": 100, "cursor": cursor}), json).await?;
            all.extend(page[key].as_array_mut().into_iter().flat_map(std::mem::take));
            cursor = page["nextCursor"].take();
            if cursor.is_null() {
                return Ok(all);
            }
        }
    }
}

/// Shows on a terminal which sources are loading, until it is dropped.
pub async fn show_loading(catalog: Catalog) {
    let (mut changes, mut spinner) = (catalog.changes(), Spinner::default());
    tokio::time::sleep(NOTICEABLE).await;
    loop {
        let sources = catalog.sources();
        let loading: Vec<_> =
            sources.iter().filter(|it| it.state == SourceState::Loading).map(|it| &*it.id.name).collect();
        match loading.as_slice() {
            [] => spinner = Spinner::default(),
            names => spinner.show(&format!("loading {}", names.join(", "))),
        }
        // The catalogue is held here, so its signal cannot end.
        let _ = changes.changed().await;
    }
}

/// Shows on a terminal that `what` is being compiled, for as long as `work` takes.
pub async fn while_compiling<T>(what: &str, work: impl Future<Output = T>) -> T {
    let (mut work, mut spinner) = (pin!(work), Spinner::default());
    if let Ok(quick) = tokio::time::timeout(NOTICEABLE, &mut work).await {
        return quick;
    }
    spinner.show(&format!("compiling {what}"));
    work.await
}
