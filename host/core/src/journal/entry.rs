//! One call's entry in a journal.

use std::fmt;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::readings::ReadingKind;
use super::saved_result::SavedResult;
use super::state::{CallStatus, EntryState, JournalState, StopReason, diverged};
use crate::text::clip_id;
use crate::{ErrorCode, Outcome, Question, Result, ToolError};

/// How many bytes an entry takes before anything is recorded in it.
const EMPTY_ENTRY_BYTES: usize = 600;
/// The budget of tool calls does not bound the entries: a guest's call takes two, and a refused call has some too.
const MAX_ENTRIES: usize = 100_000;

/// A handle to the entry of a call that is under way, of a branch, or of the run itself.
#[derive(Clone)]
pub struct JournalEntry {
    journal: Arc<Mutex<JournalState>>,
    index: usize,
}

/// What the journal says about a call that is about to be made.
#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub enum NextCall {
    /// The call is to be made, and recorded in this entry.
    Run(JournalEntry),
    /// The call is not to be made: it has ended in an earlier pass, or the run is stopping. This is its result.
    Skip(Result<Outcome>),
}

impl JournalEntry {
    pub(super) fn new(journal: Arc<Mutex<JournalState>>, index: usize) -> Self {
        Self { journal, index }
    }

    fn state(&self) -> MappedMutexGuard<'_, EntryState> {
        MutexGuard::map(self.journal.lock(), |journal| &mut journal.entries[self.index])
    }

    /// Finds or adds the entry of the next call that this entry's tool makes. `args_digest` is a hash of its arguments.
    pub fn next_call(&self, tool_id: &str, args_digest: &str) -> NextCall {
        let child = self.next_child(tool_id, args_digest);
        let mut journal = self.journal.lock();
        let call = &journal.entries[child.index];
        if call.this_pass.is_stopped {
            return NextCall::Skip(Err(journal.stop_error()));
        }
        match &call.status {
            CallStatus::Ended(result) => NextCall::Skip(result.restore()),
            CallStatus::Started => {
                let message = "the call was given up before the run stopped";
                NextCall::Skip(Err(ToolError::new(ErrorCode::Cancelled, message)))
            }
            CallStatus::Stopped => NextCall::Run(child),
            CallStatus::Unstarted => {
                let is_run_stopping = journal.stop_reason.is_some();
                // A caller that could not be replayed up to here has to finish, as any call under way does.
                let can_caller_stop = || {
                    journal.entries[self.index].this_pass.is_stopped || journal.replay_obstacle(self.index).is_none()
                };
                if is_run_stopping && !call.is_confirmed && can_caller_stop() {
                    return NextCall::Skip(Err(journal.stop_with_callers(child.index)));
                }
                NextCall::Run(child)
            }
        }
    }

    /// Takes the next position now, for a call or a chain that will run beside others. Without this, their positions
    /// would depend on which of them happens to reach the pipeline first.
    #[must_use]
    pub fn branch(&self, label: &str) -> Self {
        self.next_child(label, "")
    }

    /// The child at the next position. It is added if no earlier pass got this far, and otherwise has to match.
    fn next_child(&self, tool_id: &str, args_digest: &str) -> Self {
        let tool_id = clip_id(tool_id);
        let mut journal = self.journal.lock();
        let parent = &mut journal.entries[self.index];
        // Nothing in a branch that has diverged may be answered from the journal.
        let is_call_in_stopped_branch = parent.this_pass.is_stopped && !parent.is_call() && !args_digest.is_empty();
        let recorded = parent.children.get(parent.this_pass.children_reached).copied();
        parent.this_pass.children_reached += 1;

        let index = match recorded {
            Some(index) => {
                let before = &journal.entries[index];
                if before.tool_id != tool_id || before.args_digest != args_digest {
                    journal.stop(index, StopReason::Aborted(diverged()));
                }
                index
            }
            None => self.add_child(&mut journal, &tool_id, args_digest),
        };
        let child = &mut journal.entries[index].this_pass;
        child.is_stopped |= is_call_in_stopped_branch;
        child.was_reached = true;
        Self::new(self.journal.clone(), index)
    }

    fn add_child(&self, journal: &mut JournalState, tool_id: &str, args_digest: &str) -> usize {
        let index = journal.entries.len();
        journal.entries[self.index].children.push(index);
        journal.entries.push(EntryState {
            parent: Some(self.index),
            tool_id: tool_id.into(),
            args_digest: args_digest.into(),
            ..EntryState::default()
        });
        journal.reserve(EMPTY_ENTRY_BYTES);
        if index >= MAX_ENTRIES {
            let message = "the run has tried too many calls to keep track of; do less in one";
            journal.stop(index, StopReason::Aborted(ToolError::limit("tool_calls", message)));
        }
        index
    }

    /// Records that the tool starts. It counts as not replayable until it calls [`JournalEntry::allow_replay`].
    pub(crate) fn mark_started(&self) {
        self.state().status = CallStatus::Started;
        self.forbid_replay("the code that made the call runs outside the WebAssembly sandbox");
    }

    /// Records how the call ended, and gives `outcome` back. A call that has been stopped gets the stop's error instead.
    pub fn record_end(&self, outcome: Result<Outcome>) -> Result<Outcome> {
        if let Some(error) = self.stop_error() {
            return Err(error);
        }
        let has_started = !matches!(self.state().status, CallStatus::Unstarted);
        let mut result = SavedResult::new(&outcome, has_started);
        let mut journal = self.journal.lock();
        if !journal.reserve(result.bytes()) {
            result = result.without_contents();
        }
        journal.entries[self.index].status = CallStatus::Ended(result);
        outcome
    }

    /// If the tool has been stopped, the error that it has to end with, once the calls that it has under way have ended.
    pub fn stop_error(&self) -> Option<ToolError> {
        let journal = self.journal.lock();
        if journal.entries[self.index].this_pass.is_stopped { Some(journal.stop_error()) } else { None }
    }

    /// Whether the run has stopped to ask a person before, so that this pass is a replay.
    pub fn is_replay(&self) -> bool {
        self.journal.lock().asked.is_some()
    }

    /// Whether a person has agreed to this call.
    pub fn is_confirmed(&self) -> bool {
        self.state().is_confirmed
    }

    /// The ID of the stored approval by which a person has agreed to this call, if there is one.
    pub fn approval_id(&self) -> Option<String> {
        let journal = self.journal.lock();
        if journal.asked == Some(self.index) { journal.approval_id.clone() } else { None }
    }

    /// Records that a person has just agreed to this call.
    pub fn mark_confirmed(&self) {
        self.state().is_confirmed = true;
    }

    /// Why the run could not stop at this call and be replayed up to it, if it could not.
    pub fn replay_obstacle(&self) -> Option<&'static str> {
        self.journal.lock().replay_obstacle(self.index)
    }

    /// Stops the run at this call so that `question` can be asked. Gives the reason why the run stops, which is another
    /// one if a call beside this has stopped it first.
    pub fn stop_to_ask(&self, question: Question) -> StopReason {
        let reason = StopReason::NeedsConfirmation(question);
        let mut journal = self.journal.lock();
        journal.stop(self.index, reason.clone());
        journal.stop_reason.clone().unwrap_or(reason)
    }

    /// Stops the run for good, with an error that nothing in it can catch.
    pub fn abort(&self, error: ToolError) -> ToolError {
        self.journal.lock().stop(self.index, StopReason::Aborted(error))
    }

    /// Stops the run for good, since what its guest does no longer fits the recorded readings.
    pub fn diverge(&self) -> ToolError {
        self.abort(diverged())
    }

    /// Says that the tool is a guest that depends on nothing but this entry. Gives the seed for its random numbers,
    /// which is `fresh_seed` unless it has run before.
    pub fn allow_replay(&self, fresh_seed: [u8; 32]) -> [u8; 32] {
        let mut state = self.state();
        state.this_pass.replay_obstacle = None;
        *state.seed.get_or_insert(fresh_seed)
    }

    /// Says that the tool cannot be run again, because of `obstacle`.
    pub fn forbid_replay(&self, obstacle: &'static str) {
        self.state().this_pass.replay_obstacle = Some(obstacle);
    }

    /// The next of the readings that the guest took in earlier passes, while there are any.
    pub fn replay_reading(&self, kind: ReadingKind) -> Option<u64> {
        self.state().readings[kind as usize].replay_next()
    }

    /// Records a reading that the guest has just taken.
    pub fn record_reading(&self, kind: ReadingKind, reading: u64) {
        let mut journal = self.journal.lock();
        if journal.overflow().is_none() {
            let bytes = journal.entries[self.index].readings[kind as usize].record(reading);
            journal.reserve(bytes);
        }
    }
}

impl fmt::Debug for JournalEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JournalEntry").field("index", &self.index).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Journal;

    #[test]
    fn a_run_that_only_ever_branches_is_stopped() {
        let entry = Journal::default().root_entry();
        for _ in 1..MAX_ENTRIES {
            drop(entry.branch("a chain"));
        }
        assert_eq!(entry.stop_error(), None);
        drop(entry.branch("a chain"));
        assert_eq!(entry.stop_error().map(|error| error.code), Some(ErrorCode::LimitExceeded));
    }
}
