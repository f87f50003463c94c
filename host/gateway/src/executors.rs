//! Which executor runs which language.

use std::sync::Arc;

use arc_swap::ArcSwap;
use futures_util::future::join_all;
use toolcrib_core::text::clip;
use toolcrib_core::{ErrorCode, Executor, Language, Result, ToolError};

/// The length at which a language's name in an error is cut off.
const MAX_SHOWN_LANGUAGE: usize = 100;

/// The live list of executors. Of those that have a language, the first runs it, and no other is
/// tried if that fails. Clones share the list.
#[derive(Clone, Default)]
pub struct Executors {
    list: Arc<ArcSwap<Vec<Arc<dyn Executor>>>>,
}

impl Executors {
    /// Replaces the list. Runs under way finish on the executor that they began with.
    pub fn replace(&self, executors: Vec<Arc<dyn Executor>>) {
        self.list.store(Arc::new(executors));
    }

    /// Every language, once, in the order of the executors.
    pub fn languages(&self) -> Vec<Language> {
        let mut all = Vec::new();
        for language in self.list.load().iter().flat_map(|executor| executor.languages()) {
            if !all.contains(&language) {
                all.push(language);
            }
        }
        all
    }

    /// Waits until each executor has let go of what it holds.
    pub async fn close(&self) {
        join_all(self.list.load_full().iter().map(|executor| executor.close())).await;
    }

    /// The executor that runs `language`.
    pub(crate) fn find(&self, language: &Language) -> Result<Arc<dyn Executor>> {
        let executors = self.list.load();
        let Some(executor) = executors.iter().find(|executor| executor.languages().contains(language)) else {
            let language = clip(language.as_str(), MAX_SHOWN_LANGUAGE);
            let message = format!("nothing here runs `{language}`; there is {}", self.names());
            return Err(ToolError::new(ErrorCode::NoBackends, message));
        };
        Ok(executor.clone())
    }

    /// The names of the languages, as a list for a sentence.
    pub(crate) fn names(&self) -> String {
        let languages = self.languages();
        if languages.is_empty() {
            return "no language".into();
        }
        let names: Vec<_> = languages.iter().map(Language::as_str).collect();
        names.join(", ")
    }
}
