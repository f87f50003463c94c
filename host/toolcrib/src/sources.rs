//! What plugins and upstreams have in common on their way into the catalogue.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcrib_core::{
    Backend, CallContext, JsonObject, Namespace, Output, Provided, SourceId, Tool, ToolError, ToolProvider, async_trait,
};

use crate::config::ConfigError;

/// Who has which namespace. Sources come to it in their order of precedence.
#[derive(Default)]
pub struct Namespaces(BTreeMap<Namespace, SourceId>);

impl Namespaces {
    /// Sources share a namespace only where the operator has `chosen` it.
    pub fn claim(&mut self, id: SourceId, chosen: Option<&Namespace>) -> Result<Namespace, ConfigError> {
        let refuse = |why: String| ConfigError::new(why).hint("rename it, or set `namespace`");
        if let Some(chosen) = chosen {
            return Ok(chosen.clone());
        }
        let namespace = Namespace::new(&id.name).map_err(|why| refuse(why.to_string()))?;
        match self.0.entry(namespace.clone()).or_insert(id.clone()) {
            owner if *owner == id => Ok(namespace),
            owner => Err(refuse(format!("its namespace `{namespace}` clashes with that of {owner}"))),
        }
    }
}

/// Logs each warning when it first appears, and not again at every reload.
#[derive(Default)]
pub struct Warnings(Vec<String>);

impl Warnings {
    pub fn replace(&mut self, warnings: Vec<String>) {
        warnings.iter().filter(|it| !self.0.contains(it)).for_each(|warning| tracing::warn!("{warning}"));
        self.0 = warnings;
    }
}

/// Stands in the catalogue for a source that is at fault, so that a call learns why.
pub fn broken(fault: &ConfigError) -> Arc<dyn Backend> {
    Arc::new(Provided(Broken(ToolError::failed(fault.to_string()))))
}

struct Broken(ToolError);

#[async_trait]
impl ToolProvider for Broken {
    fn tools(&self) -> toolcrib_core::Result<Vec<Tool>> {
        Err(self.0.clone())
    }

    async fn call(&self, _: &str, _: &JsonObject, _: &CallContext) -> toolcrib_core::Result<Output> {
        Err(self.0.clone())
    }
}
