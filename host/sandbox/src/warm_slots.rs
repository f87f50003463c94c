//! Gives the memory of the pool's unused slots back to the system.
//!
//! A slot keeps some pages after its call, since clearing those is quicker than mapping new ones. After a burst that
//! adds up, and wasmtime has no way to release them. So when the sandbox is idle, empty instances take over the slots,
//! and each gives its pages back.

use std::sync::Arc;

use tokio::sync::RwLock;
use wasmtime::{Engine, Instance, Module, Store};

use crate::compiler::on_low_priority_threads;
use crate::system;

/// Releasing fewer bytes than this is not worth the work, and keeping them keeps a server's usual calls quick.
const MIN_BYTES_TO_RELEASE: usize = 8 << 20;

/// `(module (memory (export "m") 4096))`. Its 256 MiB cover what a slot has kept, and are never touched.
const EMPTY_MODULE: &[u8] = b"\0asm\x01\0\0\0\x05\x04\x01\x00\x80\x20\x07\x05\x01\x01m\x02\x00";

pub(crate) struct WarmSlots {
    engine: Engine,
    /// This is locked for writing while empty instances may hold every slot.
    releasing: RwLock<()>,
}

impl WarmSlots {
    pub fn new(engine: Engine) -> Self {
        Self { engine, releasing: RwLock::default() }
    }

    /// Waits for a release that is under way.
    pub async fn wait_for_release(&self) {
        drop(self.releasing.read().await);
    }

    /// Releases what the unused slots hold, and the heap that is free, on a thread of its own.
    pub fn release_in_background(self: Arc<Self>) {
        // If no thread can be started, the memory stays until the next time.
        let _ = std::thread::Builder::new().name("release".into()).spawn(move || self.release());
    }

    fn release(&self) {
        if self.resident_bytes() >= MIN_BYTES_TO_RELEASE
            && let Err(cause) = self.take_over_slots()
        {
            tracing::debug!("not all of the pool's unused memory was released: {cause:#}");
        }
        system::release_free_heap();
    }

    fn resident_bytes(&self) -> usize {
        self.engine.pooling_allocator_metrics().map_or(0, |pool| pool.unused_memory_bytes_resident())
    }

    fn take_over_slots(&self) -> wasmtime::Result<()> {
        let module = on_low_priority_threads(|| Module::from_binary(&self.engine, EMPTY_MODULE))?;
        let _releasing = self.releasing.blocking_write();
        // Each instance keeps its slot until the store is dropped, so the next one has to take another.
        let mut store = Store::new(&self.engine, ());
        while self.resident_bytes() > 0 {
            let instance = Instance::new(&mut store, &module, &[])?;
            if let Some(memory) = instance.get_memory(&mut store, "m") {
                system::release_zeroed_pages(memory.data_mut(&mut store));
            }
        }
        Ok(())
    }
}
