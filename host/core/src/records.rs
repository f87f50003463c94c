//! Storage for what is remembered about upstreams between runs: saved lists and OAuth tokens.

use crate::{Result, async_trait};

/// The kinds of record that [`Records`] keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordKind {
    /// What a server last listed. The oldest listings may be dropped to make room.
    Listing,
    /// The OAuth tokens from signing in to a server.
    SignIn,
}

/// Keeps records where only the user can read them. Several processes may share the storage.
#[async_trait]
pub trait Records: Send + Sync {
    /// The record under `key`, if there is one.
    async fn read(&self, kind: RecordKind, key: &str) -> Result<Option<Vec<u8>>>;

    /// Replaces the record under `key` durably, or erases it if `record` is `None`.
    async fn save(&self, kind: RecordKind, key: &str, record: Option<Vec<u8>>) -> Result<()>;

    /// Locks `key`, waiting until nobody else in any process holds it. Dropping the returned guard releases the lock.
    async fn lock(&self, key: &str) -> Result<Box<dyn Send + Sync>>;
}
