//! Questions that wait for a person.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::text::{terminal_safe, terminal_safe_json};
use crate::{ErrorCode, JsonObject, Result, Stage, ToolError, async_trait};

/// A call that may not start until a person has agreed to it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Question {
    /// The tool's ID.
    pub tool_id: String,
    /// All its arguments.
    pub args: JsonObject,
}

impl Question {
    /// The call as a person is shown it: whole, and with nothing in it that a terminal would act on.
    pub fn show(&self) -> String {
        format!("Tool: {}\nArguments: {}", terminal_safe(&self.tool_id), terminal_safe_json(&self.args))
    }

    /// The error that ends the code which made the call, so that the request can put the question to a person.
    pub fn confirmation_required_error(&self) -> ToolError {
        self.error(ErrorCode::ConfirmationRequired, "needs a person's confirmation, and has not run")
    }

    /// The error of a run that could neither wait for the answer nor stop for it, because of `obstacle`.
    pub fn cannot_stop_error(&self, obstacle: &str) -> ToolError {
        let why = format!(
            "needs a person's confirmation, and has not run. This run cannot stop for that and be replayed, since \
             {obstacle}. Make that call by itself"
        );
        self.error(ErrorCode::ConfirmationDenied, &why).with_detail("reason", "not_replayable")
    }

    /// An error about the call. `what` follows the tool's ID.
    pub fn error(&self, code: ErrorCode, what: &str) -> ToolError {
        let mut error = ToolError::new(code, format!("`{}` {what}", self.tool_id)).at_stage(Stage::Confirm);
        error.tool_id = self.tool_id.parse().ok();
        error
    }
}

/// Where the pipeline leaves its question about a call that has no journal. Clones share the slot.
#[derive(Debug, Clone, Default)]
pub struct QuestionSlot(Arc<OnceLock<Question>>);

impl QuestionSlot {
    /// Leaves `question` here, unless there is one already.
    pub fn fill(&self, question: Question) {
        self.0.get_or_init(|| question);
    }

    /// Whether a question has been left here.
    pub fn is_filled(&self) -> bool {
        self.0.get().is_some()
    }
}

/// A question, and how far its answer has come.
#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    /// The ID by which it is answered and resumed. It cannot be guessed.
    pub id: String,
    /// Whose request it is.
    pub caller: String,
    /// Identifies the server that asks, among those that share the store.
    pub realm: String,
    /// The request's key, which is equal for equal requests to one server.
    pub request_key: String,
    /// What is asked. Once it is closed or has expired, the arguments may be gone.
    pub question: Question,
    /// The tools that the request had run when it stopped.
    pub calls_made: Vec<String>,
    /// How far it has come.
    pub state: ApprovalState,
    /// When it was asked.
    pub created: SystemTime,
    /// From then on it can be neither answered nor used.
    pub expires: SystemTime,
}

impl Approval {
    /// Whether its time is over.
    pub fn has_expired(&self) -> bool {
        self.expires <= SystemTime::now()
    }

    /// The approval as `approvals list --json` and the console show it.
    pub fn to_json(&self) -> serde_json::Value {
        let time = |time| humantime::format_rfc3339_seconds(time).to_string();
        serde_json::json!({
            "id": self.id, "tool_id": self.question.tool_id, "args": self.question.args, "caller": self.caller,
            "config": self.realm, "calls_made": self.calls_made, "created": time(self.created), "expires": time(self.expires),
        })
    }
}

/// The stages of an [`Approval`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalState {
    /// Nobody has answered.
    Pending,
    /// It may be used once.
    Approved,
    /// An operator has said no, which holds until it expires.
    Denied,
    /// It has been used, by a run that has not been seen to end.
    Running,
    /// It has been used or declined, and no longer bears on its request.
    Closed,
}

/// Keeps approvals, each with the run that waits for it. Several processes may share it. Each
/// method is atomic and durable, and only `insert` creates the store.
#[async_trait]
pub trait Approvals: Send + Sync {
    /// Adds a pending approval, and closes the one with the ID `replaces`. If it has made no calls,
    /// and there is a pending one of the same caller and request, that is given back in its place.
    /// With too many waiting, it fails with `limit_exceeded`.
    async fn insert(&self, approval: Approval, run: Vec<u8>, replaces: Option<String>) -> Result<Approval>;

    /// The one with that ID. It is known for at least a while after it has closed or expired.
    async fn get(&self, id: &str) -> Result<Option<Approval>>;

    /// One for that request which is neither closed nor expired: the oldest approved, or else the oldest.
    async fn find(&self, caller: &str, request: &str) -> Result<Option<Approval>>;

    /// Puts one that has been claimed back as it was, with its run, if it is still in the state `from`.
    async fn put_back(&self, approval: Approval, from: ApprovalState, run: Vec<u8>) -> Result<()>;

    /// Whether any is neither closed nor expired.
    async fn has_open(&self) -> Result<bool>;

    /// Those that are pending and have not expired, oldest first. It also erases the arguments and runs that have expired.
    async fn waiting(&self) -> Result<Vec<Approval>>;

    /// Erases the arguments and the runs of those that have expired.
    async fn erase_expired(&self) -> Result<()> {
        self.waiting().await?;
        Ok(())
    }

    /// Changes the state of one that is in the state `from` and has not expired, and says whether it did.
    async fn advance(&self, id: &str, from: ApprovalState, to: ApprovalState) -> Result<bool>;

    /// Uses one that is approved and has not expired: puts it in the state `to` for as long again as
    /// it had at first, and takes its run out. Of several who try, exactly one gets the run.
    async fn claim(&self, id: &str, to: ApprovalState) -> Result<Option<Vec<u8>>>;
}
