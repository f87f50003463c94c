//! A plugin in the executor role.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;
use toolcrib_core::{CallContext, ErrorCode, Executor, Language, Progress, Result, Script, ToolError, async_trait};

use crate::instance::Recipe;
use crate::link::Linked;
use crate::plugin::Plugin;

/// How often a caller who waits for the compiler is told so.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// The longest that a script waits for its engine.
const LOAD_LIMIT: Duration = Duration::from_secs(300);

/// Runs each script in a fresh instance of a plugin, which is loaded when the first one comes.
pub struct PluginExecutor {
    plugin: Arc<Plugin>,
    languages: Vec<Language>,
    timeout: Option<Duration>,
}

impl PluginExecutor {
    /// It runs only `languages`, whatever else the plugin knows. `timeout` can only shorten a script's time.
    pub fn new(plugin: Arc<Plugin>, languages: Vec<Language>, timeout: Option<Duration>) -> Self {
        Self { plugin, languages, timeout }
    }

    async fn load(&self, language: &Language, context: &CallContext) -> Result<Arc<Linked>> {
        let (_pause, plugin) = (context.pause(), self.plugin.clone());
        // A task of its own, or a client whose patience is shorter than the compilation would never see its end.
        let mut loading = tokio::spawn(async move { timeout(LOAD_LIMIT, plugin.load_code()).await });
        let mut beats = 0.0;
        let loaded = loop {
            if let Ok(loaded) = timeout(HEARTBEAT, &mut loading).await {
                break loaded.map_err(ToolError::internal)?;
            }
            beats += 1.0;
            let message = Some(format!("compiling the engine for {language}, which happens once"));
            context.report(Progress::Advanced { done: beats, total: None, message }).await;
        };
        let loaded = loaded.unwrap_or_else(|_| Err(ToolError::failed(format!("it took over {LOAD_LIMIT:?}"))));
        loaded.map_err(|why| self.unfit(format_args!("did not load: {why}")))
    }

    fn unfit(&self, why: std::fmt::Arguments<'_>) -> ToolError {
        ToolError::new(ErrorCode::NoBackends, format!("the executor `{}` {why}", self.plugin.profile().name))
    }
}

#[async_trait]
impl Executor for PluginExecutor {
    fn languages(&self) -> Vec<Language> {
        self.languages.clone()
    }

    async fn execute(
        &self,
        Script { language, code, transcript, .. }: &Script,
        context: &CallContext,
    ) -> Result<Value> {
        let engine = match self.plugin.ready_code() {
            Some(engine) => engine,
            None => context.bound(self.load(language, context)).await?,
        };
        let outline = self.plugin.outline().unwrap_or_default();
        let Some(own_name) = outline.languages.iter().find(|own| Language::new(own) == *language) else {
            return Err(self.unfit(format_args!("is granted {language}, and runs only {:?}", outline.languages)));
        };
        let request =
            serde_json::to_string(&json!({"language": own_name, "code": code})).map_err(ToolError::internal)?;
        let (context, transcript) =
            (self.timeout.into_iter().fold(context.clone(), CallContext::with_timeout), transcript.clone());
        self.plugin
            .run_fresh(Recipe::new(&engine, self.plugin.profile(), &context), |instance| {
                instance.execute(request, transcript)
            })
            .await
    }
}
