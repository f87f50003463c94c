//! Search over the catalogue: an [`Index`](toolcrib_core::Index) that ranks by BM25.
//!
//! This crate owns tantivy. It keeps its index in memory and touches nothing else. It knows tools
//! only as text, and nothing of who may see them.

mod bm25;
mod document;
mod words;

pub use bm25::Bm25;
pub use document::Boosts;
