//! `list_toolsets` and `describe_toolset`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::{CallContext, Summary};

use super::input::{Count, Whole};
use super::{Failure, MetaTool};
use crate::{Gateway, Toolset};

#[derive(Serialize, JsonSchema)]
struct Heading {
    id: String,
    name: String,
    description: String,
}

impl From<&Toolset> for Heading {
    fn from(toolset: &Toolset) -> Self {
        Self { id: toolset.id(), name: toolset.name.clone(), description: toolset.description.clone() }
    }
}

pub(super) struct ListToolsets;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolsetPage {
    toolsets: Vec<Counted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Counted {
    #[serde(flatten)]
    heading: Heading,
    tool_count: usize,
}

impl MetaTool for ListToolsets {
    const NAME: &str = "list_toolsets";
    const TITLE: &str = "List toolsets";

    type Input = Whole;
    type Output = ToolsetPage;

    fn description(_: &Gateway, _: &CallContext) -> String {
        "Lists the toolsets: named groups of tools.".into()
    }

    async fn run(gateway: &Gateway, input: Whole, context: &CallContext) -> Result<ToolsetPage, Failure> {
        let (snapshot, policy) = (gateway.listing(context).await, gateway.policy.load_full());
        let mut all: Vec<_> = policy.visible_toolsets(context).collect();
        all.sort_by_key(|toolset| &toolset.name);
        let page = input.page((Self::NAME, all.iter().map(|toolset| &toolset.name).collect::<Vec<_>>()))?;
        let (toolsets, next_cursor) = page.cut(all, |toolset| {
            let within = gateway.within(&toolset.name, context.clone());
            Counted { heading: toolset.into(), tool_count: snapshot.tools(within.scope(), |_| true).count() }
        });
        Ok(ToolsetPage { toolsets, next_cursor })
    }
}

pub(super) struct DescribeToolset;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DescribeInput {
    toolset_id: String,
    #[schemars(skip)]
    limit: Option<Count>,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Described {
    toolset: Filled,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Filled {
    #[serde(flatten)]
    heading: Heading,
    tools: Vec<Summary>,
}

impl MetaTool for DescribeToolset {
    const NAME: &str = "describe_toolset";
    const TITLE: &str = "Describe a toolset";

    type Input = DescribeInput;
    type Output = Described;

    fn description(_: &Gateway, _: &CallContext) -> String {
        "Lists the tools of one toolset.".into()
    }

    async fn run(gateway: &Gateway, input: DescribeInput, context: &CallContext) -> Result<Described, Failure> {
        let policy = gateway.policy.load_full();
        let toolset = policy.find_toolset(&input.toolset_id, context)?;
        let (snapshot, within) = (gateway.listing(context).await, gateway.within(&toolset.name, context.clone()));
        let page = Whole { limit: input.limit, cursor: input.cursor }.page((
            Self::NAME,
            snapshot.fingerprint(),
            &toolset.name,
        ))?;
        let (tools, next_cursor) = page.cut(snapshot.tools(within.scope(), |_| true), |route| route.summary());
        Ok(Described { toolset: Filled { heading: toolset.into(), tools }, next_cursor })
    }
}
