//! Makes the parts of the gateway, and serves them to a transport.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use toolcrib_core::json::{fields, text};
use toolcrib_core::text::{clip, nearest};
use toolcrib_core::{
    CallContext, Entrance, ErrorCode, Index, Inquiry, JsonObject, ListKind, Listed, Notice, Refusal, Reply, Runner,
    Service, ServiceInfo, SourceId, Stage, Subject, Subscription, Summary, Tool, async_trait,
};

use crate::cache::Cache;
use crate::catalog::{Catalog, Route};
use crate::catalog_reader::CatalogReader;
use crate::confirm::Confirmer;
use crate::direct::{self, DirectTools};
use crate::executors::Executors;
use crate::local;
use crate::meta::{AnyMetaTool, MetaTools, Parts};
use crate::options::GatewayOptions;
use crate::page::Page;
use crate::panics::run_catching_panics;
use crate::pipeline::Pipeline;
use crate::policy::{self, LivePolicy, Policy};
use crate::recorder::Observers;
use crate::resources::ResourceRouter;
use crate::skill::{SkillFinder, SkillRunner};

/// How many definitions go on one page. Some clients never ask for a second.
const PAGE_SIZE: usize = 200;
/// The most direct tools that are compared with an unknown name, to suggest one.
const MAX_COMPARED_NAMES: usize = 10_000;

/// The catalogue behind the meta-tools.
pub struct Gateway {
    /// The catalogue, the pipeline, the policy, the skills and the executors.
    parts: Arc<Parts>,
    meta_tools: MetaTools,
    direct_tools: DirectTools,
    resources: ResourceRouter,
    /// The server's introduction, but for the instructions, which depend on the caller.
    info: ServiceInfo,
    /// How long changes must have stopped before clients are told.
    debounce: Duration,
    entrance: OnceLock<Entrance>,
}

/// One item of `tools/list`.
enum ListedTool<'a> {
    Meta(&'static dyn AnyMetaTool),
    Direct { name: &'a str, route: &'a Route },
}

impl Gateway {
    /// A gateway whose catalogue holds only `local:ping`.
    pub fn new(options: GatewayOptions, index: Arc<dyn Index>) -> Arc<Self> {
        let catalog = Catalog::default();
        catalog.insert([local::source()]);
        let reader = Arc::new(CatalogReader::new(catalog.clone(), index, options.refresher));
        let policy = LivePolicy::new(Arc::new(options.policy).into());
        let observers = Observers::new(options.observers);
        let confirmer =
            Confirmer::new(catalog.clone(), policy.clone(), observers.clone(), options.approvals, options.realm);
        let confirmer = Arc::new(confirmer);
        let mut middleware = options.middleware;
        if let Some(rate_limit) = &options.rate_limit {
            middleware.insert(0, rate_limit.clone());
        }

        // The parts own the pipeline, and are also the toolbox that the pipeline hands to running tools.
        let parts = Arc::new_cyclic(|toolbox: &Weak<Parts>| {
            let mut runner: Arc<dyn Runner> = Arc::new(Pipeline {
                catalog: catalog.clone(),
                policy: policy.clone(),
                middleware,
                observers: observers.clone(),
                cache: Cache::new(options.caching),
                limits: options.limits,
                toolbox: toolbox.clone(),
            });
            if let Some(wrap_runner) = options.runner {
                runner = wrap_runner(runner);
            }
            Parts {
                skill_finder: SkillFinder::new(reader.clone(), policy.clone()),
                skill_runner: SkillRunner::new(catalog.clone(), policy.clone(), runner.clone(), toolbox.clone()),
                reader: reader.clone(),
                docs: options.docs,
                runner,
                confirmer: confirmer.clone(),
                policy,
                executors: Executors::default(),
                rate_limit: options.rate_limit,
                limits: options.limits,
                toolbox: toolbox.clone(),
            }
        });

        let mut info = ServiceInfo::default();
        info.name = options.name;
        info.version = options.version;
        info.announces_tools = options.announces_tools;
        Arc::new(Self {
            meta_tools: MetaTools::new(parts.clone(), &options.disabled, options.replacements, observers),
            direct_tools: DirectTools::new(options.direct, catalog, parts.runner.clone(), confirmer),
            resources: ResourceRouter::new(reader, options.limits.timeout),
            parts,
            info,
            debounce: options.debounce,
            entrance: OnceLock::new(),
        })
    }

    /// Where sources are added and removed.
    pub fn catalog(&self) -> &Catalog {
        &self.parts.reader.catalog
    }

