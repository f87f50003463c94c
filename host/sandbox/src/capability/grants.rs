//! All that one plugin is granted.

use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_core::{Egress, KeyValue, Pattern};

use super::files::FolderGrant;

/// What a plugin may reach beyond clocks, randomness and the log.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Grants {
    /// The folders that the plugin sees.
    pub files: Vec<FolderGrant>,
    /// Environment variables, with their values.
    pub env: Vec<(String, String)>,
    /// The plugin's way to the network, which knows the origins that are granted.
    pub http: Option<Arc<dyn Egress>>,
    /// Where the plugin has a store of its own, under its name.
    pub storage: Option<Arc<dyn KeyValue>>,
    /// The tools that the plugin may see and call.
    pub tools: Vec<Pattern>,
    /// A file that is the plugin's stdin while it lists its tools. WASI can grant only whole folders, so
    /// this is how a backend gets one file and not its neighbours.
    pub listing_input: Option<PathBuf>,
}
