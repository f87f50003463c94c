//! Instances that last from call to call, one for each caller.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::task::AbortOnDropHandle;
use toolcrib_core::{CallContext, Caller, Result, ToolError};

use crate::instance::Instance;

/// One plugin's kept instances.
#[derive(Default)]
pub(crate) struct KeptInstances {
    slots: parking_lot::Mutex<HashMap<Caller, Arc<Mutex<Slot>>>>,
}

/// Where one caller's instance waits. A slot is empty during a call, so that a call which is cancelled or times out
/// takes its instance with it.
#[derive(Default)]
struct Slot {
    instance: Option<Instance>,
    /// The task that empties the slot once it has been idle for too long.
    expiry: Option<AbortOnDropHandle<()>>,
}

/// The sole use of a caller's slot, for one call.
pub(crate) struct Lease {
    slot: OwnedMutexGuard<Slot>,
}

impl KeptInstances {
    /// Waits for the caller's earlier calls to end.
    pub async fn lease(&self, context: &CallContext) -> Result<Lease> {
        if context.is_reentrant() {
            return Err(ToolError::limit("depth", "a kept plugin cannot be called from within one of its own calls"));
        }
        let slot = self.slot_of(context.caller());
        Ok(Lease { slot: slot.lock_owned().await })
    }

    /// Finds or makes the slot of `caller`, and forgets the slots that are not in use.
    fn slot_of(&self, caller: &Caller) -> Arc<Mutex<Slot>> {
        let mut slots = self.slots.lock();
        slots.retain(|_, slot| is_in_use(slot));
        slots.entry(caller.clone()).or_default().clone()
    }
}

fn is_in_use(slot: &Arc<Mutex<Slot>>) -> bool {
    let has_call = Arc::strong_count(slot) > 1;
    has_call || slot.try_lock().is_ok_and(|slot| slot.instance.is_some())
}

impl Lease {
    /// Takes the instance out of the slot, and stops its expiry.
    pub fn take(&mut self) -> Option<Instance> {
        std::mem::take(&mut *self.slot).instance
    }

    /// Keeps `instance` for the next call, if that comes within `idle_limit`.
    pub fn keep(mut self, mut instance: Instance, idle_limit: Duration) {
        instance.mark_idle();
        let slot = Arc::downgrade(OwnedMutexGuard::mutex(&self.slot));
        let expiry = AbortOnDropHandle::new(tokio::spawn(empty_after(slot, idle_limit)));
        *self.slot = Slot { instance: Some(instance), expiry: Some(expiry) };
    }
}

async fn empty_after(slot: Weak<Mutex<Slot>>, idle_limit: Duration) {
    tokio::time::sleep(idle_limit).await;
    if let Some(slot) = slot.upgrade() {
        let mut slot = slot.lock().await;
        slot.instance = None;
        slot.expiry = None;
    }
}
