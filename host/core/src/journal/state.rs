//! What a journal holds. With the fields that are not skipped, this is also its stored format.

use serde::{Deserialize, Serialize};

use super::readings::Readings;
use super::saved_result::SavedResult;
use crate::{ErrorCode, Question, Stage, ToolError};

/// The most bytes that a journal holds. A run with more can no longer stop and be replayed.
const MAX_BYTES: usize = 16 << 20;
const FORMAT: u32 = 1;
/// The index of the entry of the run itself.
pub(super) const ROOT: usize = 0;

/// Why a run was stopped.
#[derive(Debug, Clone, PartialEq)]
pub enum StopReason {
    /// The run can go on once a person has agreed to this call.
    NeedsConfirmation(Question),
    /// The run cannot go on.
    Aborted(ToolError),
}

#[derive(Serialize, Deserialize)]
pub(super) struct JournalState {
    format: u32,
    /// A tree, whose entries name each other by their indices here. A parent comes before its children.
    #[serde(rename = "sheets")]
    pub entries: Vec<EntryState>,
    /// The index of the call at which the run stopped to ask a person.
    pub asked: Option<usize>,
    /// About how large the journal is when it is saved.
    bytes: usize,
    #[serde(skip)]
    pub stop_reason: Option<StopReason>,
    /// The ID of the approval under which the run goes on.
    #[serde(skip)]
    pub approval_id: Option<String>,
}

/// The entry of a call, of a branch, or of the run itself.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct EntryState {
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// For a branch, its label.
    #[serde(rename = "subject")]
    pub tool_id: String,
    /// A hash of the call's arguments. It is empty for a branch, and for the run itself.
    #[serde(rename = "digest")]
    pub args_digest: String,
    #[serde(rename = "stage")]
    pub status: CallStatus,
    pub is_confirmed: bool,
    /// The seed of its guest's random numbers.
    pub seed: Option<[u8; 32]>,
    /// What its guest has read, for each [`ReadingKind`](super::ReadingKind).
    #[serde(rename = "tapes")]
    pub readings: [Readings; 3],
    #[serde(skip)]
    pub this_pass: PassState,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CallStatus {
    #[default]
    Unstarted,
    /// The tool was started, and nothing more is known.
    Started,
    /// The tool was stopped because a call that it made needs confirmation, and may start again.
    Stopped,
    Ended(SavedResult),
}

/// What is known of an entry only during one pass: the first run, or one replay.
#[derive(Default)]
pub(super) struct PassState {
    pub was_reached: bool,
    pub is_stopped: bool,
    /// How many of its children have been reached.
    pub children_reached: usize,
    /// Why its tool could not be run again.
    pub replay_obstacle: Option<&'static str>,
}

impl EntryState {
    pub fn is_call(&self) -> bool {
        !self.args_digest.is_empty()
    }
}

impl Default for JournalState {
    fn default() -> Self {
        let root = EntryState::default();
        Self { format: FORMAT, entries: vec![root], asked: None, bytes: 0, stop_reason: None, approval_id: None }
    }
}

impl JournalState {
    /// Whether a journal that was read has this format, and every index in it names an entry.
    pub fn is_valid(&self) -> bool {
        let count = self.entries.len();
        if self.format != FORMAT || self.asked.unwrap_or(ROOT) >= count {
            return false;
        }
        self.entries.iter().enumerate().all(|(index, entry)| {
            let parent_comes_first = entry.parent.is_none_or(|parent| parent < index);
            parent_comes_first && entry.children.iter().all(|&child| child < count)
        })
    }

    /// Counts `bytes` more, and says whether there is room for them. Once there is not, there never is.
    pub fn reserve(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        self.overflow().is_none()
    }

    /// The reason why the run cannot be replayed, if the journal is full.
    pub fn overflow(&self) -> Option<&'static str> {
        if self.bytes > MAX_BYTES { Some("what it would have to remember is over 16 MiB") } else { None }
    }

    /// Why the run could not stop at the entry `index` and be replayed up to it.
    pub fn replay_obstacle(&self, index: usize) -> Option<&'static str> {
        let mut entry_and_callers = std::iter::successors(Some(index), |&index| self.entries[index].parent);
        self.overflow().or_else(|| entry_and_callers.find_map(|index| self.entries[index].this_pass.replay_obstacle))
    }

    /// Stops the run at the entry `index`, and gives the error that its tools end with. The first reason stands,
    /// except that an abort replaces a question.
    pub fn stop(&mut self, index: usize, reason: StopReason) -> ToolError {
        match (&self.stop_reason, &reason) {
            (None, StopReason::NeedsConfirmation(_)) => {
                self.asked = Some(index);
                self.stop_reason = Some(reason);
            }
            (None | Some(StopReason::NeedsConfirmation(_)), StopReason::Aborted(_)) => self.stop_reason = Some(reason),
            _ => {}
        }
        self.stop_with_callers(index)
    }

    /// Marks the entry `index` and all its callers as stopped, and gives the error that they end with.
    pub fn stop_with_callers(&mut self, index: usize) -> ToolError {
        let mut next = Some(index);
        while let Some(index) = next {
            self.entries[index].this_pass.is_stopped = true;
            next = self.entries[index].parent;
        }
        self.stop_error()
    }

    /// The error that a stopped tool ends with.
    pub fn stop_error(&self) -> ToolError {
        match &self.stop_reason {
            Some(StopReason::NeedsConfirmation(question)) => question.confirmation_required_error(),
            Some(StopReason::Aborted(error)) => error.clone(),
            None => ToolError::internal("a run that stopped for no reason"),
        }
    }
}

pub(super) fn cannot_go_on(reason: &str) -> ToolError {
    let message = format!("the run cannot go on after its confirmation: {reason}. No call was made twice");
    ToolError::new(ErrorCode::ConfirmationDenied, message).at_stage(Stage::Confirm)
}

pub(super) fn diverged() -> ToolError {
    cannot_go_on("replayed, it diverged from the calls that it had made").with_detail("reason", "diverged")
}
