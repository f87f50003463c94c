//! The calls that a guest has started and not yet collected.

use std::collections::{HashMap, VecDeque};

use tokio::task::{AbortHandle, JoinSet};
use toolcrib_core::{Result, ToolError};

use crate::bindings::tools::Finished;
use crate::limits::MAX_HANDLES;

/// The calls, each of which the guest knows by a ticket that is never 0. Dropping this cancels them all.
#[derive(Default)]
pub(crate) struct StartedCalls {
    tasks: JoinSet<Finished>,
    by_ticket: HashMap<u32, AbortHandle>,
    /// The calls that ended while the guest waited for another.
    uncollected: VecDeque<Finished>,
    last_ticket: u32,
}

impl StartedCalls {
    /// An empty set for the instance's next call. Its tickets count on, so that an old ticket names nothing.
    pub fn for_next_call(&self) -> Self {
        Self { last_ticket: self.last_ticket, ..Self::default() }
    }

    /// Starts `call`, and gives its ticket.
    pub fn start(&mut self, call: impl Future<Output = Result<String>> + Send + 'static) -> Result<u32> {
        if self.tasks.len() + self.uncollected.len() >= MAX_HANDLES {
            let message = format!("the plugin started more than {MAX_HANDLES} calls without waiting for them");
            return Err(ToolError::limit("handles", message));
        }
        self.last_ticket = self.last_ticket.checked_add(1).unwrap_or(1);
        let ticket = self.last_ticket;
        let task = self.tasks.spawn(async move { Finished { ticket, outcome: call.await.map_err(Into::into) } });
        self.by_ticket.insert(ticket, task);
        Ok(ticket)
    }

    pub fn cancel(&mut self, ticket: u32) {
        if let Some(task) = self.by_ticket.remove(&ticket) {
            task.abort();
        }
        self.uncollected.retain(|finished| finished.ticket != ticket);
    }

    /// Waits until every call has ended, and collects none.
    pub async fn wait_for_all(&mut self) -> Result<()> {
        self.collect_first(|_ticket| false).await?;
        Ok(())
    }

    /// Collects the first call to end among those whose ticket `is_wanted`. There is none once all calls have ended.
    pub async fn collect_first(&mut self, is_wanted: impl Fn(u32) -> bool) -> Result<Option<Finished>> {
        loop {
            if let Some(index) = self.uncollected.iter().position(|finished| is_wanted(finished.ticket)) {
                return Ok(self.uncollected.remove(index));
            }
            match self.tasks.join_next().await {
                None => return Ok(None),
                Some(Err(error)) if error.is_panic() => return Err(ToolError::internal(error)),
                Some(Err(_cancelled)) => {}
                Some(Ok(finished)) => {
                    let was_cancelled = self.by_ticket.remove(&finished.ticket).is_none();
                    if !was_cancelled {
                        self.uncollected.push_back(finished);
                    }
                }
            }
        }
    }
}
