//! What a plugin may use.

use std::time::Duration;

use bytesize::ByteSize;
use serde::de::DeserializeOwned;
use toolcrib_core::json::{MAX_VALUES, has_too_many_values};
use toolcrib_core::{ToolError, async_trait};
use wasmtime::ResourceLimiterAsync;

use crate::memory::Account;
use crate::scheduler;

/// The native stack of a guest. QuickJS needs this much to reach its own limit, and report it, first.
pub(crate) const MAX_STACK: usize = 7 << 20;
/// The core instances in one component. A Python plugin has about thirty.
pub(crate) const MAX_CORE_INSTANCES: u32 = 256;
/// The linear memories in one component. Each component composed into it brings one.
pub(crate) const MAX_MEMORIES: u32 = 16;
/// The tables in one component.
pub(crate) const MAX_TABLES: u32 = 48;
/// The elements of all its tables together.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 200_000;
/// The files, streams and other resources that an instance holds at once.
pub(crate) const MAX_HANDLES: usize = 256;
/// The bytes in one request for randomness.
pub(crate) const MAX_RANDOM: u64 = 1 << 20;

/// An instance that grows past this leaves the thread that answers clients. Filling memory cannot be interrupted.
const LARGE_MEMORY: usize = 32 << 20;

/// The limits that the operator can set for a plugin. Its time limit is the call's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes in all the memories of one instance.
    pub memory: usize,
    /// The bytes in one result, and again in the partial output before it.
    pub output: usize,
    /// The bytes in the body of one HTTP response.
    pub response: usize,
    /// The bytes in its key-value store.
    pub storage: usize,
    /// How many of its calls run at once.
    pub concurrency: usize,
    /// How many more of each caller's may wait for their turn.
    pub queue: usize,
    /// How long a kept instance lasts without a call.
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 256 << 20,
            output: 16 << 20,
            response: 32 << 20,
            storage: 16 << 20,
            concurrency: 32,
            queue: 512,
            idle: Duration::from_secs(600),
        }
    }
}

impl Limits {
    pub(crate) fn check_output(&self, bytes: usize) -> Result<(), ToolError> {
        if bytes > self.output { Err(self.output_exceeded()) } else { Ok(()) }
    }

    pub(crate) fn output_exceeded(&self) -> ToolError {
        exceeded("output", self.output)
    }
}

/// The error for going past `limits.<key>`, which is `bytes`.
pub(crate) fn exceeded(key: &str, bytes: usize) -> ToolError {
    let size = ByteSize(bytes as u64);
    let message =
        format!("the plugin went past its {key} limit of {size}; ask for less, or have `limits.{key}` raised");
    ToolError::limit(key, message).with_detail("bytes", bytes)
}

/// Parses JSON from a guest, unless it has so many values that parsing would take too much memory.
pub(crate) fn parse_json<T: DeserializeOwned>(text: &str) -> Result<serde_json::Result<T>, ToolError> {
    if has_too_many_values(text.as_bytes()) {
        return Err(ToolError::limit(
            "output",
            format!("the plugin's JSON holds more than {MAX_VALUES} values; ask for less"),
        ));
    }
    Ok(serde_json::from_str(text))
}

/// Counts an instance's memories and tables. Going past a limit traps, so a guest cannot catch it,
/// and the caller learns the real cause, not that of the abort which would follow.
pub(crate) struct Meter {
    pub account: Account,
    max_memory: usize,
    memory: usize,
    table_elements: usize,
}

impl Meter {
    pub fn new(limits: &Limits, account: Account) -> Self {
        Self { account, max_memory: limits.memory, memory: 0, table_elements: 0 }
    }
}

#[async_trait]
impl ResourceLimiterAsync for Meter {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let total = self.memory.saturating_add(desired.saturating_sub(current));
        if total > self.max_memory {
            return Err(exceeded("memory", self.max_memory).into());
        }
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.account.take(total - self.memory).await?;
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
