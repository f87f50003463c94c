//! Finding tools and reading about them.

use crate::{CancellationToken, Namespace, Result, Tool, ToolDocs, ToolId, async_trait};

/// A change to an [`Index`] that replaces all the tools of one namespace. An update with no tools removes the
/// namespace.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct IndexUpdate {
    /// The namespace that changed.
    pub namespace: Namespace,
    /// All the tools that the namespace now has.
    pub tools: Vec<(ToolId, Tool)>,
}

impl IndexUpdate {
    /// Creates an update which says that `namespace` now holds `tools`.
    pub fn new(namespace: Namespace, tools: Vec<(ToolId, Tool)>) -> Self {
        Self { namespace, tools }
    }
}

/// A search for tools in an [`Index`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Query<'a> {
    /// The text to search for, which has no special syntax.
    pub text: &'a str,
    /// The most results to give.
    pub limit: usize,
    /// Decides which tools may be results. Tools that it rejects do not count against `limit`.
    pub accept: &'a (dyn Fn(&ToolId) -> bool + Sync),
}

impl<'a> Query<'a> {
    /// Creates a query for the best `limit` matches for `text` among the tools that pass `accept`.
    pub fn new(text: &'a str, limit: usize, accept: &'a (dyn Fn(&ToolId) -> bool + Sync)) -> Self {
        Self { text, limit, accept }
    }
}

/// Ranks tools against a query.
#[async_trait]
pub trait Index: Send + Sync {
    /// Applies `updates`. Searches see all of them or none, and applying one twice is harmless.
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()>;

    /// Returns the tools that match `query`, best first. A larger `limit` must only add results at the end, because
    /// paging relies on that.
    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>>;

    /// A version number that changes whenever the index would rank the same tools differently, so that an older cursor
    /// is refused.
    fn edition(&self) -> u64 {
        0
    }
}

/// Supplies the notes, examples and references of tools.
#[async_trait]
pub trait Docs: Send + Sync {
    /// Returns the docs of `tool`, a tool that the caller is allowed to see. [`Tool::docs`] has the docs from the
    /// tool's source and from the operator.
    async fn docs(&self, id: &ToolId, tool: &Tool, cancel: &CancellationToken) -> Result<ToolDocs>;
}
