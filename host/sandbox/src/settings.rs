//! What the operator says about a plugin, as far as the sandbox has to know.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use toolcrib_core::{Digest, Egress, JsonObject, KeyValue, Pattern, Result};

use crate::limits::Limits;

/// How a plugin is run. By default it is granted nothing.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// Handed to the plugin.
    pub config: JsonObject,
    /// What it may reach.
    pub grants: Grants,
    /// What it may use.
    pub limits: Limits,
    /// Whether each caller has one instance that lasts, in place of a fresh one for each call.
    pub is_kept: bool,
    /// What its file has to be.
    pub pinned: Option<Digest>,
    /// Has its file there, if that comes from elsewhere. It is awaited before each load.
    pub supply: Option<Arc<Supply>>,
}

type Supply = dyn Fn() -> Pin<Box<dyn Future<Output = Result<()>> + Send>> + Send + Sync;

/// What a plugin may reach beyond clocks, randomness and the log.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Grants {
    /// Folders.
    pub files: Vec<FolderGrant>,
    /// Environment variables, with their values.
    pub env: Vec<(String, String)>,
    /// Its way to the network, which knows the origins that are granted.
    pub http: Option<Arc<dyn Egress>>,
    /// Where it has a store of its own, under its name.
    pub storage: Option<Arc<dyn KeyValue>>,
    /// The tools that it may see and call.
    pub tools: Vec<Pattern>,
    /// A file that is its stdin while it lists its tools. WASI can grant only whole folders, so
    /// this is how a backend gets one file and not its neighbours.
    pub listing_input: Option<PathBuf>,
}

/// A folder, and all that is below it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FolderGrant {
    /// Where it is, with no link in the path. If one turns up there later, calls fail.
    pub path: PathBuf,
    /// Where the plugin sees it.
    pub mount: String,
    /// Whether the plugin may change what is in it.
    pub write: bool,
}
