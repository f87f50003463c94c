//! The meta-tools: the few tools through which a model reaches all the others.
//!
//! Each has a type for its input and one for its output, which read and write as its JSON does. Start
//! from `Default::default()`, and set the fields that you need.
#![expect(missing_docs, reason = "a doc comment here becomes part of a schema, which costs every model tokens")]

mod chain;
mod definition;
mod describe;
mod dispatch;
mod execute;
mod find;
mod input;
mod replacement;
mod run;
mod skills;
mod toolbox;
mod toolsets;

use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolcrib_core::{CallContext, JsonObject, Refusal, Reply, ToolError};

pub use self::chain::{ChainResult, ChainStep, RunChainInput, RunChainOutput};
pub use self::describe::{
    DescribeToolInput, DescribeToolOutput, DetailLevel, ListToolExamplesInput, ListToolExamplesOutput, SchemaInfo,
};
pub use self::execute::{ExecuteCodeInput, ExecuteCodeOutput};
pub use self::find::{ListNamespacesInput, ListNamespacesOutput, ListToolsInput, SearchToolsInput, ToolPage};
pub use self::input::{Arguments, Count, WholeListInput};
pub(crate) use self::input::{invalid, tool_args};
#[doc(hidden)]
pub use self::replacement::Replacement;
pub use self::run::{BackendRef, RunToolInput, RunToolOutput};
pub use self::skills::{
    DescribeSkillInput, DescribeSkillOutput, ListSkillsOutput, Plan, PlanSkillInput, PlanSkillOutput, RunSkillInput,
    RunSkillOutput, SkillDetails, SkillHeading, SkillSummary,
};
pub use self::toolsets::{
    DescribeToolsetInput, DescribeToolsetOutput, ListToolsetsOutput, ToolsetDetails, ToolsetHeading, ToolsetSummary,
};
use crate::Gateway;

pub type SearchToolsOutput = ToolPage;
pub type ListToolsOutput = ToolPage;
pub type ListToolsetsInput = WholeListInput;
pub type ListSkillsInput = WholeListInput;

pub(crate) const RUN_TOOL: &str = run::RunTool::NAME;

/// The names of the meta-tools, in the order in which clients see them.
pub const META_TOOLS: [&str; 14] = [
    find::SearchTools::NAME,
    find::ListTools::NAME,
    find::ListNamespaces::NAME,
    describe::DescribeTool::NAME,
    describe::ListToolExamples::NAME,
    run::RunTool::NAME,
    chain::RunChain::NAME,
    execute::ExecuteCode::NAME,
    toolsets::ListToolsets::NAME,
    toolsets::DescribeToolset::NAME,
    skills::ListSkills::NAME,
    skills::DescribeSkill::NAME,
    skills::PlanSkill::NAME,
    skills::RunSkill::NAME,
];

pub(crate) const ALL: [&dyn AnyMetaTool; META_TOOLS.len()] = [
    &find::SearchTools,
    &find::ListTools,
    &find::ListNamespaces,
    &describe::DescribeTool,
    &describe::ListToolExamples,
    &run::RunTool,
    &chain::RunChain,
    &execute::ExecuteCode,
    &toolsets::ListToolsets,
    &toolsets::DescribeToolset,
    &skills::ListSkills,
    &skills::DescribeSkill,
    &skills::PlanSkill,
    &skills::RunSkill,
];

/// Why a meta-tool has no output.
enum Failure {
    /// The call failed, and its result says so.
    Tool(ToolError),
    /// The same, with something to show all the same.
    Partial(Box<Reply>),
    /// The request is refused at the protocol level.
    Request(Refusal),
}

impl Failure {
    fn partial<T: MetaTool>(output: T::Output, error: ToolError) -> Self {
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
trait MetaTool: Sync {
    const NAME: &str;
    const TITLE: &str;
    /// Whether it only reads the catalogue.
    const READ_ONLY: bool = true;
    /// Its line in the server's instructions.
    const ADVICE: Option<&str> = None;

    type Input: DeserializeOwned + JsonSchema + Send;
    type Output: Serialize + JsonSchema;

    fn description(gateway: &Gateway, context: &CallContext) -> String;

    fn run(
        gateway: &Gateway,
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

    fn definition(&self, gateway: &Gateway, context: &CallContext) -> Value;

    fn call<'a>(
        &self,
        gateway: &'a Gateway,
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

    fn definition(&self, gateway: &Gateway, context: &CallContext) -> Value {
        let mut input_schema = definition::input_schema::<T::Input>();
        if self.runs_tools() {
            definition::offer_resume(&mut input_schema, gateway.has_rules());
        }
        json!({
            "name": T::NAME,
            "title": T::TITLE,
            "description": T::description(gateway, context),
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
        gateway: &'a Gateway,
        args: JsonObject,
        context: &'a CallContext,
    ) -> BoxFuture<'a, Result<Reply, Refusal>> {
        let run = async move { T::run(gateway, T::read(args)?, context).await };
        run.map(|result| match result {
            Ok(output) => Ok(T::reply(output)),
            Err(Failure::Tool(error)) => Ok(error.during(T::NAME).into()),
            Err(Failure::Partial(reply)) => Ok(*reply),
            Err(Failure::Request(refusal)) => Err(refusal),
        })
        .boxed()
    }
}

fn to_object(output: &impl Serialize) -> JsonObject {
    toolcrib_core::json::fields(json!(output))
}

fn millis_since(start: Instant) -> u64 {
    start.elapsed().as_millis().try_into().unwrap_or(u64::MAX)
}
