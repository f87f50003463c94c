//! Puts the parts together.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::OnceCell;
use toolcrib_core::{
    Approvals, CallContext, CancellationToken, Docs, Index, JsonObject, Middleware, Pattern, Refusal, Reply, Result,
    Runner, Tool, ToolDocs, ToolError, ToolId, Toolbox, async_trait,
};

use crate::catalog::{Catalog, Searcher, Snapshot, SourceStatus};
use crate::confirm::Request;
use crate::direct::Direct;
use crate::executors::Executors;
use crate::local;
use crate::meta::{self, AnyMetaTool};
use crate::pipeline::Pipeline;
use crate::policy::{LivePolicy, Policy};

/// How long the first listing or search waits for sources that are still loading.
pub(crate) const FIRST_LISTING_WAIT: Duration = Duration::from_secs(10);
/// How many namespaces a model is told about by name.
const NAMED_NAMESPACES: usize = 40;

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
    /// Where notes and examples come from.
    pub docs: Arc<dyn Docs>,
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
            docs: Arc::new(SourceDocs),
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
    first_listing: OnceCell<()>,
    first_direct_listing: OnceCell<()>,
}

impl Gateway {
    /// A gateway whose catalogue holds only `local:ping`.
    pub fn new(options: GatewayOptions, index: Arc<dyn Index>) -> Arc<Self> {
        let GatewayOptions {
            name,
            version,
            limits,
            disabled,
            direct,
            announces_tools,
            debounce,
            middleware,
            docs,
            approvals,
            realm,
            policy,
        } = options;
        let (catalog, policy) = (Catalog::default(), LivePolicy::new(Arc::new(policy).into()));
        catalog.insert([local::source()]);
        Arc::new_cyclic(|gateway: &Weak<Self>| Self {
            runner: Arc::new(Pipeline {
                catalog: catalog.clone(),
                policy: policy.clone(),
                middleware,
                limits,
                toolbox: gateway.clone(),
            }),
            catalog,
            searcher: Searcher::new(index),
            docs,
            approvals,
            realm,
            has_had_rules: OnceCell::new(),
            policy,
            meta_tools: meta::ALL.into_iter().filter(|tool| !disabled.contains(tool.name())).collect(),
            name,
            version,
            direct: Direct::new(direct),
            limits,
            executors: Executors::default(),
            toolbox: gateway.clone(),
            announces_tools,
            debounce,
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

    /// Calls a meta-tool, and gives its answer as data.
    pub async fn call_meta_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<Reply, Refusal> {
        let tool = self.meta_tool(name).ok_or_else(|| self.unknown_tool(name, context))?;
        let run = |input, context| async move { tool.call(self, input, &context).await }.boxed();
        let call = match tool.runs_tools() {
            true => self.attend(Request { meta_tool: tool.name(), input: args }, context, &run).left_future(),
            false => tool.call(self, args, context).right_future(),
        };
        guarded(call, context).await.unwrap_or_else(|error| Ok(error.into()))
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
