//! How many instances there may be at once, and who gets the next.
//!
//! A call first takes its turn among its own plugin's calls, and only then asks for a place in the
//! pool. Both queues are first come, first served. So a busy plugin holds, or waits for, no more
//! places than its own limit, and another plugin's call never stands behind its backlog.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit as Permit, Semaphore};
use toolcrib_core::{CallContext, Result, ToolError};

use crate::limits::Limits;

/// Places for calls from outside, for calls that tools make, and for kept instances.
const OUTER: u32 = 128;
const NESTED: u32 = 128;
const KEPT: u32 = 64;

/// The size of the pool.
pub(crate) const MAX_INSTANCES: u32 = OUTER + NESTED + KEPT;

/// The places in the pool.
pub(crate) struct Places {
    outer: Arc<Semaphore>,
    nested: Arc<Semaphore>,
    kept: Arc<Semaphore>,
}

impl Default for Places {
    fn default() -> Self {
        let [outer, nested, kept] = [OUTER, NESTED, KEPT].map(|places| Arc::new(Semaphore::new(places as usize)));
        Self { outer, nested, kept }
    }
}

impl Places {
    /// A nested call does not wait: those that hold the places may be waiting for it.
    pub async fn for_call(&self, context: &CallContext) -> Result<Permit> {
        if context.depth() > 1 {
            return self
                .nested
                .clone()
                .try_acquire_owned()
                .map_err(|_| busy(&format!("{NESTED} calls by tools are running")));
        }
        self.outer.clone().acquire_owned().await.map_err(ToolError::internal)
    }

    pub fn for_kept(&self) -> Result<Permit> {
        self.kept.clone().try_acquire_owned().map_err(|_| busy(&format!("{KEPT} instances are being kept")))
    }
}

/// One plugin's calls.
pub(crate) struct Queue {
    /// For those that run or wait.
    present: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

impl Queue {
    pub fn new(limits: &Limits) -> Self {
        let semaphore = |permits: usize| Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)));
        Self {
            present: semaphore(limits.concurrency.saturating_add(limits.queue)),
            running: semaphore(limits.concurrency),
        }
    }

    /// Refuses at once if too many are waiting. Like the turn, a place is shared with the calls
    /// that a plugin makes to itself, so that it never waits for itself.
    pub fn join(&self, context: &CallContext) -> Result<Option<Permit>> {
        let place = (!context.is_reentrant()).then(|| self.present.clone().try_acquire_owned());
        place.transpose().map_err(|_| busy("the plugin is busy and its queue is full"))
    }

    pub async fn turn(&self, context: &CallContext) -> Result<Option<Permit>> {
        if context.is_reentrant() {
            return Ok(None);
        }
        self.running.clone().acquire_owned().await.map(Some).map_err(ToolError::internal)
    }
}

pub(crate) fn busy(why: &str) -> ToolError {
    ToolError::limit("concurrency", format!("{why}; try again shortly")).before_start()
}
