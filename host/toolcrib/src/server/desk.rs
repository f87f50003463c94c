//! A running server, as the console sees it.

use std::sync::Weak;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcrib_console::Desk;
use toolcrib_core::{
    BackendKind, CallContext, Caller, CancellationToken, JsonObject, Refusal, Reply, Service, ToolError, async_trait,
};
use toolcrib_gateway::{Gateway, SourceState, SourceStatus};

use crate::host::Host;

/// Weak, since the gateway holds the console.
pub(super) struct OwnDesk {
    pub gateway: Weak<Gateway>,
    pub host: Weak<Mutex<Host>>,
}

#[async_trait]
impl Desk for OwnDesk {
    fn identity(&self) -> Value {
        let info = self.gateway.upgrade().map(|it| it.info(&CallContext::default())).unwrap_or_default();
        json!({"name": info.name, "version": info.version})
    }

    async fn ask(&self, meta_tool: &str, input: JsonObject) -> Result<Reply, Refusal> {
        let (gateway, cancel) = (self.gateway.upgrade().ok_or_else(ToolError::cancelled)?, CancellationToken::new());
        let _stop_if_dropped = cancel.clone().drop_guard();
        gateway.call_meta_tool(meta_tool, input, &CallContext::new(Caller::Console, cancel)).await
    }

    fn sources(&self) -> Vec<Value> {
        let Some(host) = self.host.upgrade() else { return Vec::new() };
        let host = host.lock();
        let describe = |SourceStatus { id, namespace, state, tools, .. }| {
            let plugin = host.plugins.installed().get(&*id.name).filter(|_| id.kind == BackendKind::Provider);
            let grants = plugin.map(|it| it.planned.settings.grants()).unwrap_or_default();
            let (state, error) = match state {
                SourceState::Failed(why) => ("failed", Some(why)),
                SourceState::Ready => ("ready", None),
                SourceState::Loading => ("loading", None),
                _ => ("idle", None),
            };
            json!({
                "name": id.name, "kind": id.kind, "namespace": namespace, "state": state, "error": error, "tools": tools,
                "grants": grants,
            })
        };
        host.gateway.catalog().sources().into_iter().map(describe).collect()
    }
}
