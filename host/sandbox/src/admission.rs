//! How many instances there may be at once, and who gets the next.
//!
//! A call first takes its turn among its own plugin's calls, and only then asks for a place in the pool. So a busy
//! plugin holds, or waits for, no more places than its own limit, and another plugin's call never stands behind its
//! backlog. In both queues callers take turns, so no caller stands behind another's backlog either.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::{CallContext, Caller, FairPermit, FairSemaphore, Result, ToolError};

use crate::limits::Limits;
use crate::starting::Starting;

/// Places for calls from outside, for calls that tools make, and for kept instances.
const OUTER: u32 = 128;
const NESTED: u32 = 128;
const KEPT: u32 = 64;

/// The size of the pool.
pub(crate) const MAX_INSTANCES: u32 = OUTER + NESTED + KEPT;

/// The places in the pool.
pub(crate) struct Places {
    outer: FairSemaphore,
    nested: FairSemaphore,
    kept: FairSemaphore,
}

impl Default for Places {
    fn default() -> Self {
        Self {
            outer: FairSemaphore::new(OUTER as usize),
            nested: FairSemaphore::new(NESTED as usize),
            kept: FairSemaphore::new(KEPT as usize),
        }
    }
}

impl Places {
    /// A nested call does not wait: those that hold the places may be waiting for it.
    pub async fn for_call(&self, context: &CallContext) -> Result<FairPermit> {
        if context.depth() > 1 {
            return self.nested.try_take(context.caller()).ok_or_else(|| busy("too many calls by tools are running"));
        }
        Ok(self.outer.take(context.caller()).await)
    }

    pub fn for_kept(&self, context: &CallContext) -> Result<FairPermit> {
        self.kept.try_take(context.caller()).ok_or_else(|| busy("too many instances are being kept"))
    }
}

/// One plugin's calls.
pub(crate) struct Queue {
    /// How many calls of each caller run or wait.
    present: Arc<Mutex<HashMap<Caller, usize>>>,
    max_present: usize,
    running: FairSemaphore,
    pub starting: Arc<Starting>,
}

/// What a call holds when it begins.
pub(crate) struct Admission {
    /// Among its plugin's calls.
    pub turn: Option<FairPermit>,
    /// In the pool.
    pub place: FairPermit,
}

/// A call's place in a [`Queue`], until it is dropped.
pub(crate) struct Present {
    counts: Arc<Mutex<HashMap<Caller, usize>>>,
    caller: Caller,
}

impl Queue {
    /// `starts` is how many of its calls may be [`Starting`] at once.
    pub fn new(limits: &Limits, starts: usize) -> Self {
        Self {
            present: Arc::default(),
            max_present: limits.concurrency.saturating_add(limits.queue),
            running: FairSemaphore::new(limits.concurrency),
            starting: Arc::new(Starting::new(starts)),
        }
    }

    /// Refuses at once if too many of this caller's calls are waiting. Like the turn, a place is shared with the calls
    /// that a plugin makes to itself, so that it never waits for itself.
    pub fn join(&self, context: &CallContext) -> Result<Option<Present>> {
        if context.is_reentrant() {
            return Ok(None);
        }
        let mut counts = self.present.lock();
        let count = counts.entry(context.caller().clone()).or_default();
        if *count >= self.max_present {
            return Err(busy("the plugin is busy and its queue is full"));
        }
        *count += 1;
        Ok(Some(Present { counts: self.present.clone(), caller: context.caller().clone() }))
    }

    /// Waits for a turn among the plugin's calls. A call whose client does not read its answers waits without one, so
    /// that it holds up no other caller.
    pub async fn turn(&self, context: &CallContext) -> Option<FairPermit> {
        if context.is_reentrant() {
            return None;
        }
        loop {
            context.wait_for_client().await;
            let turn = self.running.take(context.caller()).await;
            if !context.is_client_behind() {
                return Some(turn);
            }
        }
    }

    /// Waits for all that a call needs to have a fresh instance.
    pub async fn admit(&self, places: &Places, context: &CallContext) -> Result<Admission> {
        loop {
            let turn = self.turn(context).await;
            let place = places.for_call(context).await?;
            // A nested call is not held back, since those that count as starting may be waiting for it.
            if context.depth() <= 1 {
                self.starting.room(context.caller()).await;
            }
            if !context.is_client_behind() || context.depth() > 1 {
                return Ok(Admission { turn, place });
            }
        }
    }
}

impl Drop for Present {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        match counts.get_mut(&self.caller) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.remove(&self.caller)),
        }
    }
}

pub(crate) fn busy(why: &str) -> ToolError {
    ToolError::limit("concurrency", format!("{why}; try again shortly")).before_start()
}
