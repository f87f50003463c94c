//! What the calls of one script have in common.

use std::sync::atomic::{AtomicBool, Ordering};

/// The state that all the calls of one run of a script share.
#[derive(Debug, Default)]
pub struct ScriptRun {
    has_prepaid_call: AtomicBool,
}

impl ScriptRun {
    /// Records that the script itself has been counted against its caller's rate limit, in place of its first call.
    pub fn prepay_call(&self) {
        self.has_prepaid_call.store(true, Ordering::Relaxed);
    }

    /// Uses up the prepaid call, and returns whether there was one. Only one call gets `true`.
    pub fn take_prepaid_call(&self) -> bool {
        self.has_prepaid_call.swap(false, Ordering::Relaxed)
    }
}
