//! What toolcrib keeps between runs: a SQLite database in the state folder.
//!
//! This crate owns SQLite, and touches only that folder. It does not know what the bytes that it
//! stores mean.

mod approvals;
mod database;
mod key_value;
mod records;

pub use database::Store;
