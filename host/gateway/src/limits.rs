//! What one request may use.

use std::time::Duration;

/// What one request may use. It can ask for less.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RequestLimits {
    /// The time of a script, and of a call whose source sets no limit.
    pub timeout: Duration,
    /// The calls that scripts and tools make on its behalf.
    pub max_tool_calls: usize,
    /// The steps of a chain.
    pub max_chain_steps: usize,
    /// The bytes that a script prints.
    pub max_output: usize,
}

impl Default for RequestLimits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(30), max_tool_calls: 64, max_chain_steps: 8, max_output: 1 << 20 }
    }
}
