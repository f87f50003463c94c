//! Dropping an instance wipes its memory. That is a good part of a small call, so it is put off until the
//! answer has left.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use crate::instance::Instance;

/// The instances that have had their call, and still hold their permits of the pool. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct DeferredDrop {
    /// Each thread has at most one. Dropping an instance on another thread is slower, since the two threads then
    /// contend for the allocator. An instance that is taken out is bound to a name, so that it is dropped only after
    /// this lock has been released.
    pending: Arc<Mutex<HashMap<ThreadId, Instance>>>,
}

impl DeferredDrop {
    /// Ends the call of `instance` now, and drops it once the tasks that are ready have run.
    pub fn drop_later(&self, instance: Instance) {
        let Some(instance) = instance.end_call() else { return };
        let thread = thread::current().id();
        let _earlier_instance = self.pending.lock().insert(thread, instance);
        let pending = self.pending.clone();
        tokio::spawn(async move {
            tokio::task::yield_now().await;
            let _instance = pending.lock().remove(&thread);
        });
    }

    /// Drops this thread's instance now, so that the next instance can have its slot, whose pages are warm.
    pub fn drop_pending(&self) {
        let _instance = self.pending.lock().remove(&thread::current().id());
    }
}
