//! The questions of one call, for a client to which no request may be sent.
//!
//! From 2026-07-28 questions go out in an `input_required` result, and their answers come with a retry of the request.
//! Questions and answers are JSON objects, in which an answer has the key of its question.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use toolcrib_core::{JsonObject, Result, ToolError};

use crate::wire::RpcError;

/// How long a client has to answer a question, whichever way it is asked.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_mins(10);
/// How long a question waits for others, so that those asked together go out together.
const GATHERING_DELAY: Duration = Duration::from_millis(10);

/// The questions that one call has asked, and that have no answer yet.
#[derive(Default)]
pub(super) struct OpenQuestions {
    state: Mutex<State>,
    asked: Notify,
}

#[derive(Default)]
struct State {
    groups: Vec<QuestionGroup>,
    /// Answers that came with the first request, before their questions were asked.
    early_answers: JsonObject,
    /// The error for the last question that could not be asked, because the client lacks a capability.
    missing_capability: Option<RpcError>,
}

/// Questions that were asked together, and whose asker waits until all are answered.
struct QuestionGroup {
    unanswered: JsonObject,
    answers: JsonObject,
    asker: oneshot::Sender<JsonObject>,
}

impl OpenQuestions {
    /// Adds `questions`, and waits until all of them are answered.
    pub async fn ask(&self, questions: JsonObject) -> Result<JsonObject> {
        let (asker, answers) = oneshot::channel();
        self.state.lock().groups.push(QuestionGroup { unanswered: questions, answers: JsonObject::new(), asker });
        let early_answers = std::mem::take(&mut self.state.lock().early_answers);
        self.answer(early_answers);
        self.asked.notify_one();
        answers.await.map_err(|_| ToolError::cancelled())
    }

    /// Keeps answers for the first questions that the call will ask.
    pub fn set_early_answers(&self, answers: JsonObject) {
        self.state.lock().early_answers = answers;
    }

    /// Waits until there are questions for the client, and returns them.
    pub async fn wait_for_unanswered(&self) -> JsonObject {
        // Some questions may be left from the last request.
        if self.unanswered().is_empty() {
            self.asked.notified().await;
        }
        loop {
            tokio::time::sleep(GATHERING_DELAY).await;
            let questions = self.unanswered();
            if !questions.is_empty() {
                return questions;
            }
            self.asked.notified().await;
        }
    }

    /// Returns the questions whose askers still wait. Of two questions under one key, the later waits its turn.
    fn unanswered(&self) -> JsonObject {
        let mut state = self.state.lock();
        state.groups.retain(|group| !group.asker.is_closed());
        let mut questions = JsonObject::new();
        for group in &state.groups {
            for (key, question) in &group.unanswered {
                questions.entry(key).or_insert_with(|| question.clone());
            }
        }
        questions
    }

    /// Takes answers, and wakes each asker that now has all of its own. An answer to no open question is ignored.
    pub fn answer(&self, answers: JsonObject) {
        let mut state = self.state.lock();
        for (key, answer) in answers {
            if let Some(group) = state.groups.iter_mut().find(|group| group.unanswered.contains_key(&key)) {
                group.unanswered.shift_remove(&key);
                group.answers.insert(key, answer);
            }
        }
        for group in state.groups.extract_if(.., |group| group.unanswered.is_empty()) {
            let _ = group.asker.send(group.answers);
        }
    }

    /// Notes that a question could not be asked, because the client lacks a capability.
    pub fn set_missing_capability(&self, error: RpcError) {
        self.state.lock().missing_capability = Some(error);
    }

    pub fn missing_capability(&self) -> Option<RpcError> {
        self.state.lock().missing_capability.clone()
    }
}
