//! What upstreams remember between runs.

use crate::{Result, async_trait};

/// The kinds of record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordKind {
    /// What a server last listed. The oldest may be dropped to make room.
    Listing,
    /// OAuth tokens.
    SignIn,
}

/// Keeps records where only the user can read them. Several processes may share it.
#[async_trait]
pub trait Records: Send + Sync {
    /// The record under `key`, if there is one.
    async fn read(&self, kind: RecordKind, key: &str) -> Result<Option<Vec<u8>>>;

    /// Replaces a record durably. With `None`, erases it.
    async fn save(&self, kind: RecordKind, key: &str, record: Option<Vec<u8>>) -> Result<()>;

    /// Waits until nobody else, in any process, holds `key`, and holds it until the result is dropped.
    async fn lock(&self, key: &str) -> Result<Box<dyn Send + Sync>>;
}
