//! Storage on a plugin's behalf.

use crate::{Result, async_trait};

/// A key-value store for each owner. No owner can see another's.
#[async_trait]
pub trait KeyValue: Send + Sync {
    /// The value under `key`, if there is one.
    async fn get(&self, owner: &str, key: &str) -> Result<Option<Vec<u8>>>;

    /// Applies `write` atomically, unless it would take the owner past `quota` bytes.
    async fn write(&self, owner: &str, write: Write, quota: usize) -> Result<Written>;

    /// The first `limit` keys that start with `prefix` and sort after `after`, in byte order.
    async fn keys(&self, owner: &str, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<String>>;
}

/// A change to one key. As a value, `None` stands for the key being absent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    /// Which key.
    pub key: String,
    /// What it is to hold.
    pub value: Option<Vec<u8>>,
    /// What it must hold now, if that matters.
    pub only_if: Option<Option<Vec<u8>>>,
}

/// What came of a [`Write`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Written {
    /// It has been applied, durably.
    Done,
    /// The key held something else, and nothing changed.
    NotAsExpected,
    /// There was no room, and nothing changed.
    OverQuota,
}
