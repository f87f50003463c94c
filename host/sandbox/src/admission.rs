//! How many instances there may be at once, and who gets the next.
//!
//! A call first takes a permit of its own plugin, and only then asks for a permit of the pool. So a busy plugin holds,
//! or waits for, no more of the pool than its own limit, and another plugin's call never stands behind its backlog.
//! In both queues callers take turns, so no caller stands behind another's backlog either.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::{CallContext, Caller, FairPermit, FairSemaphore, Result, ToolError};

use crate::limits::Limits;
use crate::start_limiter::StartLimiter;

/// The most instances for calls that come from clients.
const MAX_OUTER_INSTANCES: u32 = 128;
/// The most instances for calls that tools make.
const MAX_NESTED_INSTANCES: u32 = 128;
/// The most instances that last from call to call.
const MAX_KEPT_INSTANCES: u32 = 64;

/// The size of the pool.
pub(crate) const MAX_INSTANCES: u32 = MAX_OUTER_INSTANCES + MAX_NESTED_INSTANCES + MAX_KEPT_INSTANCES;

/// The permits of the pool, one for each instance that it can hold.
pub(crate) struct PoolPermits {
    outer: FairSemaphore,
    nested: FairSemaphore,
    kept: FairSemaphore,
}

impl Default for PoolPermits {
    fn default() -> Self {
        Self {
            outer: FairSemaphore::new(MAX_OUTER_INSTANCES as usize),
            nested: FairSemaphore::new(MAX_NESTED_INSTANCES as usize),
            kept: FairSemaphore::new(MAX_KEPT_INSTANCES as usize),
        }
    }
}

impl PoolPermits {
    /// Takes a permit for a fresh instance. A nested call does not wait, since the permits' holders may wait for it.
    pub async fn acquire_for_call(&self, context: &CallContext) -> Result<FairPermit> {
        if is_nested(context) {
            let permit = self.nested.try_take(context.caller());
            return permit.ok_or_else(|| busy_error("too many calls by tools are running"));
        }
        Ok(self.outer.take(context.caller()).await)
    }

    pub fn try_acquire_for_kept(&self, context: &CallContext) -> Result<FairPermit> {
        self.kept.try_take(context.caller()).ok_or_else(|| busy_error("too many instances are being kept"))
    }
}

/// One plugin's calls.
pub(crate) struct CallQueue {
    /// How many calls of each caller run or wait.
    calls_by_caller: Arc<Mutex<HashMap<Caller, usize>>>,
    max_calls_per_caller: usize,
    running: FairSemaphore,
    pub start_limiter: Arc<StartLimiter>,
}

/// The permits that a call holds when it begins.
pub(crate) struct Admission {
    /// A call that a plugin makes to itself has none, and runs under the permit of the call that made it.
    pub plugin_permit: Option<FairPermit>,
    pub pool_permit: FairPermit,
}

/// Counts one call in a [`CallQueue`], until it is dropped.
pub(crate) struct QueueEntry {
    calls_by_caller: Arc<Mutex<HashMap<Caller, usize>>>,
    caller: Caller,
}

impl CallQueue {
    /// `max_starting` is the limit of the plugin's [`StartLimiter`].
    pub fn new(limits: &Limits, max_starting: usize) -> Self {
        Self {
            calls_by_caller: Arc::default(),
            max_calls_per_caller: limits.concurrency.saturating_add(limits.queue),
            running: FairSemaphore::new(limits.concurrency),
            start_limiter: Arc::new(StartLimiter::new(max_starting)),
        }
    }

    /// Counts a call, or refuses it at once if too many of its caller's calls are waiting. A call that a plugin makes
    /// to itself shares the entry of the call that made it, as it does the permit, so that it never waits for itself.
    pub fn join(&self, context: &CallContext) -> Result<Option<QueueEntry>> {
        if context.is_reentrant() {
            return Ok(None);
        }
        let mut calls_by_caller = self.calls_by_caller.lock();
        let count = calls_by_caller.entry(context.caller().clone()).or_default();
        if *count >= self.max_calls_per_caller {
            return Err(busy_error("the plugin is busy and its queue is full"));
        }
        *count += 1;
        Ok(Some(QueueEntry { calls_by_caller: self.calls_by_caller.clone(), caller: context.caller().clone() }))
    }

    /// Waits for a permit of the plugin. A call whose client does not read its answers waits without one, so that it
    /// holds up no other caller.
    pub async fn acquire_permit(&self, context: &CallContext) -> Option<FairPermit> {
        if context.is_reentrant() {
            return None;
        }
        loop {
            context.wait_for_client().await;
            let permit = self.running.take(context.caller()).await;
            if !context.is_client_behind() {
                return Some(permit);
            }
        }
    }

    /// Waits for all that a call needs to have a fresh instance.
    pub async fn admit(&self, pool: &PoolPermits, context: &CallContext) -> Result<Admission> {
        loop {
            let plugin_permit = self.acquire_permit(context).await;
            let pool_permit = pool.acquire_for_call(context).await?;
            // A nested call is not held back, since the calls that count as starting may be waiting for it.
            if is_nested(context) {
                return Ok(Admission { plugin_permit, pool_permit });
            }
            self.start_limiter.wait_for_room(context.caller()).await;
            // If the client has fallen behind meanwhile, the call gives its permits back and waits again.
            if !context.is_client_behind() {
                return Ok(Admission { plugin_permit, pool_permit });
            }
        }
    }
}

impl Drop for QueueEntry {
    fn drop(&mut self) {
        let mut calls_by_caller = self.calls_by_caller.lock();
        if let Some(count) = calls_by_caller.get_mut(&self.caller)
            && *count > 1
        {
            *count -= 1;
        } else {
            calls_by_caller.remove(&self.caller);
        }
    }
}

/// Whether a tool has made the call, and not a client.
pub(crate) fn is_nested(context: &CallContext) -> bool {
    context.depth() > 1
}

/// The error for a call that found no room, and never started.
pub(crate) fn busy_error(reason: &str) -> ToolError {
    ToolError::limit("concurrency", format!("{reason}; try again shortly")).before_start()
}
