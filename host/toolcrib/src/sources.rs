//! What plugins and upstreams have in common on their way into the catalogue.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcrib_core::{
    Backend, CallContext, JsonObject, Namespace, Output, Provided, SourceId, Tool, ToolError, ToolProvider, async_trait,
};

use crate::config::ConfigError;

/// Which source has which namespace. Sources claim theirs in their order of precedence.
#[derive(Default)]
pub struct Namespaces {
    owners: BTreeMap<Namespace, SourceId>,
}

impl Namespaces {
    /// Gives the source `id` its namespace: the `configured` one, or else its name if no other source has that.
    /// So sources share a namespace only where the operator has configured it.
    pub fn claim(&mut self, id: SourceId, configured: Option<&Namespace>) -> Result<Namespace, ConfigError> {
        if let Some(configured) = configured {
            return Ok(configured.clone());
        }
        let namespace = Namespace::new(&id.name).map_err(|invalid| unusable_name(invalid.to_string()))?;
        let owner = self.owners.entry(namespace.clone()).or_insert(id.clone());
        if *owner != id {
            return Err(unusable_name(format!("its namespace `{namespace}` clashes with that of {owner}")));
        }
        Ok(namespace)
    }
}

fn unusable_name(reason: String) -> ConfigError {
    ConfigError::new(reason).hint("rename it, or set `namespace`")
}

/// Logs each warning when it first appears, and not again at every reload.
#[derive(Default)]
pub struct WarningLog {
    logged: Vec<String>,
}

impl WarningLog {
    /// Takes all the warnings that apply now, and logs those that did not apply last time.
    pub fn replace(&mut self, warnings: Vec<String>) {
        for warning in &warnings {
            if !self.logged.contains(warning) {
                tracing::warn!("{warning}");
            }
        }
        self.logged = warnings;
    }
}

/// A backend that stands in the catalogue for a source that is misconfigured, so that a call learns why.
pub fn failing_backend(fault: &ConfigError) -> Arc<dyn Backend> {
    Arc::new(Provided(FailingProvider { error: ToolError::failed(fault.to_string()) }))
}

struct FailingProvider {
    error: ToolError,
}

#[async_trait]
impl ToolProvider for FailingProvider {
    fn tools(&self) -> toolcrib_core::Result<Vec<Tool>> {
        Err(self.error.clone())
    }

    async fn call(&self, _: &str, _: &JsonObject, _: &CallContext) -> toolcrib_core::Result<Output> {
        Err(self.error.clone())
    }
}
