//! Storage on a plugin's behalf.

use crate::{Result, async_trait};

/// A separate key-value store for each owner. No owner can see another's keys.
#[async_trait]
pub trait KeyValue: Send + Sync {
    /// The value under `key`, if there is one.
    async fn get(&self, owner: &str, key: &str) -> Result<Option<Vec<u8>>>;

    /// Applies `write` atomically, unless it would take the owner past `quota` bytes.
    async fn write(&self, owner: &str, write: Write, quota: usize) -> Result<Written>;

    /// The first `limit` keys that start with `prefix` and sort after `after`, in byte order.
    async fn keys(&self, owner: &str, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<String>>;
}

/// A change to one key of a [`KeyValue`] store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    /// The key to change.
    pub key: String,
    /// The value that the key is to hold, or `None` to delete the key.
    pub value: Option<Vec<u8>>,
    /// The condition for a compare-and-swap: the value that the key must hold now, where `Some(None)` means that the
    /// key must be absent. With `None`, the write is unconditional.
    pub only_if: Option<Option<Vec<u8>>>,
}

/// The result of a [`Write`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Written {
    /// The write has been applied, durably.
    Done,
    /// The key did not hold what [`Write::only_if`] asked for, and nothing changed.
    NotAsExpected,
    /// The write would have exceeded the owner's quota, and nothing changed.
    OverQuota,
}
