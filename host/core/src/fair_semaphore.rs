//! A limit on how much runs at once, shared fairly between callers.
//!
//! Each caller has a queue of its own, and a permit that comes free goes to the caller that holds the fewest. That
//! alone would still leave a newcomer waiting behind calls that sleep. So where callers sign in, the last quarter of
//! the permits is reserved for callers that hold none.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::Caller;

/// A semaphore that shares a fixed number of permits fairly between callers. Clones share the permits.
#[derive(Clone)]
pub struct FairSemaphore(Arc<Mutex<State>>);

/// A permit from a [`FairSemaphore`]. Dropping the permit releases it.
pub struct FairPermit {
    semaphore: FairSemaphore,
    caller: Caller,
}

struct State {
    free: usize,
    /// How many permits are reserved for callers that hold none.
    reserved: usize,
    callers: HashMap<Caller, CallerState>,
    /// Counts events, to tell which came first.
    clock: u64,
}

#[derive(Default)]
struct CallerState {
    held: usize,
    waiting: VecDeque<oneshot::Sender<FairPermit>>,
    /// The `clock` when the caller began to wait, or last got or released a permit. Among callers that hold equally
    /// many permits, the earliest goes first.
    waiting_since: u64,
}

impl FairSemaphore {
    /// Creates a semaphore that lets at most `permits` permits be held at once.
    pub fn new(permits: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: permits, reserved: permits / 4, callers: HashMap::new(), clock: 0 })))
    }

    /// Takes a permit without waiting, if `caller` may have one now.
    pub fn try_take(&self, caller: &Caller) -> Option<FairPermit> {
        self.take_free_permit(&mut self.0.lock(), caller)
    }

    /// Waits for a permit. One caller's requests are served in the order in which they were made.
    pub async fn take(&self, caller: &Caller) -> FairPermit {
        let receiver = {
            let mut state = self.0.lock();
            if let Some(permit) = self.take_free_permit(&mut state, caller) {
                return permit;
            }
            let (sender, receiver) = oneshot::channel();
            let now = state.tick();
            let entry = state.callers.entry(caller.clone()).or_default();
            entry.waiting.retain(|earlier| !earlier.is_closed());
            if entry.waiting.is_empty() {
                entry.waiting_since = now;
            }
            entry.waiting.push_back(sender);
            receiver
        };
        receiver.await.expect("a waiter stays in its queue until it is sent a permit or has gone")
    }

    fn take_free_permit(&self, state: &mut State, caller: &Caller) -> Option<FairPermit> {
        let held = state.callers.get(caller).map_or(0, |entry| entry.held);
        if !state.has_permit_for(caller, held) {
            return None;
        }
        state.free -= 1;
        let now = state.tick();
        let entry = state.callers.entry(caller.clone()).or_default();
        entry.held += 1;
        entry.waiting_since = now;
        Some(FairPermit { semaphore: self.clone(), caller: caller.clone() })
    }

    /// Takes a free permit for the waiter that is next, if any waiter may have one. The permit is to be sent to the
    /// waiter once the lock is released.
    fn next_handover(&self, state: &mut State) -> Option<(oneshot::Sender<FairPermit>, FairPermit)> {
        state.remove_idle_callers();
        let caller = state.next_caller()?.clone();
        let waiter = state.callers.get_mut(&caller)?.waiting.pop_front()?;
        let permit = self.take_free_permit(state, &caller)?;
        Some((waiter, permit))
    }
}

impl State {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Whether a permit is free for `caller`, which holds `held` already.
    fn has_permit_for(&self, caller: &Caller, held: usize) -> bool {
        let may_use_reserve = held == 0 || !caller.is_signed_in();
        if may_use_reserve { self.free > 0 } else { self.free > self.reserved }
    }

    /// Drops the waiters that have given up from the front of each queue, and forgets the callers that then neither
    /// hold a permit nor wait for one.
    fn remove_idle_callers(&mut self) {
        self.callers.retain(|_, entry| {
            while entry.waiting.front().is_some_and(|waiter| waiter.is_closed()) {
                entry.waiting.pop_front();
            }
            entry.held > 0 || !entry.waiting.is_empty()
        });
    }

    /// Of the waiting callers that may have a permit now, the one that holds the fewest and has waited longest.
    fn next_caller(&self) -> Option<&Caller> {
        let eligible = self
            .callers
            .iter()
            .filter(|(caller, entry)| !entry.waiting.is_empty() && self.has_permit_for(caller, entry.held));
        let (caller, _) = eligible.min_by_key(|(_, entry)| (entry.held, entry.waiting_since))?;
        Some(caller)
    }
}

impl Drop for FairPermit {
    fn drop(&mut self) {
        let handover = {
            let mut state = self.semaphore.0.lock();
            state.free += 1;
            let now = state.tick();
            if let Some(entry) = state.callers.get_mut(&self.caller) {
                entry.held -= 1;
                entry.waiting_since = now;
            }
            self.semaphore.next_handover(&mut state)
        };
        // The lock must be released by now: if the waiter has just gone, its permit is dropped here, which takes the
        // lock again and hands the permit to the next waiter.
        if let Some((waiter, permit)) = handover {
            let _ = waiter.send(permit);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn key(name: &str) -> Caller {
        Caller::Key(name.into())
    }

    #[test]
    fn a_quarter_is_kept_from_a_caller_that_signs_in_and_none_from_the_only_caller() {
        let semaphore = FairSemaphore::new(8);
        let held: Vec<_> = std::iter::from_fn(|| semaphore.try_take(&key("a"))).collect();
        assert_eq!(held.len(), 6);
        assert!(semaphore.try_take(&key("b")).is_some());
        drop(held);
        assert_eq!(std::iter::from_fn(|| semaphore.try_take(&Caller::Local)).collect::<Vec<_>>().len(), 8);
    }

    #[test]
    fn a_newcomer_goes_before_a_backlog_and_a_waiter_that_left_takes_no_permit() {
        let semaphore = FairSemaphore::new(1);
        let a = key("a");
        let b = key("b");
        let first = semaphore.try_take(&a).unwrap();
        let mut waiters = [&a, &a, &b].map(|caller| semaphore.take(caller).boxed());
        assert!(waiters.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        let [gone, mut backlog, newcomer] = waiters;
        drop(gone);
        drop(first);
        assert!((&mut backlog).now_or_never().is_none());
        drop(newcomer.now_or_never().unwrap());
        assert!(backlog.now_or_never().is_some());
    }
}
