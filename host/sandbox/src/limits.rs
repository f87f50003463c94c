//! What a plugin may use.

use std::time::Duration;

use bytesize::ByteSize;
use serde::de::DeserializeOwned;
use toolcrib_core::ToolError;
use toolcrib_core::json::{MAX_VALUES, has_too_many_values};

/// The native stack of a guest. QuickJS needs this much to reach its own limit, and report it, first.
pub(crate) const MAX_STACK: usize = 7 << 20;
/// The core instances in one component. A Python plugin has about thirty.
pub(crate) const MAX_CORE_INSTANCES: u32 = 256;
/// The linear memories in one component. Each component composed into it brings one.
pub(crate) const MAX_MEMORIES: u32 = 16;
/// The tables in one component.
pub(crate) const MAX_TABLES: u32 = 48;
/// The elements of all of one component's tables together.
pub(crate) const MAX_TABLE_ELEMENTS: usize = 200_000;
/// The files, streams and other resources that an instance holds at once.
pub(crate) const MAX_HANDLES: usize = 256;
/// The bytes in one request for randomness.
pub(crate) const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// The most list items, bytes included, in the arguments or the result of one call to a plain component. wasmtime
/// spends some forty bytes on each.
pub(crate) const MAX_ITEMS: usize = 6 << 20;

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
    /// The bytes in the plugin's key-value store.
    pub storage: usize,
    /// How many of the plugin's calls run at once.
    pub concurrency: usize,
    /// How many more calls of each caller may wait for their turn.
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
        if bytes > self.output {
            return Err(self.output_exceeded());
        }
        Ok(())
    }

    pub(crate) fn output_exceeded(&self) -> ToolError {
        limit_exceeded("output", self.output)
    }
}

/// The error for going past `limits.<key>`, which is `bytes`.
pub(crate) fn limit_exceeded(key: &str, bytes: usize) -> ToolError {
    let size = ByteSize(bytes as u64);
    let message =
        format!("the plugin went past its {key} limit of {size}; ask for less, or have `limits.{key}` raised");
    ToolError::limit(key, message).with_detail("bytes", bytes)
}

/// Parses JSON from a guest, unless it has so many values that parsing would take too much memory.
///
/// The outer error is for that limit. The inner one is for text that is not a `T`, which each caller words for itself.
pub(crate) fn parse_json<T: DeserializeOwned>(text: &str) -> Result<serde_json::Result<T>, ToolError> {
    if has_too_many_values(text.as_bytes()) {
        return Err(ToolError::limit(
            "output",
            format!("the plugin's JSON holds more than {MAX_VALUES} values; ask for less"),
        ));
    }
    Ok(serde_json::from_str(text))
}
