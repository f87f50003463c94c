//! The public handle to what all plugins share.

use std::path::Path;
use std::sync::Arc;

use toolcrib_core::Result;

use crate::binary::Binary;
use crate::compiler::Helper;
use crate::component::Component;
use crate::outline::Outline;
use crate::runtime::WasmRuntime;
use crate::{memory, system};

/// The engine, its pool of instances and its compile cache. Clones share them.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) runtime: Arc<WasmRuntime>,
}

impl Sandbox {
    /// A sandbox that keeps compiled code under `cache`. If it cannot, it warns and compiles anew
    /// in each process. Without a `helper`, it compiles in this process.
    pub fn new(cache: &Path, helper: Option<Helper>) -> Result<Self> {
        Self::with_total_memory(cache, helper, None)
    }

    /// Works as [`Sandbox::new`] does, and sets the most memory that all instances take together. By default that is
    /// half of the machine's, and at most 2 GiB.
    pub fn with_total_memory(cache: &Path, helper: Option<Helper>, total_memory: Option<usize>) -> Result<Self> {
        system::raise_file_limit();
        let total_memory = total_memory.unwrap_or_else(memory::default_total);
        Ok(Self { runtime: Arc::new(WasmRuntime::new(cache, helper, total_memory)?) })
    }

    /// What `binary` offers, or why it will not load. The component gets no config and no grants.
    pub async fn inspect(&self, binary: &Binary) -> Result<Arc<Outline>> {
        Ok(Component::load(&self.runtime, binary, None).await?.outline)
    }

    /// Does now what the first plugin to be called would otherwise wait for.
    pub fn warm_up(&self) {
        let _ = self.runtime.linker();
    }
}
