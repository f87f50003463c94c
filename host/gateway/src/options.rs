//! The settings that a gateway is made with.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::{
    Approvals, CancellationToken, Docs, Middleware, Observer, Pattern, Result, Runner, Tool, ToolDocs, ToolId,
    async_trait,
};

use crate::cache::Caching;
use crate::catalog::Refresher;
use crate::limits::RequestLimits;
use crate::meta::Replacement;
use crate::policy::Policy;
use crate::rate_limit::RateLimit;

type WrapRunner = Box<dyn FnOnce(Arc<dyn Runner>) -> Arc<dyn Runner> + Send>;

/// How a [`Gateway`](crate::Gateway) behaves.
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
    /// Wraps the pipeline in a runner that every call goes to instead.
    pub runner: Option<WrapRunner>,
    /// Where questions wait. Without it, only a client that is asked by request can confirm a call.
    pub approvals: Option<Arc<dyn Approvals>>,
    /// Identifies this server among those that share `approvals`, and whose tools may have the same IDs.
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

/// The docs that came with a tool.
struct SourceDocs;

#[async_trait]
impl Docs for SourceDocs {
    async fn docs(&self, _id: &ToolId, tool: &Tool, _cancel: &CancellationToken) -> Result<ToolDocs> {
        Ok(tool.docs().clone())
    }
}
