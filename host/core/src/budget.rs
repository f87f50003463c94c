//! How many calls may be made on behalf of a request.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::ToolError;

/// A limit on the number of tool calls. A call counts against this budget and against every enclosing one.
#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    spent: AtomicUsize,
    outer: Option<Arc<Self>>,
}

impl Budget {
    pub fn new(limit: usize, outer: Option<Arc<Self>>) -> Self {
        Self { limit, spent: AtomicUsize::new(0), outer }
    }

    /// Counts one call, and fails if that exceeds this budget or an enclosing one. Of several calls that race for the
    /// last one allowed, exactly one succeeds.
    pub fn spend(&self) -> Result<(), ToolError> {
        for budget in self.self_and_enclosing() {
            let spent_before = budget.spent.fetch_add(1, Ordering::Relaxed);
            if spent_before >= budget.limit {
                return Err(budget.exceeded_error());
            }
        }
        Ok(())
    }

    /// The error of the innermost budget that has refused a call, if any has.
    pub fn overdraft(&self) -> Option<ToolError> {
        let exceeded = self.self_and_enclosing().find(|budget| budget.spent.load(Ordering::Relaxed) > budget.limit)?;
        Some(exceeded.exceeded_error())
    }

    fn exceeded_error(&self) -> ToolError {
        let message = format!("only {} tool calls may be made for one request; do less in one", self.limit);
        ToolError::limit("tool_calls", message).with_detail("max", self.limit)
    }

    fn self_and_enclosing(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |budget| budget.outer.as_deref())
    }
}
