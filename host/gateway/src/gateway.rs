//! Puts the parts together.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::OnceCell;
use toolcrib_core::{
    Approvals, BackendKind, CallContext, CancellationToken, Docs, Entrance, Index, Middleware, Observer, Pattern,
    Result, Runner, Summary, Tool, ToolDocs, ToolError, ToolId, Toolbox, async_trait,
};

use crate::cache::{Cache, Caching};
use crate::catalog::{Catalog, Refresher, Searcher, Snapshot, SourceStatus};
use crate::direct::Direct;
use crate::executors::Executors;
use crate::local;
use crate::meta::{self, AnyMetaTool, Replacement};
use crate::pipeline::Pipeline;
use crate::policy::{LivePolicy, Policy};
use crate::rate_limit::RateLimit;
use crate::witness::Observers;

/// How long the first listing or search waits for sources that are still loading.
pub(crate) const FIRST_LISTING_WAIT: Duration = Duration::from_secs(10);
/// How many namespaces a model is told about by name.
const NAMED_NAMESPACES: usize = 40;

type WrapRunner = Box<dyn FnOnce(Arc<dyn Runner>) -> Arc<dyn Runner> + Send>;

/// How a [`Gateway`] behaves.
#[non_exhaustive]
pub struct GatewayOptions {
    /// The name that clients see.
    pub name: String,
    /// The version that clients see.
    pub version: String,
    /// What one request may use.
    pub limits: RequestLimits,
    /// The [meta-tools](crate::META_TOOLS) that are switched off.
    pub disabled: BTreeSet<String>,
    /// The tools that are shown to clients as tools of their own.
    pub direct: Vec<Pattern>,
    /// Whether clients are told when tools change.
    pub announces_tools: bool,
    /// How long changes must have stopped before clients are told.
    pub debounce: Duration,
    /// What stands around every call, outermost first.
    pub middleware: Vec<Arc<dyn Middleware>>,
    /// How often each caller may run tools and scripts. It stands outside the other middleware.
    pub rate_limit: Option<Arc<RateLimit>>,
    /// What is told of every call.
    pub observers: Vec<Arc<dyn Observer>>,
    /// Which results are given again.
    pub caching: Caching,
    /// Where notes and examples come from.
    pub docs: Arc<dyn Docs>,
    /// What is asked before each listing and search.
    pub refresher: Option<Arc<dyn Refresher>>,
    /// What answers in place of a meta-tool, by its name.
    pub replacements: BTreeMap<String, Replacement>,
    /// Is given the pipeline, and gives what every call goes to instead.
    pub runner: Option<WrapRunner>,
    /// Where questions wait. Without it, only a client that stays on the line can confirm a call.
    pub approvals: Option<Arc<dyn Approvals>>,
    /// Tells it from other servers that share `approvals`, and whose tools may have the same IDs.
    pub realm: String,
    /// The first policy.
    pub policy: Policy,
}

impl Default for GatewayOptions {
    fn default() -> Self {
        Self {
            name: "toolcrib".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            limits: RequestLimits::default(),
            disabled: BTreeSet::new(),
            direct: Vec::new(),
            announces_tools: true,
            debounce: Duration::from_millis(150),
            middleware: Vec::new(),
            rate_limit: None,
            observers: Vec::new(),
            caching: Caching::default(),
            docs: Arc::new(SourceDocs),
            refresher: None,
            replacements: BTreeMap::new(),
            runner: None,
            approvals: None,
            realm: String::new(),
            policy: Policy::default(),
        }
    }
}

/// What one request may use. It can ask for less.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RequestLimits {
    /// The time of a script, and of a call whose source sets no limit.
    pub timeout: Duration,
    /// The calls that scripts and tools make on its behalf.
    pub max_tool_calls: usize,
    /// The steps of a chain.
    pub max_chain_steps: usize,
    /// The bytes that a script prints.
    pub max_output: usize,
}

impl Default for RequestLimits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(30), max_tool_calls: 64, max_chain_steps: 8, max_output: 1 << 20 }
    }
}

/// The catalogue behind the meta-tools.
pub struct Gateway {
    pub(crate) catalog: Catalog,
    pub(crate) runner: Arc<dyn Runner>,
    pub(crate) observers: Observers,
    pub(crate) rate_limit: Option<Arc<RateLimit>>,
    pub(crate) searcher: Searcher,
    pub(crate) docs: Arc<dyn Docs>,
    pub(crate) approvals: Option<Arc<dyn Approvals>>,
    pub(crate) realm: String,
    /// Whether a run could be waiting though there are no rules now. It is found out when that first matters.
    pub(crate) has_had_rules: OnceCell<AtomicBool>,
    pub(crate) policy: LivePolicy,
    pub(crate) meta_tools: Vec<&'static dyn AnyMetaTool>,
    pub(crate) direct: Direct,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) limits: RequestLimits,
    pub(crate) executors: Executors,
    /// Itself, for the scripts that it runs.
    pub(crate) toolbox: Weak<dyn Toolbox>,
    pub(crate) announces_tools: bool,
    pub(crate) debounce: Duration,
    pub(crate) entrance: OnceLock<Entrance>,
    refresher: Option<Arc<dyn Refresher>>,
    pub(crate) replacements: BTreeMap<String, Replacement>,
    first_listing: OnceCell<()>,
    first_direct_listing: OnceCell<()>,
}

