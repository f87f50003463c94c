//! Putting a server together from its config and an embedder's own parts.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolcrib_core::{
    Authenticator, Backend, BackendKind, CallContext, Docs, Executor, Index, JsonObject, Middleware, Namespace,
    Observer, Provided, Result, Runner, SourceId, ToolProvider,
};
use toolcrib_gateway::meta::Replacement;
use toolcrib_gateway::{Condition, GatewayOptions, META_TOOLS, Refresher, Source, SourceOptions};

use super::config::Config;
use super::error::Error;
use super::registry::{SkillRegistry, ToolsetRegistry};
use super::running::{HttpUse, Server};
use crate::config::ConfigError;
use crate::host::Additions;

/// Makes a [`Server`] that has parts of your own. Whatever calls them still goes through scopes, validation,
/// limits, confirmation and the audit log.
#[must_use]
pub struct Builder {
    config: Config,
    options: GatewayOptions,
    additions: Additions,
    /// The first thing that was wrong, which `build` reports.
    first_error: Option<ConfigError>,
}

impl Server {
    /// Makes a server that has only what its config gives it. See [`Builder::build`].
    pub fn new(config: Config) -> Result<Self, Error> {
        Self::builder(config).build()
    }

    /// Begins a server that has parts of your own too.
    pub fn builder(config: Config) -> Builder {
        Builder { config, options: GatewayOptions::default(), additions: Additions::default(), first_error: None }
    }
}

impl Builder {
    /// Adds a fixed list of tools in `namespace`.
    pub fn provider(self, namespace: &str, provider: impl ToolProvider + 'static) -> Self {
        self.backend(namespace, Provided(provider))
    }

    /// Adds the tools of `backend` in `namespace`.
    pub fn backend(mut self, namespace: &str, backend: impl Backend + 'static) -> Self {
        let id = SourceId::new(BackendKind::Local, namespace);
        match Namespace::new(namespace) {
            Ok(namespace) => {
                let options = SourceOptions::new(namespace);
                self.additions.sources.push(Source { id, options, backend: Arc::new(backend) });
            }
            Err(invalid) => {
                self.first_error.get_or_insert(ConfigError::new(invalid.to_string()));
            }
        }
        self
    }

    /// Adds an [`rmcp::ServerHandler`](toolcrib_mcp::rmcp::ServerHandler) as a source in `namespace`, with its tools,
    /// resources and prompts. It runs in this process, and `new_handler` is called for each connection to it.
    ///
    /// It is spoken to in MCP 2025-11-25. For another revision, make a client of [`in_process`](crate::mcp::in_process).
    #[cfg(feature = "rmcp")]
    pub fn rmcp_server<H: toolcrib_mcp::rmcp::ServerHandler>(
        self,
        namespace: &str,
        new_handler: impl Fn() -> H + Send + Sync + 'static,
    ) -> Self {
        let mut options = toolcrib_mcp::ClientOptions::new(namespace, toolcrib_mcp::in_process(new_handler));
        // From 2026-07-28 on, rmcp neither calls a handler's `initialize` nor lets it send requests to its peer.
        options.revision = Some(toolcrib_mcp::Revision::V2025_11_25);
        self.backend(namespace, toolcrib_mcp::McpToolset::with_options(options))
    }

    /// Adds a source with options, such as filters or its own rule for confirmation.
    pub fn source(mut self, source: Source) -> Self {
        self.additions.sources.push(source);
        self
    }

    /// Adds an executor of `execute_code`. For its languages it comes before all others.
    pub fn executor(mut self, executor: impl Executor + 'static) -> Self {
        self.additions.executors.push(Arc::new(executor));
        self
    }

    /// Adds middleware, inside the rate limits and any that was added before.
    pub fn middleware(mut self, middleware: impl Middleware + 'static) -> Self {
        self.options.middleware.push(Arc::new(middleware));
        self
    }

    /// Adds something that is told of every call, refused ones too.
    pub fn observer(mut self, observer: impl Observer + 'static) -> Self {
        self.options.observers.push(Arc::new(observer));
        self
    }

    /// Also asks a person about the calls for which `must_ask` says so.
    /// `must_ask` is given the tool's name and the arguments.
    pub fn confirm_when(mut self, must_ask: impl Fn(&str, &JsonObject) -> bool + Send + Sync + 'static) -> Self {
        self.additions.conditions.push(Condition::new(must_ask));
        self
    }

    /// Adds toolsets.
    pub fn toolsets(mut self, registry: impl ToolsetRegistry + 'static) -> Self {
        self.additions.toolsets.push(Arc::new(registry));
        self
    }

    /// Adds skills.
    pub fn skills(mut self, registry: impl SkillRegistry + 'static) -> Self {
        self.additions.skills.push(Arc::new(registry));
        self
    }

    /// Searches with `index`, in place of the config's strategy.
    pub fn index(mut self, index: impl Index + 'static) -> Self {
        self.additions.index = Some(Arc::new(index));
        self
    }

    /// Takes notes and examples from `docs`.
    pub fn docs(mut self, docs: impl Docs + 'static) -> Self {
        self.options.docs = Arc::new(docs);
        self
    }

    /// Asks `refresher` before each listing and search.
    pub fn refresher(mut self, refresher: impl Refresher + 'static) -> Self {
        self.options.refresher = Some(Arc::new(refresher));
        self
    }

    /// Tells callers on HTTP by `authenticator`, in place of the config's `auth`.
    pub fn authenticator(mut self, authenticator: impl Authenticator + 'static) -> Self {
        self.additions.authenticator = Some(Arc::new(authenticator));
        self
    }

    /// Sends every call to the runner that `wrap` makes of the pipeline. A call that it does not pass on
    /// gets none of the pipeline's checks.
    pub fn runner<R: Runner>(mut self, wrap: impl FnOnce(Arc<dyn Runner>) -> R + Send + 'static) -> Self {
        self.options.runner = Some(Box::new(|pipeline| Arc::new(wrap(pipeline))));
        self
    }

    /// Has `answer` stand behind the meta-tool `name`. Its types are in [`meta`](crate::meta), and it reaches
    /// tools through [`CallContext::toolbox`].
    pub fn replace_meta_tool<I, O, F>(
        mut self,
        name: &str,
        answer: impl Fn(I, CallContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        self.options.replacements.insert(name.into(), Replacement::new(answer));
        self
    }

    /// Switches the meta-tool `name` off.
    pub fn without_meta_tool(mut self, name: &str) -> Self {
        self.options.disabled.insert(name.into());
        self
    }

    /// Reads the config and starts loading the plugins. This has to be called within a Tokio runtime.
    pub fn build(self) -> Result<Server, Error> {
        if let Some(error) = self.first_error {
            return Err(error.into());
        }
        check_meta_tool_names(&self.options)?;
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(ConfigError::new("a server has to be built within a Tokio runtime").into());
        }
        let setup = self.config.setup;
        let config = setup.read_config()?;
        Server::start(setup, config, self.options, self.additions, HttpUse::Possible)
    }
}

/// Checks that each meta-tool that is switched off or replaced exists.
fn check_meta_tool_names(options: &GatewayOptions) -> Result<(), ConfigError> {
    for name in options.disabled.iter().chain(options.replacements.keys()) {
        if !META_TOOLS.contains(&name.as_str()) {
            return Err(ConfigError::new(format!("there is no meta-tool `{name}`")).suggest(name, &META_TOOLS));
        }
    }
    Ok(())
}
