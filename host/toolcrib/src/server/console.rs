//! A running server, as the console sees it.

use std::sync::Weak;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcrib_console::ServerView;
use toolcrib_core::{
    BackendKind, CallContext, Caller, CancellationToken, JsonObject, Refusal, Reply, Service, ToolError, async_trait,
};
use toolcrib_gateway::{Gateway, SourceState, SourceStatus};

use crate::config::ServerSandbox;
use crate::host::Host;
use crate::upstreams::{UpstreamEntry, describe_level};

/// The console's way to the server. Its references are weak, since the gateway holds the console.
pub(super) struct WeakServer {
    pub gateway: Weak<Gateway>,
    pub host: Weak<Mutex<Host>>,
}

#[async_trait]
impl ServerView for WeakServer {
    fn identity(&self) -> Value {
        let info = self.gateway.upgrade().map(|gateway| gateway.info(&CallContext::default())).unwrap_or_default();
        json!({"name": info.name, "version": info.version})
    }

    async fn ask(&self, meta_tool: &str, input: JsonObject) -> Result<Reply, Refusal> {
        let gateway = self.gateway.upgrade().ok_or_else(ToolError::cancelled)?;
        let cancel = CancellationToken::new();
        let _cancel_on_drop = cancel.clone().drop_guard();
        gateway.call_meta_tool(meta_tool, input, &CallContext::new(Caller::Console, cancel)).await
    }

    fn sources(&self) -> Vec<Value> {
        let Some(host) = self.host.upgrade() else { return Vec::new() };
        let host = host.lock();
        host.gateway.catalog().sources().into_iter().map(|source| describe_source(&host, source)).collect()
    }
}

fn describe_source(host: &Host, source: SourceStatus) -> Value {
    let is_plugin = source.id.kind == BackendKind::Provider;
    let plugin = if is_plugin { host.plugins.installed().get(&*source.id.name) } else { None };
    let mut grants = plugin.map(|plugin| plugin.planned.settings.grants()).unwrap_or_default();
    let upstream = if source.id.kind == BackendKind::Mcp { host.upstreams.entries.get(&*source.id.name) } else { None };
    let sandbox = upstream.and_then(UpstreamEntry::sandbox);
    if let Some(ServerSandbox::Confined(allow)) = sandbox {
        grants = allow.describe();
    }
    let (state, error) = match source.state {
        SourceState::Failed(reason) => ("failed", Some(reason)),
        SourceState::Ready => ("ready", None),
        SourceState::Loading => ("loading", None),
        _ => ("idle", None),
    };
    json!({
        "name": source.id.name,
        "kind": source.id.kind,
        "namespace": source.namespace,
        "state": state,
        "error": error,
        "tools": source.tools,
        "grants": grants,
        "sandbox": sandbox.map(describe_level),
    })
}
