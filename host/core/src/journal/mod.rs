//! What a run has done so far, so that it can stop to ask a person and go on later with nothing done twice.
//!
//! To go on, the run is replayed from its start. Each call has an entry in the journal, which is found by the call's
//! position among its caller's calls. A call that had ended is answered from its entry, and a guest is given the clock
//! readings and the random numbers that it had before. A run that then makes another call than before has diverged,
//! and is stopped for good.

mod entry;
mod readings;
mod saved_result;
mod state;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::entry::{JournalEntry, NextCall};
pub use self::readings::ReadingKind;
pub use self::state::StopReason;
use self::state::{CallStatus, JournalState, ROOT, cannot_go_on, diverged};
use crate::{Question, Result, ToolError};

/// The entries of one run. Clones share them.
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<JournalState>>);

impl Journal {
    /// Reads what [`Journal::save`] gave, and marks the call at which that run stopped as confirmed.
    pub fn restore_as_confirmed(saved: &[u8]) -> Result<Self> {
        let mut state = match serde_json::from_slice::<JournalState>(saved) {
            Ok(state) if state.is_valid() => state,
            _ => return Err(cannot_go_on("its journal is damaged, or from a newer toolcrib")),
        };
        if let Some(asked) = state.asked {
            state.entries[asked].is_confirmed = true;
        }
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    /// Names the approval by which that call was confirmed, for the audit log.
    #[must_use]
    pub fn with_approval_id(self, id: String) -> Self {
        self.0.lock().approval_id = Some(id);
        self
    }

    /// The entry of the run itself, under which its calls get theirs.
    pub fn root_entry(&self) -> JournalEntry {
        JournalEntry::new(self.0.clone(), ROOT)
    }

    /// The whole journal, in a format that has a version.
    pub fn save(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(&*self.0.lock()).map_err(ToolError::internal)
    }

    /// The IDs of the tools that have run, in the order of their calls.
    pub fn calls_made(&self) -> Vec<String> {
        let state = self.0.lock();
        let mut tool_ids = Vec::new();
        for entry in state.entries.iter().filter(|entry| entry.is_call()) {
            let has_run = match &entry.status {
                CallStatus::Ended(result) => result.reached_its_tool(),
                CallStatus::Started => !entry.this_pass.is_stopped,
                CallStatus::Unstarted | CallStatus::Stopped => false,
            };
            if has_run {
                tool_ids.push(entry.tool_id.clone());
            }
        }
        tool_ids
    }

    /// Whether the confirmed call has started, or anything else has run that could not be replayed.
    pub fn has_effects_since_restore(&self) -> bool {
        let state = self.0.lock();
        for (index, entry) in state.entries.iter().enumerate() {
            let has_run = match &entry.status {
                CallStatus::Unstarted => false,
                CallStatus::Started | CallStatus::Stopped => true,
                CallStatus::Ended(result) => result.reached_its_tool(),
            };
            let is_confirmed_call = state.asked == Some(index);
            if has_run && (is_confirmed_call || entry.this_pass.replay_obstacle.is_some()) {
                return true;
            }
        }
        false
    }

    /// Ends one pass of the run, which has returned, and says why the run was stopped, if it was.
    pub fn finish_pass(&self, has_succeeded: bool) -> Option<StopReason> {
        let mut state = self.0.lock();
        match state.stop_reason.clone() {
            Some(StopReason::NeedsConfirmation(question)) => Some(prepare_to_wait(&mut state, question)),
            Some(aborted @ StopReason::Aborted(_)) => Some(aborted),
            None if has_succeeded && has_skipped_confirmed_call(&state) => Some(StopReason::Aborted(diverged())),
            None => None,
        }
    }
}

/// Marks the tools that were stopped for `question` as ones that may start again, unless one of them could not.
fn prepare_to_wait(state: &mut JournalState, question: Question) -> StopReason {
    // A guest may have done something that forbids replay between the question and its own stop.
    let mut stopped = state.entries.iter().filter(|entry| entry.this_pass.is_stopped);
    let obstacle = state.overflow().or_else(|| stopped.find_map(|entry| entry.this_pass.replay_obstacle));
    if let Some(obstacle) = obstacle {
        return StopReason::Aborted(question.cannot_stop_error(obstacle));
    }
    for entry in &mut state.entries {
        if entry.this_pass.is_stopped && matches!(entry.status, CallStatus::Started) {
            entry.status = CallStatus::Stopped;
        }
    }
    StopReason::NeedsConfirmation(question)
}

/// Whether a replay has ended without coming back to the call that was confirmed.
fn has_skipped_confirmed_call(state: &JournalState) -> bool {
    match state.asked {
        Some(ROOT) | None => false,
        Some(asked) => !state.entries[asked].this_pass.was_reached,
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
