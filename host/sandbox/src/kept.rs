//! Instances that last from call to call, one for each caller.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::task::AbortOnDropHandle;
use toolcrib_core::{CallContext, Caller, Result, ToolError};

use crate::instance::Instance;

#[derive(Default)]
pub(crate) struct Kept(parking_lot::Mutex<HashMap<Caller, Arc<Mutex<Slot>>>>);

/// Empty during a call, so that one which is cancelled or times out takes its instance with it.
#[derive(Default)]
pub(crate) struct Slot {
    instance: Option<Instance>,
    expiry: Option<AbortOnDropHandle<()>>,
}

/// A caller's slot, for one call.
pub(crate) struct Lease(OwnedMutexGuard<Slot>);

impl Kept {
    /// Waits for the caller's earlier calls.
    pub async fn lease(&self, context: &CallContext) -> Result<Lease> {
        if context.is_reentrant() {
            return Err(ToolError::limit("depth", "a kept plugin cannot be called from within one of its own calls"));
        }
        let slot = {
            let mut slots = self.0.lock();
            let is_in_use = |slot: &Arc<Mutex<Slot>>| {
                Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|it| it.instance.is_some())
            };
            slots.retain(|_, slot| is_in_use(slot));
            slots.entry(context.caller().clone()).or_default().clone()
        };
        Ok(Lease(slot.lock_owned().await))
    }
}

impl Lease {
    pub fn take(&mut self) -> Option<Instance> {
        std::mem::take(&mut *self.0).instance
    }

    /// Keeps `instance` for the next call, if that comes within `idle`.
    pub fn keep(mut self, mut instance: Instance, idle: Duration) {
        instance.rest();
        let slot = Arc::downgrade(OwnedMutexGuard::mutex(&self.0));
        *self.0 =
            Slot { instance: Some(instance), expiry: Some(AbortOnDropHandle::new(tokio::spawn(expire(slot, idle)))) };
    }
}

async fn expire(slot: Weak<Mutex<Slot>>, idle: Duration) {
    tokio::time::sleep(idle).await;
    if let Some(slot) = slot.upgrade() {
        let mut slot = slot.lock().await;
        (slot.instance, slot.expiry) = (None, None);
    }
}
