//! `limits.total_memory`: the memory of all instances together.
//!
//! An instance takes memory as it grows, and waits if there is none. If all could grow a little at a time, they would
//! end up each waiting for the others. So the largest is let through, and the rest leave it room to reach its own limit.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::sync::Notify;
use toolcrib_core::{CallContext, Caller, Result, ToolError};

use crate::system;

/// The most that the total can be, unless the operator sets it.
const MAX_DEFAULT_TOTAL: usize = 2 << 30;
/// A caller that holds less than this part of the total may use the room that is left for others. As much again is
/// kept free for such callers.
const SMALL_SHARE: usize = 16;
/// How long before its time runs out a call stops waiting, so that its error can name the cause.
const DEADLINE_MARGIN: Duration = Duration::from_millis(100);

/// Half of the memory of the machine or of this process's control group, and at most 2 GiB.
pub(crate) fn default_total() -> usize {
    match system::usable_memory() {
        Some(usable) => (usable / 2).min(MAX_DEFAULT_TOTAL),
        None => MAX_DEFAULT_TOTAL,
    }
}

/// The memory that all instances share. Clones refer to the same memory.
#[derive(Clone)]
pub(crate) struct TotalMemory {
    shared: Arc<Shared>,
}

struct Shared {
    total: usize,
    state: Mutex<State>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    used: usize,
    last_id: u64,
    instances: HashMap<u64, Usage>,
}

struct Usage {
    caller: Caller,
    bytes: usize,
    /// The instance's own limit.
    max_bytes: usize,
    /// How many calls deep the instance is.
    depth: usize,
    activity: Activity,
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Running,
    /// The instance needs more than there is room for.
    Waiting,
    /// The instance is kept between calls, so it will neither grow nor end soon.
    Idle,
}

/// The answer to an instance that asks for more memory.
enum GrowthDecision {
    Granted,
    /// There is no room now, but a running instance may free some.
    Wait,
    /// Nothing that runs could free any memory.
    Denied,
}

/// The part of the total that one instance holds, until this is dropped.
pub(crate) struct MemoryShare {
    memory: TotalMemory,
    id: u64,
    context: CallContext,
}

impl TotalMemory {
    pub fn new(total: usize) -> Self {
        Self { shared: Arc::new(Shared { total, state: Mutex::default(), freed: Notify::new() }) }
    }

    /// Gives an empty share to a new instance, which may grow to `max_bytes`.
    pub fn register_instance(&self, max_bytes: usize, context: &CallContext) -> MemoryShare {
        let mut state = self.shared.state.lock();
        state.last_id += 1;
        let id = state.last_id;
        let caller = context.caller().clone();
        let usage = Usage { caller, bytes: 0, max_bytes, depth: context.depth(), activity: Activity::Running };
        state.instances.insert(id, usage);
        MemoryShare { memory: self.clone(), id, context: context.clone() }
    }
}

impl MemoryShare {
    /// Takes `bytes` more, and waits for them for as long as the call has time.
    pub async fn grow(&self, bytes: usize) -> Result<()> {
        let Shared { total, freed, .. } = &*self.memory.shared;
        loop {
            let something_was_freed = freed.notified();
            match self.try_grow(bytes) {
                GrowthDecision::Granted => return Ok(()),
                GrowthDecision::Denied => return Err(total_exceeded(*total)),
                GrowthDecision::Wait => {}
            }
            let time_left = self.context.time_left().unwrap_or(Duration::MAX).saturating_sub(DEADLINE_MARGIN);
            if time_left.is_zero() {
                return Err(total_exceeded(*total));
            }
            let _ = tokio::time::timeout(time_left, something_was_freed).await;
        }
    }

    /// Says that the instance is kept for its caller's next call.
    pub fn mark_idle(&mut self) {
        self.context = CallContext::default();
        self.set_activity(Activity::Idle);
        self.memory.shared.state.lock().expect_waiters_to_run();
        self.memory.shared.freed.notify_waiters();
    }

