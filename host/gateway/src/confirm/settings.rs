//! The settings under `confirmation`.

use std::time::Duration;

use serde::Deserialize;

use crate::condition::Condition;

/// When a person is asked about a call from any source, and who that is.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Confirmation {
    /// The global rules. A call needs confirmation if any of these says so, or its source's own rule does.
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
    /// The user of the client, if that can ask. An operator can also answer any stored question.
    #[default]
    Client,
    /// Only an operator. A run that cannot be replayed then fails at a call that needs confirmation.
    Operator,
}

impl Default for Confirmation {
    fn default() -> Self {
        Self { when: Vec::new(), by: Answerer::Client, expires: Duration::from_mins(15) }
    }
}