    /// Where the executors of `execute_code` are set. At first there are none.
    pub fn executors(&self) -> &Executors {
        &self.parts.executors
    }

    /// The call pipeline.
    pub fn runner(&self) -> &Arc<dyn Runner> {
        &self.parts.runner
    }

    /// Gives transports the authenticator, and the routes to serve beside MCP. Only the first call counts.
    pub fn open_with(&self, entrance: Entrance) {
        self.entrance.get_or_init(|| entrance);
    }

    /// Replaces the policy. A request under way keeps to a toolset as that is from now on.
    pub fn apply(&self, policy: Policy) {
        let new = Arc::new(policy);
        let old = self.parts.policy.swap(new.clone());
        self.catalog().set_mentions(new.mentions());

        let notifier = self.catalog().notifier();
        if old.toolsets != new.toolsets {
            for kind in [ListKind::Tools, ListKind::Resources, ListKind::Prompts] {
                notifier.announce(kind);
            }
        } else if old.skill_file_uris() != new.skill_file_uris() {
            notifier.announce(ListKind::Resources);
        }
    }

    /// Whether clients have the meta-tool `name`.
    pub fn offers(&self, name: &str) -> bool {
        self.meta_tools.offered().any(|tool| tool.name() == name)
    }

    /// Whether any call could need confirmation.
    pub fn has_rules(&self) -> bool {
        self.parts.confirmer.has_rules()
    }

    /// For each skill of a source that another of the same name hides: that name, and the source.
    pub fn hidden_skills(&self) -> Vec<(String, SourceId)> {
        self.parts.skill_finder.hidden()
    }

    /// Every tool in the context's scope, by ID.
    pub async fn summaries(&self, context: &CallContext) -> Vec<Summary> {
        let snapshot = self.parts.reader.listing(context).await;
        snapshot.tools(context.scope(), |_| true).map(|route| route.summary()).collect()
    }

    /// Calls a meta-tool, and gives its answer as data. One that is switched off for clients works here too.
    pub async fn call_meta_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<Reply, Refusal> {
        match MetaTools::find(name) {
            Some(tool) => self.meta_tools.call(tool, args, context).await,
            None => Err(self.unknown_tool(name, context)),
        }
    }

    async fn call_direct_tool(
        &self,
        name: &str,
        args: JsonObject,
        context: &CallContext,
    ) -> Result<JsonObject, Refusal> {
        let Some(id) = self.direct_tools.id_of(name, context).await else {
            return Err(self.unknown_tool(name, context));
        };
        match self.direct_tools.call(&id, args, context).await {
            // The client does not know the ID that was guessed, so the error names what it sent.
            Err(Refusal::Failed(error))
                if error.code == ErrorCode::ToolNotFound && error.stage == Some(Stage::Resolve) =>
            {
                Err(self.unknown_tool(name, context))
            }
            result => result,
        }
    }

    /// A page of the meta-tools, which are followed by the direct tools in the order of their IDs.
    async fn list_tools(&self, cursor: Option<&str>, context: &CallContext) -> Result<Listed, Refusal> {
        let snapshot = self.parts.reader.direct_listing(|source| self.direct_tools.could_come_from(source)).await;
        let names = self.direct_tools.names(&snapshot);
        let direct = names.listed.iter().filter_map(|(name, id)| {
            let route = snapshot.routes(id.as_str(), context.scope()).next()?;
            Some(ListedTool::Direct { name, route })
        });
        let all = self.meta_tools.offered().map(ListedTool::Meta).chain(direct);

        let page = Page::new((ListKind::Tools, &names.listed), PAGE_SIZE, cursor)?;
        let (items, next_cursor) = page.cut(all, |tool| match tool {
            ListedTool::Meta(tool) => fields(tool.definition(&self.parts, context)),
            ListedTool::Direct { name, route } => direct::definition(route, name),
        });
        Ok(Listed::new(items, next_cursor))
    }

    fn unknown_tool(&self, name: &str, context: &CallContext) -> Refusal {
        let snapshot = self.catalog().snapshot();
        let names = self.direct_tools.names(&snapshot);
        let direct =
            names.listed.iter().filter(|(_, id)| snapshot.routes(id.as_str(), context.scope()).next().is_some());
        let mut known: Vec<&str> = self.meta_tools.offered().map(|tool| tool.name()).collect();
        let has_meta_tools = !known.is_empty();
        known.extend(direct.map(|(name, _)| name.as_str()).take(MAX_COMPARED_NAMES));

        let hint = match nearest(name, known) {
            Some(near) => format!("did you mean `{near}`?"),
            None if has_meta_tools => "tools in the catalogue are called through run_tool".into(),
            None => "tools/list has those that there are".into(),
        };
        Refusal::BadRequest(format!("unknown tool `{}`; {hint}", clip(name, 200)))
    }

