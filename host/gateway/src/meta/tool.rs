//! What a meta-tool is, and what all of them have in common.

use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolcrib_core::{CallContext, JsonObject, Refusal, Reply, ToolError};

use super::parts::Parts;
use super::{definition, input};

/// Why a meta-tool has no output.
pub(super) enum Failure {
    /// The call failed, and its result says so.
    Tool(ToolError),
    /// The call failed, and its result also has the output so far.
    Partial(Box<Reply>),
    /// The request is refused at the protocol level.
    Request(Refusal),
}

impl Failure {
    pub fn partial<T: MetaTool>(output: T::Output, error: ToolError) -> Self {
        let mut reply = T::reply(output);
        reply.error = Some(error.during(T::NAME));
        Self::Partial(reply.into())
    }
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        Self::Tool(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Request(refusal)
    }
}

/// One meta-tool. Its schemas come from its types, whose doc comments a model reads.
pub(super) trait MetaTool: Sync {
    const NAME: &str;
    const TITLE: &str;
    /// Whether it only reads the catalogue.
    const READ_ONLY: bool = true;
    /// Its line in the server's instructions.
    const ADVICE: Option<&str> = None;

    type Input: DeserializeOwned + JsonSchema + Send;
    type Output: Serialize + JsonSchema;

    fn description(parts: &Parts, context: &CallContext) -> String;

    fn run(
        parts: &Parts,
        input: Self::Input,
        context: &CallContext,
    ) -> impl Future<Output = Result<Self::Output, Failure>> + Send;

    fn read(args: JsonObject) -> Result<Self::Input, ToolError> {
        input::read(args)
    }

    fn reply(output: Self::Output) -> Reply {
        to_object(&output).into()
    }
}

/// A [`MetaTool`] with its types erased.
pub(crate) trait AnyMetaTool: Sync {
    fn name(&self) -> &'static str;

    fn advice(&self) -> Option<&'static str>;

    /// Whether it does more than read the catalogue, and so may have to stop and ask a person.
    fn runs_tools(&self) -> bool;

    fn definition(&self, parts: &Parts, context: &CallContext) -> Value;

    fn call<'a>(
        &self,
        parts: &'a Parts,
        args: JsonObject,
        context: &'a CallContext,
    ) -> BoxFuture<'a, Result<Reply, Refusal>>;
}

impl<T: MetaTool + 'static> AnyMetaTool for T {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn advice(&self) -> Option<&'static str> {
        T::ADVICE
    }

    fn runs_tools(&self) -> bool {
        !T::READ_ONLY
    }

    fn definition(&self, parts: &Parts, context: &CallContext) -> Value {
        let mut input_schema = definition::input_schema::<T::Input>();
        if self.runs_tools() {
            definition::add_resume(&mut input_schema);
            // `resume` is sent alone, so where a call can need it, no other field is required.
            if parts.confirmer.has_rules() {
                definition::make_all_optional(&mut input_schema);
            }
        }
        json!({
            "name": T::NAME,
            "title": T::TITLE,
            "description": T::description(parts, context),
            "inputSchema": input_schema,
            "outputSchema": definition::output_schema::<T::Output>(),
            "annotations": {
                "readOnlyHint": T::READ_ONLY,
                "destructiveHint": !T::READ_ONLY,
                "idempotentHint": T::READ_ONLY,
                "openWorldHint": !T::READ_ONLY,
            },
        })
    }

    fn call<'a>(
        &self,
        parts: &'a Parts,
        args: JsonObject,
        context: &'a CallContext,
    ) -> BoxFuture<'a, Result<Reply, Refusal>> {
        let run = async move {
            let result = match T::read(args) {
                Ok(input) => T::run(parts, input, context).await,
                Err(error) => Err(Failure::Tool(error)),
            };
            match result {
                Ok(output) => Ok(T::reply(output)),
                Err(Failure::Tool(error)) => Ok(error.during(T::NAME).into()),
                Err(Failure::Partial(reply)) => Ok(*reply),
                Err(Failure::Request(refusal)) => Err(refusal),
            }
        };
        run.boxed()
    }
}

pub(super) fn to_object(output: &impl Serialize) -> JsonObject {
    toolcrib_core::json::fields(json!(output))
}

pub(super) fn millis_since(start: Instant) -> u64 {
    start.elapsed().as_millis().try_into().unwrap_or(u64::MAX)
}
