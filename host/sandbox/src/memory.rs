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

/// The most that the total is unless it is set.
const MAX_DEFAULT: usize = 2 << 30;
/// A caller that holds less than this part of the total may use the room that is left for others. As much again is
/// kept free for such callers.
const SMALL_SHARE: usize = 16;
/// How long before its time runs out a call stops waiting, so that its error can name the cause.
const DEADLINE_MARGIN: Duration = Duration::from_millis(100);

/// Half of the memory of the machine or of this process's control group, and at most 2 GiB.
pub(crate) fn default_total() -> usize {
    crate::system::memory().map_or(MAX_DEFAULT, |all| (all / 2).min(MAX_DEFAULT))
}

/// Clones share it.
#[derive(Clone)]
pub(crate) struct TotalMemory(Arc<Shared>);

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
    /// How many calls deep it is.
    depth: usize,
    activity: Activity,
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Running,
    /// It needs more than there is room for.
    Waiting,
    /// It is kept between calls, so it will neither grow nor end soon.
    Idle,
}

enum Verdict {
    Granted,
    Wait,
    /// Nothing that runs could free any memory.
    Hopeless,
}

/// What one instance holds, until this is dropped.
pub(crate) struct Account {
    memory: TotalMemory,
    id: u64,
    context: CallContext,
}

impl TotalMemory {
    pub fn new(total: usize) -> Self {
        Self(Arc::new(Shared { total, state: Mutex::default(), freed: Notify::new() }))
    }

    /// For an instance that may grow to `max_bytes`.
    pub fn open_account(&self, max_bytes: usize, context: &CallContext) -> Account {
        let mut state = self.0.state.lock();
        state.last_id += 1;
        let id = state.last_id;
        let caller = context.caller().clone();
        let usage = Usage { caller, bytes: 0, max_bytes, depth: context.depth(), activity: Activity::Running };
        state.instances.insert(id, usage);
        Account { memory: self.clone(), id, context: context.clone() }
    }
}

impl Account {
    /// Takes `bytes` more, and waits for them for as long as the call has time.
    pub async fn take(&self, bytes: usize) -> Result<()> {
        let Shared { total, freed, .. } = &*self.memory.0;
        loop {
            let something_was_freed = freed.notified();
            let verdict = self.try_take(bytes);
            let time_left = || self.context.time_left().unwrap_or(Duration::MAX).saturating_sub(DEADLINE_MARGIN);
            match verdict {
                Verdict::Granted => return Ok(()),
                Verdict::Wait if !time_left().is_zero() => {
                    let _ = tokio::time::timeout(time_left(), something_was_freed).await;
                }
                Verdict::Wait | Verdict::Hopeless => return Err(exceeded(*total)),
            }
        }
    }

    /// Says that the instance is kept for its caller's next call.
    pub fn rest(&mut self) {
        self.context = CallContext::default();
        self.set_activity(Activity::Idle);
        self.memory.0.state.lock().expect_waiters_to_run();
        self.memory.0.freed.notify_waiters();
    }

    /// Says that a kept instance has another call.
    pub fn resume(&mut self, context: &CallContext) {
        self.context = context.clone();
        self.set_activity(Activity::Running);
    }

    fn set_activity(&self, activity: Activity) {
        if let Some(own) = self.memory.0.state.lock().instances.get_mut(&self.id) {
            own.activity = activity;
            own.depth = self.context.depth();
        }
    }

    fn try_take(&self, bytes: usize) -> Verdict {
        let total = self.memory.0.total;
        let mut state = self.memory.0.state.lock();

        let has_room = match total.checked_sub(state.used.saturating_add(bytes)) {
            None => false,
            Some(free) => free >= total / 4 * 3 || free >= state.room_to_leave(self.id, bytes, total),
        };
        let is_hopeless = !has_room && state.is_hopeless(self.id, bytes, total);
        let Some(own) = state.instances.get_mut(&self.id) else {
            return Verdict::Hopeless;
        };
        if has_room {
            own.bytes += bytes;
            own.activity = Activity::Running;
            state.used += bytes;
            return Verdict::Granted;
        }
        if is_hopeless {
            own.activity = Activity::Running;
            return Verdict::Hopeless;
        }
        own.activity = Activity::Waiting;
        Verdict::Wait
    }
}

impl State {
    /// They count as running until each has looked again, so that the first to wake does not take the rest for stuck.
    fn expect_waiters_to_run(&mut self) {
        for usage in self.instances.values_mut().filter(|usage| usage.activity == Activity::Waiting) {
            usage.activity = Activity::Running;
        }
    }

    /// How much has to stay free after the instance `id` has taken `bytes` more.
    fn room_to_leave(&self, id: u64, bytes: usize, total: usize) -> usize {
        // The instance that made a nested call is waiting for it, so no room is left for that one.
        let depth = self.instances.get(&id).map_or(0, |own| own.depth);
        let active =
            self.instances.iter().filter(|(_, usage)| usage.activity != Activity::Idle && usage.depth >= depth);
        let Some((&largest_id, largest)) = active.max_by_key(|(id, usage)| (usage.bytes, std::cmp::Reverse(**id)))
        else {
            return 0;
        };
        let caller = self.instances.get(&id).map(|own| &own.caller);
        let callers_own = self.instances.values().filter(|usage| Some(&usage.caller) == caller);
        let callers_bytes = callers_own.map(|usage| usage.bytes).sum::<usize>() + bytes;
        if largest_id == id || callers_bytes <= total / SMALL_SHARE {
            return 0;
        }
        largest.max_bytes.saturating_sub(largest.bytes).min(total / 2) + total / SMALL_SHARE
    }

    /// Whether the instance `id`, which finds no room for `bytes` more, would wait in vain.
    fn is_hopeless(&self, id: u64, bytes: usize, total: usize) -> bool {
        let own_bytes = self.instances.get(&id).map_or(0, |own| own.bytes);
        if own_bytes.saturating_add(bytes) > total {
            return true;
        }
        let mut others = self.instances.iter().filter(|(other, _)| **other != id);
        !others.any(|(_, usage)| usage.activity == Activity::Running)
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let Shared { state, freed, .. } = &*self.memory.0;
        let mut state = state.lock();
        state.used -= state.instances.remove(&self.id).map_or(0, |own| own.bytes);
        state.expect_waiters_to_run();
        drop(state);
        freed.notify_waiters();
    }
}

fn exceeded(total: usize) -> ToolError {
    let size = ByteSize(total as u64);
    let message = format!(
        "there was no room in the {size} that all plugins and scripts share; run fewer at once, or have \
         `limits.total_memory` raised"
    );
    let mut error = ToolError::limit("total_memory", message).with_detail("bytes", total);
    error.retryable = true;
    error
}
