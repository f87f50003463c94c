//! `search_tools`, `list_tools` and `list_namespaces`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::{BackendKind, CallContext, SourceFilter, Summary};

use super::input::{Count, non_blank, page_size};
use super::parts::Parts;
use super::tool::{Failure, MetaTool};
use crate::page::Page;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolPage {
    pub tools: Vec<Summary>,
    /// Present only when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

pub(super) struct SearchTools;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SearchToolsInput {
    /// What you want to do, in a few words.
    pub query: String,
    /// 1 to 100; default 20.
    pub limit: Option<Count>,
    /// The nextCursor of the page before.
    pub cursor: Option<String>,
    /// Search only this namespace.
    pub namespace: Option<String>,
}

impl MetaTool for SearchTools {
    const NAME: &str = "search_tools";
    const TITLE: &str = "Search tools";
    const ADVICE: Option<&str> =
        Some("Find a tool with search_tools, using a few words about the task. If nothing fits, try other words.");

    type Input = SearchToolsInput;
    type Output = ToolPage;

    fn description(parts: &Parts, context: &CallContext) -> String {
        format!("Finds the tools for a task, best first. Start here. {}", parts.reader.describe_namespaces(context))
    }

    async fn run(parts: &Parts, input: SearchToolsInput, context: &CallContext) -> Result<ToolPage, Failure> {
        let snapshot = parts.reader.listing(context).await;
        let query = &input.query;
        let namespace = non_blank(&input.namespace);
        let edition = parts.reader.searcher.prepare(&snapshot, query, context).await?;
        let page = Page::new(
            (Self::NAME, snapshot.fingerprint(), edition, query, namespace),
            page_size(input.limit),
            non_blank(&input.cursor),
        )?;
        let found = parts.reader.searcher.search(&snapshot, query, namespace, page.items_needed(), context).await?;
        let (tools, next_cursor) = page.cut(found, |route| route.summary());
        Ok(ToolPage { tools, next_cursor })
    }
}

pub(super) struct ListTools;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListToolsInput {
    /// 1 to 100; default 20.
    pub limit: Option<Count>,
    /// The nextCursor of the page before.
    pub cursor: Option<String>,
    /// Only tools of the host (local), of plugins (provider) or of MCP servers (mcp).
    pub backend_kind: Option<BackendKind>,
    /// Only tools of the plugin or server with this name.
    pub backend_name: Option<String>,
}

impl MetaTool for ListTools {
    const NAME: &str = "list_tools";
    const TITLE: &str = "List tools";

    type Input = ListToolsInput;
    type Output = ToolPage;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Lists the catalogue's tools by ID, a page at a time. To find one for a task, search instead.".into()
    }

    async fn run(parts: &Parts, input: ListToolsInput, context: &CallContext) -> Result<ToolPage, Failure> {
        let snapshot = parts.reader.listing(context).await;
        let kind = input.backend_kind;
        let name = non_blank(&input.backend_name);
        let page = Page::new(
            (Self::NAME, snapshot.fingerprint(), kind, name),
            page_size(input.limit),
            non_blank(&input.cursor),
        )?;
        let filter = SourceFilter::new(kind, name);
        let all = snapshot.tools(context.scope(), |source| filter.matches(source));
        let (tools, next_cursor) = page.cut(all, |route| route.summary());
        Ok(ToolPage { tools, next_cursor })
    }
}

pub(super) struct ListNamespaces;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ListNamespacesInput {
    /// 1 to 100; default 20.
    pub limit: Option<Count>,
    /// The nextCursor of the page before.
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListNamespacesOutput {
    pub namespaces: Vec<String>,
    /// Present only when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

impl MetaTool for ListNamespaces {
    const NAME: &str = "list_namespaces";
    const TITLE: &str = "List namespaces";

    type Input = ListNamespacesInput;
    type Output = ListNamespacesOutput;

    fn description(_: &Parts, _: &CallContext) -> String {
        "Lists the namespaces. Each groups the tools of one plugin or server.".into()
    }

    async fn run(
        parts: &Parts,
        input: ListNamespacesInput,
        context: &CallContext,
    ) -> Result<ListNamespacesOutput, Failure> {
        let snapshot = parts.reader.listing(context).await;
        let page = Page::new((Self::NAME, snapshot.fingerprint()), page_size(input.limit), non_blank(&input.cursor))?;
        let (namespaces, next_cursor) = page.cut(snapshot.namespaces(context.scope()), ToString::to_string);
        Ok(ListNamespacesOutput { namespaces, next_cursor })
    }
}
