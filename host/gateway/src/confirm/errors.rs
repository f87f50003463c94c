//! What a model is told when a request does not get past its confirmation.

use std::time::SystemTime;

use toolcrib_core::text::clip;
use toolcrib_core::{Approval, ApprovalState, ErrorCode, Question, Stage, ToolError};

/// The most characters of the list of calls that a message quotes.
const MAX_QUOTED_CALLS: usize = 2000;
/// The most characters of an unknown ID that a message quotes.
const MAX_QUOTED_ID: usize = 100;

/// Nobody has answered `approval` yet.
pub(super) fn still_waiting(approval: &Approval) -> ToolError {
    let id = approval.id.as_str();
    let what = format!(
        "needs a person's confirmation, and has not run. Tell the user that it waits under the ID {id}. Once they have \
         answered, make the same request again, or send `resume` with that ID; it goes on from here"
    );
    let time_left = approval.expires.duration_since(SystemTime::now()).unwrap_or_default();
    let error = approval.question.error(ErrorCode::ConfirmationRequired, &what);
    error
        .with_detail("approval_id", id)
        .with_detail("expires_in_s", time_left.as_secs())
        .with_detail("calls_made", approval.calls_made.clone())
}

/// A person has said no to `question`.
pub(super) fn declined(question: &Question) -> ToolError {
    let what = "was refused by the person who was asked, and has not run. Do not try it another way";
    question.error(ErrorCode::ConfirmationDenied, what).with_detail("reason", "denied")
}

/// `approval` has been denied or used, or has expired.
pub(super) fn unusable(approval: &Approval) -> ToolError {
    let (what, reason) = match approval.state {
        ApprovalState::Denied => return declined(&approval.question),
        ApprovalState::Pending | ApprovalState::Approved => {
            ("has not run, since its confirmation has expired", "expired")
        }
        ApprovalState::Running => (
            "was confirmed, and its resumed run is still under way or was cut off. It is not started again, so that \
             nothing runs twice; find out what it has done",
            "used",
        ),
        ApprovalState::Closed => ("does not run under this approval, which has been used or declined", "used"),
    };
    approval.question.error(ErrorCode::ConfirmationDenied, what).with_detail("reason", reason)
}

/// The request names an approval that does not exist, or is another caller's or another server's.
pub(super) fn unknown_approval(id: &str) -> ToolError {
    let id = clip(id, MAX_QUOTED_ID);
    let message = format!("there is no approval `{id}` for this caller, so nothing ran; make the request again");
    ToolError::new(ErrorCode::ConfirmationDenied, message).at_stage(Stage::Confirm).with_detail("reason", "unknown")
}

/// The server has no store for approvals.
pub(super) fn no_store() -> ToolError {
    let message = "a call needs a person's confirmation, and this server has nowhere to keep the question";
    ToolError::new(ErrorCode::ConfirmationDenied, message)
}

/// Adds to `error` the ID of `approval`, and the calls that its run had made.
pub(super) fn with_approval(error: ToolError, approval: &Approval) -> ToolError {
    with_calls_made(error.with_detail("approval_id", approval.id.as_str()), &approval.calls_made)
}

/// Adds to `error` the IDs of the tools that have run, since their effects remain.
pub(super) fn with_calls_made(mut error: ToolError, calls_made: &[String]) -> ToolError {
    if !calls_made.is_empty() {
        error.message += &format!(". These calls had been made: {}", clip(&calls_made.join(", "), MAX_QUOTED_CALLS));
    }
    error.with_detail("calls_made", calls_made)
}
