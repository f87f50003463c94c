//! Search over the catalogue: [`Bm25`] ranks by words, and [`Hybrid`] by meaning too.
//!
//! This crate owns candle. It reads a model's folder, and keeps vectors in the cache. It knows tools only
//! as text, and nothing of who may see them.
//!
//! The inverted index is its own. A general search engine fixes BM25's constants, counts deleted documents
//! in its statistics until it merges, and costs an idle server megabytes of code.

mod corpus;
mod document;
mod lexical;
mod query;
mod ranking;
mod semantic;
mod shelf;
mod words;

pub use document::Boosts;
pub use lexical::Bm25;
pub use semantic::{Hybrid, MODEL_FILES, Meaning};
