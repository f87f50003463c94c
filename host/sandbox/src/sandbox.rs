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
use crate::memory::{self, TotalMemory};
use crate::outline::Outline;
use crate::scheduler::Scheduler;
use crate::sweeper::Sweeper;
use crate::warm_slots::WarmSlots;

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
    pub memory: TotalMemory,
    pub warm_slots: Arc<WarmSlots>,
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
        Self::with_total_memory(cache, helper, None)
    }

    /// As [`Sandbox::new`], with the most memory that all instances take together. By default that is half of the
    /// machine's, and at most 2 GiB.
    pub fn with_total_memory(cache: &Path, helper: Option<Helper>, total_memory: Option<usize>) -> Result<Self> {
        crate::system::raise_file_limit();
        let total_memory = total_memory.unwrap_or_else(memory::default_total);
        let engine = engine(total_memory).map_err(|cause| ToolError::internal(format_args!("{cause:#}")))?;
        let warn = |cause: &_| tracing::warn!("plugins will compile at every start: {}: {cause}", cache.display());
        let warm_slots = Arc::new(WarmSlots::new(engine.clone()));
        let to_release = warm_slots.clone();
        let when_idle = move || {
            let warm_slots = to_release.clone();
            // Without a thread, the memory stays until the next time.
            let _ = std::thread::Builder::new().name("release".into()).spawn(move || warm_slots.release());
        };
        Ok(Self(Arc::new(Shared {
            cache: Cache::open(cache, &engine).inspect_err(warn).ok(),
            scheduler: Scheduler::new(engine.clone(), when_idle).map_err(ToolError::internal)?,
            engine,
            helper,
            places: Places::default(),
            memory: TotalMemory::new(total_memory),
            warm_slots,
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
