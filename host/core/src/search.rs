//! Finding tools and reading about them.

use crate::{CancellationToken, Namespace, Result, Tool, ToolDocs, ToolId, async_trait};

/// All the tools of one namespace, in place of those that it had. With none, it is removed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct IndexUpdate {
    /// The namespace that changed.
    pub namespace: Namespace,
    /// Its tools.
    pub tools: Vec<(ToolId, Tool)>,
}

impl IndexUpdate {
    /// Says that `namespace` now holds `tools`.
    pub fn new(namespace: Namespace, tools: Vec<(ToolId, Tool)>) -> Self {
        Self { namespace, tools }
    }
}

/// What to look for.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Query<'a> {
    /// Any text. It has no syntax.
    pub text: &'a str,
    /// The most results to give.
    pub limit: usize,
    /// Which tools may be results. The others do not count against `limit`.
    pub accept: &'a (dyn Fn(&ToolId) -> bool + Sync),
}

impl<'a> Query<'a> {
    /// The best `limit` matches for `text` among the tools that pass `accept`.
    pub fn new(text: &'a str, limit: usize, accept: &'a (dyn Fn(&ToolId) -> bool + Sync)) -> Self {
        Self { text, limit, accept }
    }
}

/// Ranks tools against a query.
#[async_trait]
pub trait Index: Send + Sync {
    /// Applies `updates`. Searches see all of them or none, and applying one twice is harmless.
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()>;

    /// The matches, best first. Paging relies on a larger `limit` only adding to the end.
    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>>;

    /// Differs whenever it would rank the same tools in another way, so that a cursor from before is refused.
    fn edition(&self) -> u64 {
        0
    }
}

/// Supplies the notes, examples and references of tools.
#[async_trait]
pub trait Docs: Send + Sync {
    /// The docs of `tool`, which the caller is allowed to see. [`Tool::docs`] has those from its
    /// source and from the operator.
    async fn docs(&self, id: &ToolId, tool: &Tool, cancel: &CancellationToken) -> Result<ToolDocs>;
}
