//! Search over the catalogue: [`Bm25`] ranks by words, and `Hybrid`, with the feature `semantic`, by meaning too.
//!
//! This crate owns tantivy and candle. It reads a model's folder, and keeps vectors in the cache. It knows tools only as
//! text, and nothing of who may see them.
//!
//! tantivy holds the inverted index, in memory. The scoring is done here, over tantivy's postings: its own BM25 has fixed
//! constants, and counts deleted documents until it merges.
//!
//! A *word* is a piece of text as it was written, in lower case. A *term* is a word's stem.

mod corpus;
mod document;
mod lexical;
mod namespace;
mod query;
mod ranking;
mod schema;
#[cfg(feature = "semantic")]
mod semantic;
#[cfg(feature = "semantic")]
mod vector;
mod words;
mod writer;

pub use document::Boosts;
pub use lexical::Bm25;
#[cfg(feature = "semantic")]
pub use semantic::{Hybrid, LocateModel, MODEL_FILES, Meaning};
