//! What all plugins share, and how work is run in a fresh instance.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use toolcrib_core::{FairPermit, Result, ToolError};
use wasmtime::Engine;
use wasmtime::component::Linker;

use crate::admission::PoolPermits;
use crate::artifacts::Artifacts;
use crate::cache::Cache;
use crate::compiler::Helper;
use crate::deferred_drop::DeferredDrop;
use crate::engine::new_engine;
use crate::guest::{Guest, new_linker};
use crate::instance::{Instance, InstanceSpec};
use crate::memory::TotalMemory;
use crate::scheduler::Scheduler;
use crate::start_limiter::StartLimiter;
use crate::warm_slots::WarmSlots;

/// How many components compile at once. With more than one, a small one need not wait for a large.
const MAX_COMPILATIONS: usize = 4;

pub(crate) struct WasmRuntime {
    pub engine: Engine,
    pub cache: Option<Cache>,
    pub helper: Option<Helper>,
    pub scheduler: Scheduler,
    pub pool_permits: PoolPermits,
    pub memory: TotalMemory,
    pub warm_slots: Arc<WarmSlots>,
    pub deferred_drop: DeferredDrop,
    pub compilations: Semaphore,
    linker: OnceLock<Result<Linker<Guest>>>,
    /// These are kept by hash, so that one component under many names is compiled once, and is in memory once.
    artifacts: Mutex<HashMap<blake3::Hash, Weak<Artifacts>>>,
}

impl WasmRuntime {
    pub fn new(cache_folder: &Path, helper: Option<Helper>, total_memory: usize) -> Result<Self> {
        let engine = new_engine(total_memory).map_err(|cause| ToolError::internal(format_args!("{cause:#}")))?;
        let warm_slots = Arc::new(WarmSlots::new(engine.clone()));
        let cache = match Cache::open(cache_folder, &engine) {
            Ok(cache) => Some(cache),
            Err(cause) => {
                tracing::warn!("plugins will compile at every start: {}: {cause}", cache_folder.display());
                None
            }
        };
        let slots_to_release = warm_slots.clone();
        let when_idle = move || slots_to_release.clone().release_in_background();
        let scheduler = Scheduler::new(engine.clone(), when_idle).map_err(ToolError::internal)?;
        Ok(Self {
            engine,
            cache,
            helper,
            scheduler,
            pool_permits: PoolPermits::default(),
            memory: TotalMemory::new(total_memory),
            warm_slots,
            deferred_drop: DeferredDrop::default(),
            compilations: Semaphore::new(MAX_COMPILATIONS),
            linker: OnceLock::new(),
            artifacts: Mutex::default(),
        })
    }

    /// The artifacts of the component with the hash `digest`. They are empty unless a plugin has that component.
    pub fn artifacts(&self, digest: blake3::Hash) -> Arc<Artifacts> {
        let mut by_digest = self.artifacts.lock();
        if let Some(artifacts) = by_digest.get(&digest).and_then(Weak::upgrade) {
            return artifacts;
        }
        let artifacts = Arc::new(Artifacts::new(digest));
        by_digest.retain(|_, others| others.strong_count() > 0);
        by_digest.insert(digest, Arc::downgrade(&artifacts));
        artifacts
    }

    /// The linker, which is made when it is first needed.
    pub fn linker(&self) -> Result<&Linker<Guest>> {
        let linker = self.linker.get_or_init(|| new_linker(&self.engine).map_err(ToolError::internal));
        linker.as_ref().map_err(Clone::clone)
    }

    /// Waits for a permit of the pool, and has `work` done by a fresh instance, all within the time of `spec.context`.
    pub async fn run_once<T, F>(
        self: &Arc<Self>,
        spec: InstanceSpec,
        work: impl FnOnce(Instance) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let pool_permit = spec.context.bound(self.pool_permits.acquire_for_call(&spec.context)).await?;
        self.run_with_permit(spec, pool_permit, None, work).await
    }

    /// Has `work` done by a fresh instance, within the time of `spec.context`. If the instance computes for long, it
    /// counts in `start_limiter`.
    pub async fn run_with_permit<T, F>(
        self: &Arc<Self>,
        spec: InstanceSpec,
        pool_permit: FairPermit,
        start_limiter: Option<&Arc<StartLimiter>>,
        work: impl FnOnce(Instance) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let context = spec.context.clone();
        let run = async {
            self.deferred_drop.drop_pending();

            let runtime = Arc::clone(self);
            let instantiate_and_work =
                async move { work(spec.instantiate(&runtime.warm_slots, &runtime.memory, pool_permit).await?).await };
            self.scheduler.run(instantiate_and_work, start_limiter).await
        };
        context.bound(run).await
    }
}
