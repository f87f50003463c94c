//! What is kept of each tool beside tantivy's index.

use toolcrib_core::{Tool, ToolId};

/// The tools of one namespace. It never changes: a change to them makes a new one.
#[derive(Default)]
pub(crate) struct NamespaceTools {
    pub tools: Vec<IndexedTool>,
    /// In the order of the tools, once all have been embedded.
    #[cfg(feature = "semantic")]
    pub vectors: std::sync::OnceLock<Vec<crate::vector::Vector>>,
}

pub(crate) struct IndexedTool {
    pub id: ToolId,
    #[cfg_attr(not(feature = "semantic"), expect(dead_code, reason = "only its embedding needs the definition"))]
    pub tool: Tool,
    pub lengths: Lengths,
}

/// How many words a tool has. tantivy's field norms would round these.
#[derive(Clone, Copy)]
pub(crate) struct Lengths {
    /// All its words, each counted as often as its part's boost says.
    pub all: u16,
    /// The words of its name.
    pub name: u8,
}
