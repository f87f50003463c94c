//! The store in SQLite: one database in the state folder.

mod approvals;
mod database;
mod key_value;
mod open;
mod records;

pub use self::database::Sqlite;