    /// Tells a model how to use the meta-tools. Without any, there is nothing to tell.
    fn instructions(&self, context: &CallContext) -> String {
        if self.meta_tools.offered().next().is_none() {
            return String::new();
        }
        let mut lines = vec!["This server holds a catalogue of tools, each with an ID like `namespace:name`.".into()];
        lines.extend(self.meta_tools.offered().filter_map(|tool| tool.advice()).map(String::from));
        if self.offers("list_skills") && !self.parts.policy.load().skills.is_empty() {
            lines.push("There are skills for some tasks; list_skills has them.".into());
        }
        lines.push(self.parts.reader.describe_namespaces(context));
        lines.join("\n")
    }
}

#[async_trait]
impl Service for Gateway {
    fn info(&self, context: &CallContext) -> ServiceInfo {
        let mut info = self.info.clone();
        info.instructions = self.instructions(context);
        info
    }

    fn entrance(&self) -> Entrance {
        self.entrance.get().cloned().unwrap_or_default()
    }

    fn is_ready(&self) -> bool {
        !self.catalog().is_starting()
    }

    async fn list(&self, kind: ListKind, cursor: Option<&str>, context: &CallContext) -> Result<Listed, Refusal> {
        if kind == ListKind::Tools {
            return self.list_tools(cursor, context).await;
        }
        let mut all = self.resources.list(kind, cursor, context).await;
        if kind == ListKind::Resources {
            all.extend(self.parts.skill_finder.resources(context));
        }
        let keys: Vec<_> = all.iter().map(|item| text(item, kind.key())).collect();
        let page = Page::new((kind, keys), PAGE_SIZE, cursor)?;
        let (items, next_cursor) = page.cut(all, |item| item);
        Ok(Listed::new(items, next_cursor))
    }

    async fn direct_tool(&self, name: &str, context: &CallContext) -> Option<Tool> {
        if self.offers(name) {
            return None;
        }
        let route = self.direct_tools.find(name, context).await?;
        Some(route.tool.clone())
    }

    async fn call_tool(&self, name: &str, args: JsonObject, context: &CallContext) -> Result<JsonObject, Refusal> {
        if self.offers(name) {
            return Ok(self.call_meta_tool(name, args, context).await?.into_mcp());
        }
        run_catching_panics(self.call_direct_tool(name, args, context), context).await?
    }

    async fn inquire(&self, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject, Refusal> {
        if let Subject::Resource(uri) = &inquiry.subject
            && !inquiry.is_completion
            && let Some(file) = self.parts.skill_finder.find_file(uri, context)
        {
            let context = context.clone().with_timeout(self.parts.limits.timeout);
            return Ok(context.bound(file.read()).await?);
        }
        run_catching_panics(self.resources.forward(inquiry, context), context).await?
    }

    async fn subscribe(&self, uri: &str, context: &CallContext) -> Result<Subscription, Refusal> {
        // A skill's file can be subscribed to, but no update is ever sent for it.
        if self.parts.skill_finder.find_file(uri, context).is_some() {
            return Ok(stream::pending().boxed());
        }
        self.resources.subscribe(uri, context).await
    }

    fn notices(&self, context: &CallContext) -> BoxStream<'static, Notice> {
        let notifier = self.catalog().notifier();
        let mut streams = Vec::new();
        if self.info.announces_tools {
            streams.push(notifier.changes(ListKind::Tools, self.debounce));
        }
        streams.push(notifier.changes(ListKind::Resources, self.debounce));
        streams.push(notifier.changes(ListKind::Prompts, self.debounce));
        // A log message that belongs to no call may come from a source that a confined caller does not have.
        if context.scope().is_everything() {
            streams.push(notifier.logs());
        }
        stream::select_all(streams).boxed()
    }

    fn confine(&self, context: CallContext, toolsets: Arc<[String]>) -> CallContext {
        policy::confine_to_toolsets(context, toolsets, &self.parts.policy)
    }

    fn has_toolset(&self, name: &str, context: &CallContext) -> bool {
        self.parts.policy.load().find_toolset(name, context).is_ok()
    }
}
