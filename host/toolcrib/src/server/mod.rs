//! A host that follows its files and is ready for clients: what `serve` runs, and what a program embeds.

mod builder;
mod config;
mod desk;
mod registry;

use std::sync::Arc;
use std::{fs, io};

use futures_util::future::{BoxFuture, select_all};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;
use toolcrib_console::{Activity, Console};
use toolcrib_core::json::fields;
use toolcrib_core::{
    BackendKind, CallContext, CancellationToken, Entrance, JsonObject, Result, Service, Summary, ToolError, Transport,
};
use toolcrib_gateway::{Catalog, Gateway, GatewayOptions};
use toolcrib_mcp::{Handler, HttpOptions};
use toolcrib_telemetry::Metrics;

pub use self::builder::Builder;
pub use self::config::{Config, Error};
use self::desk::OwnDesk;
pub use self::registry::{SkillRegistry, ToolsetRegistry};
use crate::host::{Additions, Host};
use crate::setup::Setup;
use crate::watch::Follower;

/// A catalogue of tools behind the meta-tools. It follows its config and plugin folders until it is closed or dropped.
pub struct Server {
    gateway: Arc<Gateway>,
    host: Arc<Mutex<Host>>,
    _files: Follower,
    _registries: AbortOnDropHandle<()>,
}

impl Server {
    /// One that has only what its config gives it. See [`Builder::build`].
    pub fn new(config: Config) -> Result<Self, Error> {
        Self::builder(config).build()
    }

    /// For one that has parts of your own too.
    pub fn builder(config: Config) -> Builder {
        Builder::new(config)
    }

    /// Unless it `may_use_http`, nobody could read its metrics, so calls do not pay for them.
    pub(crate) fn start(
        setup: Setup,
        config: crate::config::Config,
        mut options: GatewayOptions,
        additions: Additions,
        may_use_http: bool,
    ) -> Result<Self, Error> {
        // So that there is somewhere to drop plugins. A read-only home is no reason to stop.
        let _ = fs::create_dir_all(&setup.home.plugins);
        let metrics = (may_use_http && config.metrics.enabled != Some(false)).then(Arc::<Metrics>::default);
        let console = config.console_token()?.map(|token| (token, Arc::<Activity>::default()));
        options.observers.extend(metrics.clone().map(|it| it as _));
        options.observers.extend(console.as_ref().map(|(_, activity)| activity.clone() as _));

        let host = Host::new(setup, config, options, additions)?;
        host.gateway.offers("execute_code").then(|| host.scripts.start());
        // A probe has to see that plugins are loading. On stdio they begin when one is needed or the files are first
        // followed, so that a first call waits for no plugin but its own.
        host.gateway.catalog().start(|source| may_use_http && source.id.kind != BackendKind::Mcp);
        let (gateway, approvals, mut entrance) =
            (host.gateway.clone(), host.facilities.approvals.clone(), Entrance::default());
        (entrance.authenticator, entrance.metrics) = (host.authenticator(), metrics.map(|it| it as _));
        let host = Arc::new(Mutex::new(host));
        entrance.console = console.map(|(token, activity)| {
            let desk = OwnDesk { gateway: Arc::downgrade(&gateway), host: Arc::downgrade(&host) };
            let mut console = Console::new(&token, Arc::new(desk), approvals, activity);
            console.is_behind_sign_in = entrance.authenticator.is_some();
            Arc::new(console) as _
        });
        gateway.open_with(entrance);

        let (follower, runtime) = (host.clone(), tokio::runtime::Handle::current());
        let files = Follower::spawn(move || {
            let _inside = runtime.enter();
            follower.lock().reload()
        })?;
        let registries = AbortOnDropHandle::new(tokio::spawn(follow_registries(host.clone())));
        Ok(Self { gateway, host, _files: files, _registries: registries })
    }

    /// Serves until `cancel` fires or no client can come any more. Several transports may run at once.
    pub async fn run(&self, transport: &dyn Transport, cancel: CancellationToken) -> io::Result<()> {
        transport.serve(self.service(), cancel).await
    }

    /// All its HTTP routes as a tower service, to mount in axum. It goes by the whole path of a request,
    /// so give it to `fallback_service` or `route_service`.
    pub fn handler(&self) -> Result<Handler, Error> {
        Ok(Handler::new(self.service(), self.http_options()?)?)
    }

    /// What its config says about HTTP, for [`Http::bind`](crate::mcp::Http::bind) or [`Handler::new`].
    pub fn http_options(&self) -> Result<HttpOptions, Error> {
        let host = self.host.lock();
        Ok(host.config.http(host.setup.config_file())?)
    }

    /// What a [`Transport`] serves.
    pub fn service(&self) -> Arc<dyn Service> {
        self.gateway.clone()
    }

    /// Where sources are added and removed while it runs.
    pub fn catalog(&self) -> &Catalog {
        self.gateway.catalog()
    }

    /// Every tool in the catalogue, by ID. The first listing waits, at most 10 seconds, for sources that are loading.
    pub async fn tools(&self) -> Vec<Summary> {
        self.gateway.summaries(&CallContext::default()).await
    }

    /// Calls a meta-tool as the caller `local`. Its input and output types are in [`meta`](crate::meta).
    pub async fn call<O: serde::de::DeserializeOwned>(
        &self,
        meta_tool: &str,
        input: impl serde::Serialize,
    ) -> Result<O> {
        let input: JsonObject = fields(json!(input));
        let reply = self.gateway.call_meta_tool(meta_tool, input, &CallContext::default()).await;
        let reply =
            reply.map_err(|refusal| ToolError::new(toolcrib_core::ErrorCode::ValidationInput, refusal.to_string()))?;
        reply.error.map_or(Ok(()), Err)?;
        let misfit =
            |why| ToolError::failed(format!("the output of {meta_tool} is not of the type that was asked for: {why}"));
        serde_json::from_value(reply.structured.into()).map_err(misfit)
    }

    /// Waits until every child process and container that it has started is gone.
    pub async fn close(self) {
        let Self { gateway, host, _files: files, _registries: registries } = self;
        drop((files, registries));
        let closing = host.lock().close();
        tokio::join!(gateway.catalog().close(), closing);
    }
}

async fn follow_registries(host: Arc<Mutex<Host>>) {
    let (toolsets, skills) = {
        let additions = &host.lock().additions;
        (additions.toolsets.clone(), additions.skills.clone())
    };
    while toolsets.len() + skills.len() > 0 {
        let changes: Vec<BoxFuture<'_, ()>> =
            toolsets.iter().map(|it| it.changed()).chain(skills.iter().map(|it| it.changed())).collect();
        select_all(changes).await;
        host.lock().apply_policy();
    }
}
