//! A runner's requests, and the replies to them.
//!
//! A runner sends `ID METHOD SUBJECT`, a tab, and its input as JSON. The runner gets one line back: `ID ok JSON` or
//! `ID error JSON`. The methods `value` and `error` say how the script ended, and are not answered.
//! The script can send all of these itself, and gains nothing by it.

use serde_json::{Value, json};
use toolcrib_core::json::has_too_many_values;
use toolcrib_core::{Call, CallContext, ErrorCode, Result, ToolError};

/// How many tools a search gives if the script names no limit.
const DEFAULT_SEARCH_LIMIT: u64 = 20;

pub(crate) struct Request {
    id: String,
    pub method: String,
    /// What the method is about, such as a tool's ID or the query of a search.
    pub subject: String,
    pub input: String,
}

impl Request {
    /// Splits a message into its parts. A part that is missing is empty.
    pub fn parse(message: &str) -> Self {
        let (head, input) = message.split_once('\t').unwrap_or((message, ""));
        let (id, after_id) = head.split_once(' ').unwrap_or((head, ""));
        let (method, subject) = after_id.split_once(' ').unwrap_or((after_id, ""));
        Self { id: id.into(), method: method.into(), subject: subject.into(), input: input.into() }
    }

    pub fn input_as_json(&self) -> Result<Value> {
        if has_too_many_values(self.input.as_bytes()) {
            return Err(ToolError::limit("output", "the script's JSON holds too many values; keep less"));
        }
        serde_json::from_str(&self.input)
            .map_err(|cause| invalid_input_error(&format!("this is not JSON that can be used: {cause}")))
    }

    /// Runs the request, and gives the line to reply with.
    pub async fn answer(&self, context: &CallContext) -> String {
        match self.dispatch(context).await {
            Ok(value) => format!("{} ok {value}\n", self.id),
            Err(error) => {
                let error = json!({"code": error.code, "message": error.message, "details": error.details});
                format!("{} error {error}\n", self.id)
            }
        }
    }

    async fn dispatch(&self, context: &CallContext) -> Result<Value> {
        let (tools, context) = context.toolbox().ok_or_else(|| ToolError::internal("a script with no toolbox"))?;
        let subject = self.subject.as_str();
        let input = self.input_as_json()?;
        match self.method.as_str() {
            "call" => {
                let Value::Object(args) = input else {
                    return Err(invalid_input_error("the arguments are not a JSON object"));
                };
                let outcome = tools.run(Call::new(subject, args), &context).await?;
                Ok(outcome.output.structured)
            }
            "chain" => Ok(tools.chain(input, &context).await?.into()),
            "search" => {
                let limit = input.as_u64().unwrap_or(DEFAULT_SEARCH_LIMIT) as usize;
                let found = tools.search(subject, limit, &context).await?;
                Ok(json!(found))
            }
            "namespaces" => Ok(tools.namespaces(&context).await?.into()),
            "describe" => Ok(tools.describe(subject, &context).await?.into()),
            "examples" => {
                let description = tools.describe(subject, &context).await?;
                Ok(json!({"examples": description.get("examples")}))
            }
            _ => Err(invalid_input_error("`tools` has call, chain, search, namespaces, describe and examples")),
        }
    }
}

fn invalid_input_error(message: &str) -> ToolError {
    ToolError::new(ErrorCode::ValidationInput, message)
}
