//! What the calls of one script have in common.

use std::sync::atomic::{AtomicBool, Ordering};

/// One run of a script.
#[derive(Debug, Default)]
pub struct ScriptRun {
    has_prepaid_call: AtomicBool,
}

impl ScriptRun {
    /// Says that the script itself has been counted against its caller's rate limit, in place of its first call.
    pub fn prepay_call(&self) {
        self.has_prepaid_call.store(true, Ordering::Relaxed);
    }

    /// Whether a call has been paid for already. It is true for one call only.
    pub fn take_prepaid_call(&self) -> bool {
        self.has_prepaid_call.swap(false, Ordering::Relaxed)
    }
}
