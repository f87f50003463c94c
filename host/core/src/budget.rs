//! How many calls may be made on behalf of a request.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::ToolError;

/// A call counts against this budget, and against those that it is nested in.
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

    /// Of several calls that race for the last place, exactly one gets it.
    pub fn spend(&self) -> Result<(), ToolError> {
        let refuses = |budget: &&Self| budget.spent.fetch_add(1, Ordering::Relaxed) >= budget.limit;
        self.all().find(refuses).map_or(Ok(()), |budget| Err(budget.exceeded()))
    }

    pub fn overdraft(&self) -> Option<ToolError> {
        self.all().find(|budget| budget.spent.load(Ordering::Relaxed) > budget.limit).map(Self::exceeded)
    }

    fn exceeded(&self) -> ToolError {
        let message = format!("only {} tool calls may be made for one request; do less in one", self.limit);
        ToolError::limit("tool_calls", message).with_detail("max", self.limit)
    }

    fn all(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |budget| budget.outer.as_deref())
    }
}
