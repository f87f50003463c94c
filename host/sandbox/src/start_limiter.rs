//! Lets a plugin's calls begin a few at a time, if they compute for long.
//!
//! Calls that all start together all answer together. Holding some back costs nothing, as there are only so many
//! processors, and it lets a client that does not read be noticed after the first answers. A quick call is never
//! counted here, since it has ended before its thread can begin another.

use std::sync::Arc;

use tokio::sync::watch;
use toolcrib_core::{Caller, FairSemaphore};

/// Counts the calls of one plugin that have only just begun to compute in the background.
pub(crate) struct StartLimiter {
    count: watch::Sender<usize>,
    limit: usize,
    /// Callers take turns at being the next to start.
    next_in_line: FairSemaphore,
}

/// Counts one call in a [`StartLimiter`], until it is dropped.
pub(crate) struct StartingCall {
    limiter: Arc<StartLimiter>,
}

impl StartLimiter {
    pub fn new(limit: usize) -> Self {
        Self { count: watch::Sender::new(0), limit, next_in_line: FairSemaphore::new(1) }
    }

    /// Waits until fewer calls than the limit are starting.
    pub async fn wait_for_room(&self, caller: &Caller) {
        if *self.count.borrow() < self.limit {
            return;
        }
        let _permit = self.next_in_line.take(caller).await;
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.count.subscribe().wait_for(|&count| count < self.limit).await;
    }

    pub fn count_call(self: Arc<Self>) -> StartingCall {
        self.count.send_modify(|count| *count += 1);
        StartingCall { limiter: self }
    }
}

impl Drop for StartingCall {
    fn drop(&mut self) {
        self.limiter.count.send_modify(|count| *count -= 1);
    }
}
