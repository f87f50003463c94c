//! What the operator says about a plugin, as far as the sandbox has to know.

use std::pin::Pin;
use std::sync::Arc;

use toolcrib_core::{Digest, JsonObject, Pattern, Result};

use crate::capability::Grants;
use crate::limits::Limits;

/// How a plugin is run. By default it is granted nothing.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The config that is handed to the plugin.
    pub config: JsonObject,
    /// What the plugin may reach.
    pub grants: Grants,
    /// How much the plugin may use.
    pub limits: Limits,
    /// Whether each caller has one instance that lasts, in place of a fresh one for each call.
    pub is_kept: bool,
    /// The digest that the plugin's file has to have.
    pub pinned: Option<Digest>,
    /// Puts the plugin's file in place, if that comes from elsewhere. It is awaited before each load.
    pub supply: Option<Arc<DownloadFn>>,
}

type DownloadFn = dyn Fn() -> Pin<Box<dyn Future<Output = Result<()>> + Send>> + Send + Sync;

/// A plugin's name and settings, which all of its instances share.
pub(crate) struct PluginSpec {
    pub name: String,
    pub settings: Settings,
}

impl PluginSpec {
    pub fn new(name: &str, settings: Settings) -> Self {
        Self { name: name.into(), settings }
    }

    /// A plugin with no config and no grants, for a component that is only asked what it is.
    pub fn anonymous() -> Self {
        Self::new("(loading)", Settings::default())
    }

    /// This plugin with its config, and with no grant but `tools`.
    pub fn with_only_tools(&self, tools: &[Pattern]) -> Arc<Self> {
        let grants = Grants { tools: tools.into(), ..Grants::default() };
        Arc::new(Self::new(&self.name, Settings { grants, ..self.settings.clone() }))
    }
}
