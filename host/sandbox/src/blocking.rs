//! Work that must not hold up an async task's thread.

use toolcrib_core::{Result, ToolError};

/// Runs `work` on a thread where it may block.
pub(crate) async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(ToolError::internal)?
}
