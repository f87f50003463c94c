//! What all plugins share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use toolcrib_core::{Result, ToolError};
use wasmtime::Engine;
use wasmtime::component::Linker;

use crate::admission::Places;
use crate::binary::Binary;
use crate::cache::Cache;
use crate::capability::{self, Guest};
use crate::compiler::Helper;
use crate::component::{Build, Component};
use crate::engine::engine;
use crate::outline::Outline;
use crate::scheduler::Scheduler;
use crate::sweeper::Sweeper;

/// How many components compile at once. With more than one, a small one need not wait for a large.
const MAX_COMPILATIONS: usize = 4;

/// The engine, its pool of instances and its compile cache. Clones share them.
#[derive(Clone)]
pub struct Sandbox(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub engine: Engine,
    pub cache: Option<Cache>,
    pub helper: Option<Helper>,
    pub scheduler: Scheduler,
    pub places: Places,
    pub sweeper: Sweeper,
    pub compilations: Semaphore,
    linker: OnceLock<Result<Linker<Guest>>>,
    /// So that one component under many names is compiled once, and is in memory once.
    builds: Mutex<HashMap<blake3::Hash, Weak<Build>>>,
}

impl Sandbox {
    /// A sandbox that keeps compiled code under `cache`. If it cannot, it warns and compiles anew
    /// in each process. Without a `helper`, it compiles in this one.
    pub fn new(cache: &Path, helper: Option<Helper>) -> Result<Self> {
        crate::system::raise_file_limit();
        let engine = engine().map_err(|cause| ToolError::internal(format_args!("{cause:#}")))?;
        let warn = |cause: &_| tracing::warn!("plugins will compile at every start: {}: {cause}", cache.display());
        Ok(Self(Arc::new(Shared {
            cache: Cache::open(cache, &engine).inspect_err(warn).ok(),
            scheduler: Scheduler::new(engine.clone()).map_err(ToolError::internal)?,
            engine,
            helper,
            places: Places::default(),
            sweeper: Sweeper::default(),
            compilations: Semaphore::new(MAX_COMPILATIONS),
            linker: OnceLock::new(),
            builds: Mutex::default(),
        })))
    }

    /// What `binary` offers, or why it will not load. It gets no config and no grants.
    pub async fn inspect(&self, binary: &Binary) -> Result<Arc<Outline>> {
        Ok(Component::load(self, binary, None).await?.outline)
    }

    /// Does now what the first plugin to be called would otherwise wait for.
    pub fn warm_up(&self) {
        let _ = self.linker();
    }

    pub(crate) fn build(&self, digest: blake3::Hash) -> Arc<Build> {
        let mut builds = self.0.builds.lock();
        builds.get(&digest).and_then(Weak::upgrade).unwrap_or_else(|| {
            let build = Arc::new(Build::new(digest));
            builds.retain(|_, build| build.strong_count() > 0);
            builds.insert(digest, Arc::downgrade(&build));
            build
        })
    }

    pub(crate) fn linker(&self) -> Result<&Linker<Guest>> {
        let link = || capability::linker(&self.0.engine).map_err(ToolError::internal);
        self.0.linker.get_or_init(link).as_ref().map_err(Clone::clone)
    }
}

/// Runs `work` where it may block.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(ToolError::internal)?
}
