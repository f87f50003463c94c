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
mod parts;
mod replacement;
mod run;
mod skills;
mod tool;
mod toolbox;
mod toolsets;

pub use self::chain::{ChainResult, ChainStep, RunChainInput, RunChainOutput};
pub use self::describe::{
    DescribeToolInput, DescribeToolOutput, DetailLevel, ListToolExamplesInput, ListToolExamplesOutput, SchemaInfo,
};
pub use self::execute::{ExecuteCodeInput, ExecuteCodeOutput};
pub use self::find::{ListNamespacesInput, ListNamespacesOutput, ListToolsInput, SearchToolsInput, ToolPage};
pub use self::input::{Arguments, Count, WholeListInput};
pub(crate) use self::input::{RUN_TOOL, invalid, tool_args};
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

pub(crate) use self::dispatch::MetaTools;
pub(crate) use self::parts::Parts;
pub(crate) use self::tool::AnyMetaTool;

pub type SearchToolsOutput = ToolPage;
pub type ListToolsOutput = ToolPage;
pub type ListToolsetsInput = WholeListInput;
pub type ListSkillsInput = WholeListInput;
