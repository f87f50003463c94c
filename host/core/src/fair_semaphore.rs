//! A limit on how much runs at once, shared fairly between callers.
//!
//! Each caller has a queue of its own, and a place that comes free goes to the caller that holds the fewest. That alone
//! would still leave a newcomer waiting behind calls that sleep. So where callers sign in, the last quarter of the
//! places is kept for those who hold none.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::Caller;

/// A fixed number of places. Clones share them.
#[derive(Clone)]
pub struct FairSemaphore(Arc<Mutex<State>>);

/// One of the places, until it is dropped.
pub struct FairPermit {
    turns: FairSemaphore,
    caller: Caller,
}

struct State {
    free: usize,
    /// How many places only a caller that holds none may take.
    reserved: usize,
    callers: HashMap<Caller, CallerState>,
    /// Counts events, to tell which came first.
    clock: u64,
}

#[derive(Default)]
struct CallerState {
    held: usize,
    waiting: VecDeque<oneshot::Sender<FairPermit>>,
    /// The `clock` when it began to wait, or last got or gave back a turn. Among equals, the earliest goes first.
    waiting_since: u64,
}

impl FairSemaphore {
    /// At most `places` turns are held at once.
    pub fn new(places: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: places, reserved: places / 4, callers: HashMap::new(), clock: 0 })))
    }

    /// A turn, if `caller` may have one now.
    pub fn try_take(&self, caller: &Caller) -> Option<FairPermit> {
        self.take_free_place(&mut self.0.lock(), caller)
    }

    /// Waits for a turn. One caller's turns come in the order in which it asked.
    pub async fn take(&self, caller: &Caller) -> FairPermit {
        let receiver = {
            let mut state = self.0.lock();
            if let Some(turn) = self.take_free_place(&mut state, caller) {
                return turn;
            }
            let (sender, receiver) = oneshot::channel();
            let now = state.tick();
            let own = state.callers.entry(caller.clone()).or_default();
            own.waiting.retain(|earlier| !earlier.is_closed());
            if own.waiting.is_empty() {
                own.waiting_since = now;
            }
            own.waiting.push_back(sender);
            receiver
        };
        receiver.await.expect("a waiter stays in its queue until it is sent a turn or has gone")
    }

    fn take_free_place(&self, state: &mut State, caller: &Caller) -> Option<FairPermit> {
        let held = state.callers.get(caller).map_or(0, |own| own.held);
        if !state.has_place_for(caller, held) {
            return None;
        }
        state.free -= 1;
        let now = state.tick();
        let own = state.callers.entry(caller.clone()).or_default();
        own.held += 1;
        own.waiting_since = now;
        Some(FairPermit { turns: self.clone(), caller: caller.clone() })
    }

    /// Takes a free place for the waiter who is next, if there is one who may have it.
    fn next_handover(&self, state: &mut State) -> Option<(oneshot::Sender<FairPermit>, FairPermit)> {
        state.callers.retain(|_, own| {
            while own.waiting.pop_front_if(|waiter| waiter.is_closed()).is_some() {}
            own.held > 0 || !own.waiting.is_empty()
        });
        let (caller, _) = (state.callers.iter())
            .filter(|(caller, own)| !own.waiting.is_empty() && state.has_place_for(caller, own.held))
            .min_by_key(|(_, own)| (own.held, own.waiting_since))?;
        let caller = caller.clone();
        let waiter = state.callers.get_mut(&caller)?.waiting.pop_front()?;
        Some((waiter, self.take_free_place(state, &caller)?))
    }
}

impl State {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    fn has_place_for(&self, caller: &Caller, held: usize) -> bool {
        if held > 0 && caller.is_signed_in() { self.free > self.reserved } else { self.free > 0 }
    }
}

impl Drop for FairPermit {
    fn drop(&mut self) {
        let handover = {
            let mut state = self.turns.0.lock();
            state.free += 1;
            let now = state.tick();
            if let Some(own) = state.callers.get_mut(&self.caller) {
                own.held -= 1;
                own.waiting_since = now;
            }
            self.turns.next_handover(&mut state)
        };
        // Outside the lock: if the waiter has just gone, its turn is dropped here, and goes to the one after it.
        if let Some((waiter, turn)) = handover {
            let _ = waiter.send(turn);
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
        let turns = FairSemaphore::new(8);
        let held: Vec<_> = std::iter::from_fn(|| turns.try_take(&key("a"))).collect();
        assert_eq!(held.len(), 6);
        assert!(turns.try_take(&key("b")).is_some());
        drop(held);
        assert_eq!(std::iter::from_fn(|| turns.try_take(&Caller::Local)).collect::<Vec<_>>().len(), 8);
    }

    #[test]
    fn a_newcomer_goes_before_a_backlog_and_a_waiter_that_left_takes_no_place() {
        let turns = FairSemaphore::new(1);
        let (a, b) = (key("a"), key("b"));
        let first = turns.try_take(&a).unwrap();
        let mut waiters = [&a, &a, &b].map(|caller| turns.take(caller).boxed());
        assert!(waiters.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        let [gone, mut backlog, newcomer] = waiters;
        drop((gone, first));
        assert!((&mut backlog).now_or_never().is_none());
        drop(newcomer.now_or_never().unwrap());
        assert!(backlog.now_or_never().is_some());
    }
}
