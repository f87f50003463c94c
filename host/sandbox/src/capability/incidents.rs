//! What the host refused a guest during a call, and how that bears on the call's outcome.

use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::{ErrorCode, Result, ToolError};

use super::log::Log;

#[derive(Clone)]
pub(crate) struct Incidents {
    log: Log,
    noted: Arc<Mutex<Noted>>,
}

#[derive(Default)]
struct Noted {
    refusal: Option<ToolError>,
    breach: Option<ToolError>,
}

impl Incidents {
    pub(super) fn new(log: Log) -> Self {
        Self { log, noted: Arc::default() }
    }

    pub(super) fn clear(&self) {
        *self.noted.lock() = Noted::default();
    }

    /// Notes that the guest was refused `what`. The operator learns that `allow`, in YAML, would
    /// grant it. The guest, and so the model, learns only that it is not granted.
    pub(super) fn refuse(&self, what: impl Display, allow: impl Display) -> ToolError {
        self.log.warn(&format!("was refused {what}; to grant it, add to its settings: allow: {allow}"));
        let error = ToolError::new(ErrorCode::PermissionDenied, format!("the plugin has not been granted {what}"));
        self.noted.lock().refusal = Some(error.clone());
        error
    }

    /// Notes that a limit was passed where the guest cannot be stopped on the spot.
    pub(super) fn breach(&self, error: ToolError) {
        self.noted.lock().breach.get_or_insert(error);
    }

    /// A call that passed a limit fails, whatever the guest made of it. One that failed after a
    /// refusal gets that refusal's code, which a guest that knows nothing of toolcrib cannot give.
    pub fn judge<T>(&self, outcome: Result<T>) -> Result<T> {
        let Noted { refusal, breach } = std::mem::take(&mut *self.noted.lock());
        breach.map_or(Ok(()), Err)?;
        outcome.map_err(|mut error| {
            if error.code == ErrorCode::PermissionDenied
                && let Some(allow) = error.details.as_mut().and_then(|details| details.shift_remove("allow"))
            {
                // The advice is the guest's, and must not pass for the host's.
                self.log.warn(&format!("failed ({error}), and asks for this in its settings: allow: {allow}"));
                error.details = error.details.filter(|details| !details.is_empty());
            }
            match refusal.filter(|_| error.code == ErrorCode::ExecutionFailed) {
                Some(refusal) => {
                    let mut denied = ToolError::new(refusal.code, format!("{refusal}, and then failed: {error}"));
                    denied.details = error.details;
                    denied
                }
                None => error,
            }
        })
    }
}
