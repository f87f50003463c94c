//! `list_toolsets` and `describe_toolset`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::{CallContext, Summary};

use super::input::{Count, WholeListInput};
use super::parts::Parts;
use super::tool::{Failure, MetaTool};
use crate::policy::confine_to_toolset;
use crate::toolset::Toolset;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolsetHeading {
    pub id: String,
    pub name: String,
    pub description: String,
}

impl From<&Toolset> for ToolsetHeading {
    fn from(toolset: &Toolset) -> Self {
        Self { id: toolset.id(), name: toolset.name.clone(), description: toolset.description.clone() }
    }
}

pub(super) struct ListToolsets;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListToolsetsOutput {
    pub toolsets: Vec<ToolsetSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolsetSummary {
    #[serde(flatten)]
    pub heading: ToolsetHeading,
    pub tool_count: usize,
}

impl MetaTool for ListToolsets {
    const NAME: &str = "list_toolsets";
    const TITLE: &str = "List toolsets";

    type Input = WholeListInput;
    type Output = ListToolsetsOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Lists the toolsets: named groups of tools.".into()
    }

    async fn run(parts: &Parts, input: WholeListInput, context: &CallContext) -> Result<ListToolsetsOutput, Failure> {
        let snapshot = parts.reader.listing(context).await;
        let policy = parts.policy.load_full();
        let mut all: Vec<_> = policy.visible_toolsets(context).collect();
        all.sort_by_key(|toolset| &toolset.name);
        let page = input.page((Self::NAME, all.iter().map(|toolset| &toolset.name).collect::<Vec<_>>()))?;
        let (toolsets, next_cursor) = page.cut(all, |toolset| {
            let within = confine_to_toolset(context.clone(), &toolset.name, &parts.policy);
            ToolsetSummary { heading: toolset.into(), tool_count: snapshot.tools(within.scope(), |_| true).count() }
        });
        Ok(ListToolsetsOutput { toolsets, next_cursor })
    }
}

pub(super) struct DescribeToolset;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DescribeToolsetInput {
    pub toolset_id: String,
    #[schemars(skip)]
    pub limit: Option<Count>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DescribeToolsetOutput {
    pub toolset: ToolsetDetails,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolsetDetails {
    #[serde(flatten)]
    pub heading: ToolsetHeading,
    pub tools: Vec<Summary>,
}

impl MetaTool for DescribeToolset {
    const NAME: &str = "describe_toolset";
    const TITLE: &str = "Describe a toolset";

    type Input = DescribeToolsetInput;
    type Output = DescribeToolsetOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Lists the tools of one toolset.".into()
    }

    async fn run(
        parts: &Parts,
        input: DescribeToolsetInput,
        context: &CallContext,
    ) -> Result<DescribeToolsetOutput, Failure> {
        let policy = parts.policy.load_full();
        let toolset = policy.find_toolset(&input.toolset_id, context)?;
        let snapshot = parts.reader.listing(context).await;
        let within = confine_to_toolset(context.clone(), &toolset.name, &parts.policy);
        let paging = WholeListInput { limit: input.limit, cursor: input.cursor };
        let page = paging.page((Self::NAME, snapshot.fingerprint(), &toolset.name))?;
        let (tools, next_cursor) = page.cut(snapshot.tools(within.scope(), |_| true), |route| route.summary());
        Ok(DescribeToolsetOutput { toolset: ToolsetDetails { heading: toolset.into(), tools }, next_cursor })
    }
}
