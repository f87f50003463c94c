//! The store in a Valkey or Redis server that replicas share. Each change is one Lua script, so that it is atomic.

mod approvals;
mod client;
mod key_value;
mod rates;

pub use self::client::Valkey;