impl Gateway {
    /// A gateway whose catalogue holds only `local:ping`.
    pub fn new(options: GatewayOptions, index: Arc<dyn Index>) -> Arc<Self> {
        let (catalog, policy) = (Catalog::default(), LivePolicy::new(Arc::new(options.policy).into()));
        let (observers, wrap) = (Observers(options.observers.into()), options.runner.unwrap_or(Box::new(|own| own)));
        catalog.insert([local::source()]);
        let mut middleware = options.middleware;
        if let Some(rate_limit) = &options.rate_limit {
            middleware.insert(0, rate_limit.clone());
        }
        Arc::new_cyclic(|gateway: &Weak<Self>| Self {
            runner: wrap(Arc::new(Pipeline {
                catalog: catalog.clone(),
                policy: policy.clone(),
                middleware,
                observers: observers.clone(),
                cache: Cache::new(options.caching),
                limits: options.limits,
                toolbox: gateway.clone(),
            })),
            catalog,
            observers,
            rate_limit: options.rate_limit,
            searcher: Searcher::new(index),
            docs: options.docs,
            approvals: options.approvals,
            realm: options.realm,
            has_had_rules: OnceCell::new(),
            policy,
            meta_tools: meta::ALL.into_iter().filter(|tool| !options.disabled.contains(tool.name())).collect(),
            name: options.name,
            version: options.version,
            direct: Direct::new(options.direct),
            limits: options.limits,
            executors: Executors::default(),
            toolbox: gateway.clone(),
            announces_tools: options.announces_tools,
            debounce: options.debounce,
            entrance: OnceLock::new(),
            refresher: options.refresher,
            replacements: options.replacements,
            first_listing: OnceCell::new(),
            first_direct_listing: OnceCell::new(),
        })
    }

    /// Where sources are added and removed.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Where the executors of `execute_code` are set. At first there are none.
    pub fn executors(&self) -> &Executors {
        &self.executors
    }

    /// The call pipeline.
    pub fn runner(&self) -> &Arc<dyn Runner> {
        &self.runner
    }

    /// Says what transports put at the door. Only the first call counts.
    pub fn open_with(&self, entrance: Entrance) {
        self.entrance.get_or_init(|| entrance);
    }

    /// Whether clients have the meta-tool `name`.
    pub fn offers(&self, name: &str) -> bool {
        self.meta_tool(name).is_some()
    }

    /// Every tool in the context's scope, by ID.
    pub async fn summaries(&self, context: &CallContext) -> Vec<Summary> {
        self.listing(context).await.tools(context.scope(), |_| true).map(|route| route.summary()).collect()
    }

    pub(crate) fn meta_tool(&self, name: &str) -> Option<&'static dyn AnyMetaTool> {
        self.meta_tools.iter().copied().find(|tool| tool.name() == name)
    }

    /// The catalogue, for a listing or a search. The first of these waits for sources to load, and
    /// later ones take what there is.
    pub(crate) async fn listing(&self, context: &CallContext) -> Arc<Snapshot> {
        let _pause = context.pause();
        self.survey(&self.first_listing, |_| true).await
    }

    /// The same, for a listing of the direct tools.
    pub(crate) async fn direct_listing(&self) -> Arc<Snapshot> {
        self.survey(&self.first_direct_listing, |source| self.direct.concerns(source)).await
    }

    async fn survey(&self, first: &OnceCell<()>, wanted: impl Fn(&SourceStatus) -> bool) -> Arc<Snapshot> {
        if let Some(refresher) = &self.refresher {
            let late = |_| Err(ToolError::timeout(FIRST_LISTING_WAIT));
            match tokio::time::timeout(FIRST_LISTING_WAIT, refresher.refresh(&self.catalog)).await.unwrap_or_else(late)
            {
                // What it has added is to be shown now.
                Ok(()) => drop(
                    tokio::time::timeout(FIRST_LISTING_WAIT, self.catalog.load(|it| it.id.kind == BackendKind::Local))
                        .await,
                ),
                Err(error) => tracing::warn!("the catalogue was not refreshed: {error}"),
            }
        }
        self.catalog.start(&wanted);
        let wait = || {
            tokio::time::timeout(FIRST_LISTING_WAIT, self.catalog.load(&wanted))
                .map(|_| self.catalog.stop_expecting(&wanted))
        };
        first.get_or_init(wait).await;
        let snapshot = self.catalog.snapshot();
        let looked_at = snapshot.open.iter().zip(&snapshot.sources).filter(|(_, status)| wanted(status));
        looked_at.filter_map(|(source, _)| source.backend.live_list()).for_each(|list| list.revalidate());
        snapshot
    }

    /// A sentence that tells a model what there is to search for. It waits for nothing.
    pub(crate) fn name_namespaces(&self, context: &CallContext) -> String {
        let snapshot = self.catalog.snapshot();
        let mut namespaces = BTreeSet::from_iter(snapshot.namespaces(context.scope()));
        let pending = snapshot.sources.iter().filter(|it| it.is_pending()).map(|it| &it.namespace);
        namespaces.extend(pending.filter(|namespace| context.scope().reaches(namespace)));
        let named: Vec<_> = namespaces.iter().take(NAMED_NAMESPACES).map(|it| it.as_str()).collect();
        match namespaces.len() - named.len() {
            0 => format!("Namespaces: {}.", named.join(", ")),
            more => format!("Namespaces: {}, and {more} more.", named.join(", ")),
        }
    }
}

/// Runs `work` until it ends, panics, or its request is cancelled.
pub(crate) async fn guarded<T>(work: impl Future<Output = T>, context: &CallContext) -> Result<T> {
    let work = AssertUnwindSafe(work).catch_unwind();
    context.bound(work.map(|result| result.map_err(|_| ToolError::internal("a panic, which the log shows")))).await
}

/// The docs that came with a tool.
struct SourceDocs;

#[async_trait]
impl Docs for SourceDocs {
    async fn docs(&self, _id: &ToolId, tool: &Tool, _cancel: &CancellationToken) -> Result<ToolDocs> {
        Ok(tool.docs().clone())
    }
}
