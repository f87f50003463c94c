//! The calls that a guest has started and not yet collected.

use std::collections::{HashMap, VecDeque};

use tokio::task::{AbortHandle, JoinSet};
use toolcrib_core::{Result, ToolError};

use crate::bindings::tools::Finished;
use crate::limits::MAX_HANDLES;

/// Dropping it cancels them. No ticket is 0.
#[derive(Default)]
pub(super) struct Started {
    tasks: JoinSet<Finished>,
    by_ticket: HashMap<u32, AbortHandle>,
    /// Those that ended while another was waited for.
    set_aside: VecDeque<Finished>,
    last_ticket: u32,
}

impl Started {
    /// For the instance's next call, in which a ticket of this one must name nothing.
    pub fn successor(&self) -> Self {
        Self { last_ticket: self.last_ticket, ..Self::default() }
    }

    pub fn add(&mut self, call: impl Future<Output = Result<String>> + Send + 'static) -> Result<u32> {
        if self.tasks.len() + self.set_aside.len() >= MAX_HANDLES {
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
        self.by_ticket.remove(&ticket).inspect(AbortHandle::abort);
        self.set_aside.retain(|finished| finished.ticket != ticket);
    }

    /// The first to end of those whose ticket is `wanted`. There is none once all have ended.
    pub async fn next(&mut self, wanted: impl Fn(u32) -> bool) -> Result<Option<Finished>> {
        loop {
            if let Some(at) = self.set_aside.iter().position(|finished| wanted(finished.ticket)) {
                return Ok(self.set_aside.remove(at));
            }
            match self.tasks.join_next().await {
                Some(Ok(finished)) if self.by_ticket.remove(&finished.ticket).is_some() => {
                    self.set_aside.push_back(finished)
                }
                Some(Err(fault)) if fault.is_panic() => return Err(ToolError::internal(fault)),
                Some(_given_up) => {}
                None => return Ok(None),
            }
        }
    }
}
