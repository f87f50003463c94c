//! A question as an elicitation, and its answer.

use serde_json::json;
use toolcrib_core::json::{field, fields};
use toolcrib_core::{ErrorCode, JsonObject, Question, ToolError};

pub(super) fn questions(key: &str, question: &Question) -> JsonObject {
    let message = format!("Allow this call?\n{}", question.show());
    let params = json!({"message": message, "requestedSchema": {"type": "object", "properties": {}}});
    fields(json!({key: {"method": "elicitation/create", "params": params}}))
}

/// Whether the user has agreed, if there is an answer.
pub(super) fn answer(answers: &JsonObject, key: &str) -> Option<bool> {
    field(answers, key)["action"].as_str().map(|action| action == "accept")
}

pub(super) fn declined(question: &Question) -> ToolError {
    let what = "was refused by the person who was asked, and has not run. Do not try it another way";
    question.error(ErrorCode::ConfirmationDenied, what).with_detail("reason", "denied")
}
