//! The point in a run at which a call that needs confirmation either goes on or stops the run.

use toolcrib_core::{CallContext, JournalEntry, Question, StopReason, ToolError};

use super::elicitation::{self, Answer};
use super::errors;
use super::settings::Confirmation;

/// What becomes of a call that needs confirmation.
pub(crate) enum Decision {
    /// A person has agreed, so the call may start.
    Confirmed,
    /// The run stops, so that the request can ask. `ConfirmableRun` learns of the stop from the journal, and not from this
    /// error. The error only makes the scripts and plugins that led to this call return.
    NeedsConfirmation(ToolError),
    /// The run ends with this error: a person has refused, nobody can be asked, or another call has aborted the run.
    Aborted(ToolError),
}

/// Decides about the call of `question`, whose entry in the run's journal is `entry`.
pub(crate) async fn confirm_call(
    question: Question,
    entry: &JournalEntry,
    settings: &Confirmation,
    context: &CallContext,
) -> Decision {
    // This is a replay, and the run had stopped at this very call.
    if entry.is_confirmed() {
        return Decision::Confirmed;
    }
    let Some(obstacle) = entry.replay_obstacle() else {
        // This is the usual case: the run can be replayed, so it stops here and the request asks.
        // If another call has already stopped or aborted the run, this gives that earlier reason.
        return match entry.stop_to_ask(question) {
            StopReason::NeedsConfirmation(first_question) => {
                Decision::NeedsConfirmation(first_question.confirmation_required_error())
            }
            StopReason::Aborted(error) => Decision::Aborted(error),
        };
    };
    // A replay would repeat something, such as a write to a file. So the run cannot stop, and has to wait here.
    match elicitation::ask_and_wait(&question, settings, context).await {
        Some(Answer::Yes) => {
            entry.mark_confirmed();
            Decision::Confirmed
        }
        Some(Answer::No) => Decision::Aborted(entry.abort(errors::declined(&question))),
        None => Decision::Aborted(entry.abort(question.cannot_stop_error(obstacle))),
    }
}
