//! Which executor runs which language.

use std::sync::Arc;

use arc_swap::ArcSwap;
use futures_util::future::join_all;
use toolcrib_core::text::clip;
use toolcrib_core::{ErrorCode, Executor, Language, Result, ToolError};

/// The live list of executors. Of those that have a language, the first runs it, and no other is
/// tried if that fails. Clones share the list.
#[derive(Clone, Default)]
pub struct Executors(Arc<ArcSwap<Vec<Arc<dyn Executor>>>>);

impl Executors {
    /// Runs under way finish on the executor that they began with.
    pub fn replace(&self, executors: Vec<Arc<dyn Executor>>) {
        self.0.store(Arc::new(executors));
    }

    /// Every language, once, in the order of the executors.
    pub fn languages(&self) -> Vec<Language> {
        let mut all = Vec::new();
        for language in self.0.load().iter().flat_map(|executor| executor.languages()) {
            if !all.contains(&language) {
                all.push(language);
            }
        }
        all
    }

    /// Waits until each has let go of what it holds.
    pub async fn close(&self) {
        join_all(self.0.load_full().iter().map(|executor| executor.close())).await;
    }

    pub(crate) fn find(&self, language: &Language) -> Result<Arc<dyn Executor>> {
        self.0.load().iter().find(|executor| executor.languages().contains(language)).cloned().ok_or_else(|| {
            let message = format!("nothing here runs `{}`; there is {}", clip(language.as_str(), 100), self.names());
            ToolError::new(ErrorCode::NoBackends, message)
        })
    }

    pub(crate) fn names(&self) -> String {
        match self.languages().iter().map(Language::as_str).collect::<Vec<_>>().as_slice() {
            [] => "no language".into(),
            names => names.join(", "),
        }
    }
}
