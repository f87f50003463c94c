//! Puts the parts together and serves them.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::OnceCell;
use toolcrib_core::text::{clip, nearest};
use toolcrib_core::{
    BadRequest, CallContext, CancellationToken, Docs, Index, JsonObject, Middleware, Reply, Result, Runner, Service,
    ServiceInfo, Tool, ToolDocs, ToolError, ToolId, async_trait,
};

use crate::catalog::{Catalog, Searcher, Snapshot};
use crate::local;
use crate::meta::{self, AnyMetaTool};
use crate::pipeline::Pipeline;

/// How long the first listing or search waits for sources that are still loading.
const FIRST_LISTING_WAIT: Duration = Duration::from_secs(10);
/// How many namespaces a model is told about by name.
const NAMED_NAMESPACES: usize = 40;

/// How a [`Gateway`] behaves.
#[non_exhaustive]
pub struct GatewayOptions {
    /// The name that clients see.
    pub name: String,
    /// The version that clients see.
    pub version: String,
    /// The time limit of a call whose source sets none.
    pub timeout: Duration,
    /// How many calls tools may make on behalf of one request.
    pub max_tool_calls: usize,
    /// The [meta-tools](crate::META_TOOLS) that are switched off.
    pub disabled: BTreeSet<String>,
    /// What stands around every call, outermost first.
    pub middleware: Vec<Arc<dyn Middleware>>,
    /// Where notes and examples come from.
    pub docs: Arc<dyn Docs>,
}

impl Default for GatewayOptions {
    fn default() -> Self {
        Self {
            name: "toolcrib".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            timeout: Duration::from_secs(30),
            max_tool_calls: 64,
            disabled: BTreeSet::new(),
            middleware: Vec::new(),
            docs: Arc::new(SourceDocs),
        }
    }
}

/// The catalogue behind the meta-tools.
pub struct Gateway {
    pub(crate) catalog: Catalog,
    pub(crate) runner: Arc<dyn Runner>,
    pub(crate) searcher: Searcher,
    pub(crate) docs: Arc<dyn Docs>,
    meta_tools: Vec<&'static dyn AnyMetaTool>,
    name: String,
    version: String,
    first_listing: OnceCell<()>,
}

impl Gateway {
    /// A gateway whose catalogue holds only `local:ping`.
    pub fn new(options: GatewayOptions, index: Arc<dyn Index>) -> Arc<Self> {
        let GatewayOptions { name, version, timeout, max_tool_calls, disabled, middleware, docs } = options;
        let catalog = Catalog::default();
        catalog.insert([local::source()]);
        Arc::new_cyclic(|gateway: &Weak<Self>| Self {
            runner: Arc::new(Pipeline {
                catalog: catalog.clone(),
                middleware,
                timeout,
                max_tool_calls,
                toolbox: gateway.clone(),
            }),
            catalog,
            searcher: Searcher::new(index),
            docs,
            meta_tools: meta::ALL.into_iter().filter(|tool| !disabled.contains(tool.name())).collect(),
            name,
            version,
            first_listing: OnceCell::new(),
        })
    }

    /// Where sources are added and removed.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The call pipeline.
    pub fn runner(&self) -> &Arc<dyn Runner> {
        &self.runner
    }

    /// The catalogue, for a listing or a search. The first of these waits for sources to load, and
    /// later ones take what there is.
    pub(crate) async fn listing(&self, context: &CallContext) -> Arc<Snapshot> {
        let _pause = context.pause();
        self.catalog.start(|_| true);
        let wait = || tokio::time::timeout(FIRST_LISTING_WAIT, self.catalog.load(|_| true)).map(drop);
        self.first_listing.get_or_init(wait).await;
        self.catalog.snapshot()
    }

    /// A sentence that tells a model what there is to search for. It waits for nothing.
    pub(crate) fn name_namespaces(&self, context: &CallContext) -> String {
        let snapshot = self.catalog.snapshot();
        let mut namespaces = BTreeSet::from_iter(snapshot.namespaces(context.scope()));
        if context.scope().is_everything() {
            namespaces.extend(snapshot.sources.iter().filter(|it| it.is_pending()).map(|it| &it.namespace));
        }
        let named: Vec<_> = namespaces.iter().take(NAMED_NAMESPACES).map(|it| it.as_str()).collect();
        match namespaces.len() - named.len() {
            0 => format!("Namespaces: {}.", named.join(", ")),
            more => format!("Namespaces: {}, and {more} more.", named.join(", ")),
        }
    }
}

#[async_trait]
impl Service for Gateway {
    fn info(&self, context: &CallContext) -> ServiceInfo {
        let mut lines = vec!["This server holds a catalogue of tools, each with an ID like `namespace:name`.".into()];
        lines.extend(self.meta_tools.iter().filter_map(|tool| tool.advice()).map(String::from));
        lines.push(self.name_namespaces(context));

        let mut info = ServiceInfo::default();
        (info.name, info.version, info.instructions) = (self.name.clone(), self.version.clone(), lines.join("\n"));
        info
    }

    async fn list_tools(&self, context: &CallContext) -> Result<Vec<Tool>, BadRequest> {
        let tools = self.meta_tools.iter().map(|tool| Tool::new(tool.definition(self, context)));
        tools.collect::<Result<_>>().map_err(|error| BadRequest(error.message))
    }

    async fn call_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<Reply, BadRequest> {
        let Some(tool) = self.meta_tools.iter().find(|tool| tool.name() == name) else {
            let hint = match nearest(name, self.meta_tools.iter().map(|tool| tool.name())) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "tools in the catalogue are called through run_tool".into(),
            };
            return Err(BadRequest(format!("unknown tool `{}`; {hint}", clip(name, 200))));
        };
        let call = AssertUnwindSafe(tool.call(self, args, context)).catch_unwind();
        let call = call.map(|result| result.map_err(|_| ToolError::internal("a panic, which the log shows")));
        context.bound(call).await.unwrap_or_else(|error| Ok(error.into()))
    }
}

/// The docs that came with a tool.
struct SourceDocs;

#[async_trait]
impl Docs for SourceDocs {
    async fn docs(&self, _id: &ToolId, tool: &Tool, _cancel: &CancellationToken) -> Result<ToolDocs> {
        Ok(tool.docs().clone())
    }
}
