//! Wiping an instance is a good part of a small call, so it is put off until the answer has left.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use crate::instance::Instance;

/// Holds at most one instance for each thread, which has had its call and still has its place in the pool. Dropping one
/// on another thread is slower, since the two threads then contend for the allocator.
#[derive(Clone, Default)]
pub(crate) struct Sweeper(Arc<Mutex<HashMap<ThreadId, Instance>>>);

impl Sweeper {
    /// Ends its call now, and drops it once the tasks that are ready have run.
    pub fn discard(&self, instance: Instance) {
        let Some(spent) = instance.suspend() else { return };
        let thread = thread::current().id();
        let _earlier = self.0.lock().insert(thread, spent);
        let sweeper = self.clone();
        tokio::spawn(async move {
            tokio::task::yield_now().await;
            let _spent = sweeper.0.lock().remove(&thread);
        });
    }

    /// Drops this thread's now, so that the next instance can have its slot, whose pages are warm.
    pub fn sweep(&self) {
        let _spent = self.0.lock().remove(&thread::current().id());
    }
}
