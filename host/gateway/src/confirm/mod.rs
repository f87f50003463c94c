//! Asking a person before a call.
//!
//! The pipeline finds that a call has to be asked about, and stops the run there. The request that the
//! run belongs to then files the question, gets the answer or says where it waits, and runs again from
//! its journal. Only a run that could not be replayed waits where it is.

mod attend;
mod form;
mod request;
mod rule;

use std::time::Duration;

use serde::Deserialize;
use toolcrib_core::{Asking, CallContext, Peer, Question, Result};

pub(crate) use self::request::Request;
pub use self::rule::Condition;
pub(crate) use self::rule::Subject;

/// When a person is asked about a call from any source, and who that is.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Confirmation {
    /// A call is asked about if any of these says so, or its source's rule does.
    pub when: Vec<Condition>,
    /// Who may answer.
    pub by: Answerer,
    /// How long a question can be answered, and its approval used.
    pub expires: Duration,
}

/// Who answers questions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Answerer {
    /// The user of the client, if that can ask. An operator can always answer.
    #[default]
    Client,
    /// Only an operator.
    Operator,
}

impl Default for Confirmation {
    fn default() -> Self {
        Self { when: Vec::new(), by: Answerer::Client, expires: Duration::from_mins(15) }
    }
}

impl Confirmation {
    pub(crate) async fn asks_about(&self, subject: Subject<'_>) -> bool {
        for condition in &self.when {
            if condition.holds(subject).await {
                return true;
            }
        }
        false
    }

    /// The client, if it may and can ask its user, and how it is asked.
    fn client<'a>(&self, context: &'a CallContext) -> Option<(&'a dyn Peer, Asking)> {
        let peer = context.peer().filter(|_| self.by == Answerer::Client)?;
        Some((peer, peer.forms()?))
    }

    /// Succeeds only if a person has agreed to the call that `context` is for. Otherwise the run is stopped.
    pub(crate) async fn obtain(&self, question: Question, context: &CallContext) -> Result<()> {
        let entry = context.journal_entry().ok_or_else(|| question.unanswered())?;
        if entry.is_confirmed() {
            return Ok(());
        }
        let Some(obstacle) = entry.obstacle() else { return Err(entry.ask(question)) };
        match self.ask_client(&question, context).await {
            Some(true) => {
                entry.confirm();
                Ok(())
            }
            Some(false) => Err(entry.abort(form::declined(&question))),
            None => Err(entry.abort(question.cannot_wait(obstacle))),
        }
    }

    /// Waits, off the clock, for the client's user to say yes or no.
    async fn ask_client(&self, question: &Question, context: &CallContext) -> Option<bool> {
        let ((peer, _), _pause) = (self.client(context)?, context.pause());
        // A client may send answers ahead, which must not fit a question that it has not seen.
        let key = format!("confirm-{}", unguessable().ok()?);
        let answers = tokio::time::timeout(self.expires, peer.ask(form::questions(&key, question))).await;
        form::answer(&answers.ok()?.ok()?, &key)
    }
}

fn unguessable() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(toolcrib_core::ToolError::internal)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// A hash that is equal for equal JSON, in whatever order its keys come and however its doubles are written.
pub(crate) fn digest(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    toolcrib_core::number::normalize_doubles(&mut value);
    blake3::hash(&serde_json::to_vec(&value).unwrap_or_default()).to_string()
}
