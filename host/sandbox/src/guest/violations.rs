//! What a guest was refused during a call, which limits it went past, and how those bear on the call's outcome.

use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::{ErrorCode, Result, ToolError};

use super::log::Log;

/// The violations of one instance's current call. Clones share them.
#[derive(Clone)]
pub(crate) struct Violations {
    log: Log,
    recorded: Arc<Mutex<Recorded>>,
}

#[derive(Default)]
struct Recorded {
    last_refusal: Option<ToolError>,
    first_exceeded_limit: Option<ToolError>,
}

impl Violations {
    pub(super) fn new(log: Log) -> Self {
        Self { log, recorded: Arc::default() }
    }

    pub fn clear(&self) {
        *self.recorded.lock() = Recorded::default();
    }

    /// Records that the guest was refused something with `error`, and logs `advice` for the operator.
    pub fn record_refusal(&self, error: ToolError, advice: &str) {
        self.log.warn(advice);
        self.recorded.lock().last_refusal = Some(error);
    }

    /// Records that a limit was passed where the guest cannot be stopped on the spot.
    pub fn record_exceeded_limit(&self, error: ToolError) {
        self.recorded.lock().first_exceeded_limit.get_or_insert(error);
    }

    /// Turns the guest's `outcome` into the call's, and forgets the violations.
    ///
    /// A call that passed a limit fails, whatever the guest made of it. A call that failed after a
    /// refusal gets that refusal's code, which a guest that knows nothing of toolcrib cannot give.
    pub fn apply_to<T>(&self, outcome: Result<T>) -> Result<T> {
        let Recorded { last_refusal, first_exceeded_limit } = std::mem::take(&mut *self.recorded.lock());
        if let Some(error) = first_exceeded_limit {
            return Err(error);
        }
        let mut error = match outcome {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        self.move_requested_grant_to_log(&mut error);
        if let Some(refusal) = last_refusal
            && error.code == ErrorCode::ExecutionFailed
        {
            let mut denied = ToolError::new(refusal.code, format!("{refusal}, and then failed: {error}"));
            denied.details = error.details;
            return Err(denied);
        }
        Err(error)
    }

    /// Takes the detail `allow`, with which a guest asks for a grant, out of `error`, and logs it for the operator.
    fn move_requested_grant_to_log(&self, error: &mut ToolError) {
        if error.code != ErrorCode::PermissionDenied {
            return;
        }
        let Some(details) = &mut error.details else { return };
        let Some(allow) = details.shift_remove("allow") else { return };
        if details.is_empty() {
            error.details = None;
        }
        // The advice is the guest's, and must not pass for the host's.
        self.log.warn(&format!("failed ({error}), and asks for this in its settings: allow: {allow}"));
    }
}