    /// Says that a kept instance has another call.
    pub fn resume(&mut self, context: &CallContext) {
        self.context = context.clone();
        self.set_activity(Activity::Running);
    }

    fn set_activity(&self, activity: Activity) {
        if let Some(usage) = self.memory.shared.state.lock().instances.get_mut(&self.id) {
            usage.activity = activity;
            usage.depth = self.context.depth();
        }
    }

    fn try_grow(&self, bytes: usize) -> GrowthDecision {
        let total = self.memory.shared.total;
        let mut state = self.memory.shared.state.lock();

        let has_room = match total.checked_sub(state.used.saturating_add(bytes)) {
            None => false,
            Some(free) => {
                // The room to leave is always less than three quarters of the total, and takes time to work out.
                let is_mostly_free = free >= total / 4 * 3;
                is_mostly_free || free >= state.room_to_leave(self.id, bytes, total)
            }
        };
        let would_wait_in_vain = !has_room && state.would_wait_in_vain(self.id, bytes, total);
        let Some(usage) = state.instances.get_mut(&self.id) else {
            return GrowthDecision::Denied;
        };
        if has_room {
            usage.bytes += bytes;
            usage.activity = Activity::Running;
            state.used += bytes;
            return GrowthDecision::Granted;
        }
        if would_wait_in_vain {
            usage.activity = Activity::Running;
            return GrowthDecision::Denied;
        }
        usage.activity = Activity::Waiting;
        GrowthDecision::Wait
    }
}

impl State {
    /// Counts the waiting instances as running until each has looked again, so that the first to wake does not take
    /// the rest for stuck.
    fn expect_waiters_to_run(&mut self) {
        for usage in self.instances.values_mut().filter(|usage| usage.activity == Activity::Waiting) {
            usage.activity = Activity::Running;
        }
    }

    /// How much has to stay free after the instance `id` has taken `bytes` more.
    fn room_to_leave(&self, id: u64, bytes: usize, total: usize) -> usize {
        // The instance that made a nested call is waiting for it, so no room is left for that one.
        let depth = self.instances.get(&id).map_or(0, |usage| usage.depth);
        // Of instances that are equally large, the oldest counts as the largest.
        let active =
            self.instances.iter().filter(|(_, usage)| usage.activity != Activity::Idle && usage.depth >= depth);
        let Some((&largest_id, largest)) = active.max_by_key(|(id, usage)| (usage.bytes, std::cmp::Reverse(**id)))
        else {
            return 0;
        };
        let caller = self.instances.get(&id).map(|usage| &usage.caller);
        let callers_instances = self.instances.values().filter(|usage| Some(&usage.caller) == caller);
        let callers_bytes = callers_instances.map(|usage| usage.bytes).sum::<usize>() + bytes;
        if largest_id == id || callers_bytes <= total / SMALL_SHARE {
            return 0;
        }
        largest.max_bytes.saturating_sub(largest.bytes).min(total / 2) + total / SMALL_SHARE
    }

    /// Whether the instance `id`, which finds no room for `bytes` more, would wait in vain.
    fn would_wait_in_vain(&self, id: u64, bytes: usize, total: usize) -> bool {
        let held_bytes = self.instances.get(&id).map_or(0, |usage| usage.bytes);
        if held_bytes.saturating_add(bytes) > total {
            return true;
        }
        let mut others = self.instances.iter().filter(|(other, _)| **other != id);
        !others.any(|(_, usage)| usage.activity == Activity::Running)
    }
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        let Shared { state, freed, .. } = &*self.memory.shared;
        let mut state = state.lock();
        state.used -= state.instances.remove(&self.id).map_or(0, |usage| usage.bytes);
        state.expect_waiters_to_run();
        drop(state);
        freed.notify_waiters();
    }
}

fn total_exceeded(total: usize) -> ToolError {
    let size = ByteSize(total as u64);
    let message = format!(
        "there was no room in the {size} that all plugins and scripts share; run fewer at once, or have \
         `limits.total_memory` raised"
    );
    let mut error = ToolError::limit("total_memory", message).with_detail("bytes", total);
    error.retryable = true;
    error
}
