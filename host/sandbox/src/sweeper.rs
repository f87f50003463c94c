//! Wiping an instance is a good part of a small call, so it is put off until the answer has left.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::instance::Instance;

/// Holds at most one instance, which has had its call and still has its place in the pool.
#[derive(Clone, Default)]
pub(crate) struct Sweeper(Arc<Mutex<Option<Instance>>>);

impl Sweeper {
    /// Ends its call now, and drops it once the tasks that are ready have run.
    pub fn discard(&self, instance: Instance) {
        let Some(spent) = instance.suspend() else { return };
        let _earlier = self.0.lock().replace(spent);
        let sweeper = self.clone();
        tokio::spawn(async move {
            tokio::task::yield_now().await;
            sweeper.sweep();
        });
    }

    /// Drops it now, so that the next instance can have its slot, whose pages are warm.
    pub fn sweep(&self) {
        let _spent = self.0.lock().take();
    }
}
