//! How many instances there may be at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolcrib_core::{Result, ToolError};

/// The size of the pool.
pub(crate) const MAX_INSTANCES: u32 = 256;

/// Makes calls wait, first come first served, while the pool is full.
pub(crate) struct Admission(Arc<Semaphore>);

impl Default for Admission {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_INSTANCES as usize)))
    }
}

impl Admission {
    pub async fn enter(&self) -> Result<OwnedSemaphorePermit> {
        self.0.clone().acquire_owned().await.map_err(ToolError::internal)
    }
}
