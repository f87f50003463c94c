//! What toolcrib keeps between runs and shares between processes: in SQLite in the state folder, or in Valkey.
//!
//! This crate owns both. It touches only that folder and that server, and does not know what the bytes
//! that it stores mean.

mod encoding;
mod limits;
mod rates;
mod sqlite;
#[cfg(feature = "valkey")]
mod valkey;

pub use rates::LocalRates;
pub use sqlite::Sqlite;
#[cfg(feature = "valkey")]
pub use valkey::Valkey;
