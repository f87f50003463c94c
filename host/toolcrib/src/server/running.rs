//! A server that has started. Its public constructors are in `builder.rs`.

use std::sync::Arc;
use std::{fs, io};

use futures_util::future::{BoxFuture, select_all};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;
use toolcrib_console::{Activity, Console};
use toolcrib_core::json::fields;
use toolcrib_core::{
    BackendKind, CallContext, CancellationToken, Entrance, ErrorCode, JsonObject, Result, Secret, Service, Summary,
    ToolError, Transport,
};
use toolcrib_gateway::{Catalog, Gateway, GatewayOptions};
use toolcrib_mcp::{Handler, HttpOptions};
use toolcrib_telemetry::Metrics;

use super::console::WeakServer;
use super::error::Error;
use crate::config::Config;
use crate::host::{Additions, Host};
use crate::setup::Setup;
use crate::watch::FileWatcher;

/// A catalogue of tools behind the meta-tools. It follows its config and plugin folders until it is closed or dropped.
pub struct Server {
    gateway: Arc<Gateway>,
    host: Arc<Mutex<Host>>,
    file_watcher: FileWatcher,
    registry_watcher: AbortOnDropHandle<()>,
}

/// Whether a server's clients may come over HTTP.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HttpUse {
    Possible,
    Never,
}

/// What a console is made from, before there is a server for it to show.
struct ConsoleParts {
    token: Secret,
    activity: Arc<Activity>,
}

impl Server {
    pub(crate) fn start(
        setup: Setup,
        config: Config,
        mut options: GatewayOptions,
        additions: Additions,
        http_use: HttpUse,
    ) -> Result<Self, Error> {
        // The user needs somewhere to drop plugins, but a read-only home is no reason to stop.
        let _ = fs::create_dir_all(&setup.home.plugins);

        let may_use_http = http_use == HttpUse::Possible;
        let mut entrance = Entrance::default();
        // Without HTTP nobody could read the metrics, so calls do not pay for them.
        if may_use_http && config.metrics.enabled != Some(false) {
            let metrics = Arc::new(Metrics::default());
            options.observers.push(metrics.clone());
            entrance.metrics = Some(metrics);
        }
        let console_parts = config.console_token()?.map(|token| ConsoleParts { token, activity: Arc::default() });
        if let Some(parts) = &console_parts {
            options.observers.push(parts.activity.clone());
        }

        let host = Host::new(setup, config, options, additions)?;
        if host.gateway.offers("execute_code") {
            host.scripts.prepare();
        }
        // A readiness probe has to see that plugins are loading. On stdio they begin when one is needed or at the first
        // reload, so that a first call waits for no plugin but its own.
        host.gateway.catalog().start(|source| may_use_http && source.id.kind != BackendKind::Mcp);

        let gateway = host.gateway.clone();
        let approvals = host.services.approvals.clone();
        entrance.authenticator = host.authenticator();
        let host = Arc::new(Mutex::new(host));
        if let Some(ConsoleParts { token, activity }) = console_parts {
            let server = WeakServer { gateway: Arc::downgrade(&gateway), host: Arc::downgrade(&host) };
            let mut console = Console::new(&token, Arc::new(server), approvals, activity);
            console.is_behind_sign_in = entrance.authenticator.is_some();
            entrance.console = Some(Arc::new(console));
        }
        gateway.open_with(entrance);

        let file_watcher = watch_files(host.clone())?;
        let registry_watcher = AbortOnDropHandle::new(tokio::spawn(watch_registries(host.clone())));
        Ok(Self { gateway, host, file_watcher, registry_watcher })
    }

    /// Serves until `cancel` fires or no client can come any more. Several transports may run at once.
    pub async fn run(&self, transport: &dyn Transport, cancel: CancellationToken) -> io::Result<()> {
        transport.serve(self.service(), cancel).await
    }

    /// All the server's HTTP routes as a tower service, to mount in axum. The service goes by the whole path of a
    /// request, so give it to `fallback_service` or `route_service`.
    pub fn handler(&self) -> Result<Handler, Error> {
        Ok(Handler::new(self.service(), self.http_options()?)?)
    }

    /// The server as an rmcp service, for one connection on one of rmcp's transports.
    ///
    /// rmcp's transports do not sign callers in, so this fails for a server that has `auth` or an authenticator.
    #[cfg(feature = "rmcp")]
    pub fn rmcp_service(&self) -> Result<toolcrib_mcp::RmcpService, Error> {
        let message = "a server with `auth` cannot be an rmcp service, which would let anybody in; use `handler()`";
        Ok(toolcrib_mcp::RmcpService::new(self.service()).ok_or_else(|| crate::config::ConfigError::new(message))?)
    }

    /// What the config says about HTTP, for [`Http::bind`](crate::mcp::Http::bind) or [`Handler::new`].
    pub fn http_options(&self) -> Result<HttpOptions, Error> {
        let host = self.host.lock();
        Ok(host.config.http(host.setup.config_file())?)
    }

    /// What a [`Transport`] serves.
    pub fn service(&self) -> Arc<dyn Service> {
        self.gateway.clone()
    }

    /// Where sources are added and removed while the server runs.
    pub fn catalog(&self) -> &Catalog {
        self.gateway.catalog()
    }

    /// Every tool in the catalogue, by ID. The first listing waits, at most 10 seconds, for sources that are loading.
    pub async fn tools(&self) -> Vec<Summary> {
        self.gateway.summaries(&CallContext::default()).await
    }

    /// Calls a meta-tool as the caller `local`. Its input and output types are in [`meta`](crate::meta).
    pub async fn call<O: DeserializeOwned>(&self, meta_tool: &str, input: impl Serialize) -> Result<O> {
        let input: JsonObject = fields(json!(input));
        let reply = self.gateway.call_meta_tool(meta_tool, input, &CallContext::default()).await;
        let reply = reply.map_err(|refusal| ToolError::new(ErrorCode::ValidationInput, refusal.to_string()))?;
        if let Some(error) = reply.error {
            return Err(error);
        }
        serde_json::from_value(reply.structured.into()).map_err(|cause| {
            ToolError::failed(format!("the output of {meta_tool} is not of the type that was asked for: {cause}"))
        })
    }

    /// Waits until every child process and container that the server has started is gone.
    pub async fn close(self) {
        let Self { gateway, host, file_watcher, registry_watcher } = self;
        drop(file_watcher);
        drop(registry_watcher);
        let close_host = host.lock().close();
        tokio::join!(gateway.catalog().close(), close_host);
    }
}

/// Reloads the host whenever one of its files changes.
fn watch_files(host: Arc<Mutex<Host>>) -> io::Result<FileWatcher> {
    let runtime = tokio::runtime::Handle::current();
    FileWatcher::spawn(move || {
        // A reload spawns tasks, and the watcher's thread is not one of the runtime's.
        let _entered = runtime.enter();
        host.lock().reload()
    })
}

/// Applies the policy again whenever one of the embedder's registries of toolsets or skills changes.
async fn watch_registries(host: Arc<Mutex<Host>>) {
    let toolsets = host.lock().additions.toolsets.clone();
    let skills = host.lock().additions.skills.clone();
    if toolsets.is_empty() && skills.is_empty() {
        return;
    }
    loop {
        let mut changes: Vec<BoxFuture<'_, ()>> = Vec::new();
        changes.extend(toolsets.iter().map(|registry| registry.changed()));
        changes.extend(skills.iter().map(|registry| registry.changed()));
        select_all(changes).await;
        host.lock().apply_policy();
    }
}
