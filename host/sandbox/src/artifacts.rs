//! What has been made of one component's bytes. All plugins that have those bytes share it.

use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::link::LinkedComponent;
use crate::outline::Outline;

pub(crate) struct Artifacts {
    /// The hash of the component's bytes.
    pub digest: blake3::Hash,
    pub outline: OnceCell<Arc<Outline>>,
    /// With a warm cache the code stays unloaded until the first call, so an unused plugin costs little.
    pub code: OnceCell<Arc<LinkedComponent>>,
}

impl Artifacts {
    pub fn new(digest: blake3::Hash) -> Self {
        Self { digest, outline: OnceCell::new(), code: OnceCell::new() }
    }
}
