//! Search by meaning, with words to fall back on.

mod bert;
mod embedder;
mod hybrid;
mod model;
mod vector_file;

pub use self::embedder::{LocateModel, Meaning};
pub use self::hybrid::Hybrid;
pub use self::model::MODEL_FILES;
