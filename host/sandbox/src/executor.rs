//! A plugin in the executor role.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;
use toolcrib_core::{CallContext, ErrorCode, Executor, Language, Progress, Result, Script, ToolError, async_trait};

use crate::instance::InstanceSpec;
use crate::link::LinkedComponent;
use crate::plugin::Plugin;

/// How often a caller who waits for the compiler is told so.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// The longest that a script waits for its engine.
const LOAD_LIMIT: Duration = Duration::from_secs(300);

/// Runs each script in a fresh instance of a plugin, which is loaded when the first one comes.
pub struct PluginExecutor {
    plugin: Arc<Plugin>,
    languages: Vec<Language>,
    timeout: Option<Duration>,
}

impl PluginExecutor {
    /// An executor that runs only `languages`, whatever else the plugin knows. `timeout` can only shorten a
    /// script's time.
    pub fn new(plugin: Arc<Plugin>, languages: Vec<Language>, timeout: Option<Duration>) -> Self {
        Self { plugin, languages, timeout }
    }

    /// Loads the engine with the call's clock paused, and reports progress meanwhile.
    async fn load_engine(&self, language: &Language, context: &CallContext) -> Result<Arc<LinkedComponent>> {
        let _pause = context.pause();
        let plugin = self.plugin.clone();
        // Loading is a task of its own, or a client that gives up sooner than the compiler would never see it end.
        let mut loading = tokio::spawn(async move { timeout(LOAD_LIMIT, plugin.load_code()).await });
        let mut reports = 0.0;
        let outcome = loop {
            if let Ok(joined) = timeout(PROGRESS_INTERVAL, &mut loading).await {
                break joined.map_err(ToolError::internal)?;
            }
            reports += 1.0;
            let message = Some(format!("compiling the engine for {language}, which happens once"));
            context.report(Progress::Advanced { done: reports, total: None, message }).await;
        };
        let cause = match outcome {
            Ok(Ok(engine)) => return Ok(engine),
            Ok(Err(cause)) => cause,
            Err(_elapsed) => ToolError::failed(format!("it took over {LOAD_LIMIT:?}")),
        };
        Err(self.unavailable(format_args!("did not load: {cause}")))
    }

    fn unavailable(&self, reason: std::fmt::Arguments<'_>) -> ToolError {
        ToolError::new(ErrorCode::NoBackends, format!("the executor `{}` {reason}", self.plugin.spec().name))
    }
}

#[async_trait]
impl Executor for PluginExecutor {
    fn languages(&self) -> Vec<Language> {
        self.languages.clone()
    }

    async fn execute(&self, script: &Script, context: &CallContext) -> Result<Value> {
        let Script { language, code, transcript, .. } = script;
        let engine = match self.plugin.ready_code() {
            Some(engine) => engine,
            None => context.bound(self.load_engine(language, context)).await?,
        };
        let outline = self.plugin.outline().unwrap_or_default();
        // The engine is told the language by the name that the engine itself has for it.
        let Some(language_name) = outline.languages.iter().find(|name| Language::new(name) == *language) else {
            return Err(self.unavailable(format_args!("is granted {language}, and runs only {:?}", outline.languages)));
        };
        let request =
            serde_json::to_string(&json!({"language": language_name, "code": code})).map_err(ToolError::internal)?;
        let context = match self.timeout {
            Some(limit) => context.clone().with_timeout(limit),
            None => context.clone(),
        };
        let transcript = transcript.clone();
        let spec = InstanceSpec::new(&engine, self.plugin.spec(), &context);
        self.plugin.run_fresh(spec, |instance| instance.execute(request, transcript)).await
    }
}
