//! Keeping one instance's memories and tables within their limits.

use toolcrib_core::{ToolError, async_trait};
use wasmtime::ResourceLimiterAsync;

use crate::limits::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES, limit_exceeded};
use crate::memory::MemoryShare;
use crate::scheduler;

/// An instance that grows past this leaves the thread that answers clients. Filling memory cannot be interrupted.
const LARGE_MEMORY: usize = 32 << 20;

/// Counts an instance's memories and tables. Going past a limit traps, so a guest cannot catch it,
/// and the caller learns the real cause, not that of the abort which would follow.
pub(crate) struct InstanceLimiter {
    /// The instance's part of the memory that all instances share.
    pub memory_share: MemoryShare,
    max_memory: usize,
    memory: usize,
    table_elements: usize,
}

impl InstanceLimiter {
    pub fn new(max_memory: usize, memory_share: MemoryShare) -> Self {
        Self { memory_share, max_memory, memory: 0, table_elements: 0 }
    }
}

#[async_trait]
impl ResourceLimiterAsync for InstanceLimiter {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let total = self.memory.saturating_add(desired.saturating_sub(current));
        if total > self.max_memory {
            return Err(limit_exceeded("memory", self.max_memory).into());
        }
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.memory_share.grow(total - self.memory).await?;
        // `current` is 0 for the memory that an instance starts with, which it does not fill.
        if current > 0 && total > LARGE_MEMORY {
            scheduler::move_to_background().await;
        }
        self.memory = total;
        Ok(true)
    }

    async fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired.saturating_sub(current));
        if self.table_elements > MAX_TABLE_ELEMENTS {
            let message = format!("the plugin's tables went past the limit of {MAX_TABLE_ELEMENTS} elements");
            return Err(ToolError::limit("tables", message).into());
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}
