//! Toolsets and skills from an embedder, beside those of the config.

use std::future::pending;
use std::sync::Arc;

use toolcrib_core::async_trait;
use toolcrib_gateway::{Skill, Toolset};

/// Supplies toolsets. Where the config has one of the same name, the config's is used.
#[async_trait]
pub trait ToolsetRegistry: Send + Sync {
    /// The toolsets as they are now.
    fn toolsets(&self) -> Vec<Toolset>;

    /// Waits until the toolsets have to be read again. A change since this last returned makes it return at once.
    async fn changed(&self) {
        pending().await
    }
}

/// Supplies skills. Where the config has one of the same name, the config's is used.
#[async_trait]
pub trait SkillRegistry: Send + Sync {
    /// The skills as they are now.
    fn skills(&self) -> Vec<Arc<Skill>>;

    /// Waits until the skills have to be read again. A change since this last returned makes it return at once.
    async fn changed(&self) {
        pending().await
    }
}

impl ToolsetRegistry for Vec<Toolset> {
    fn toolsets(&self) -> Vec<Toolset> {
        self.clone()
    }
}

impl SkillRegistry for Vec<Arc<Skill>> {
    fn skills(&self) -> Vec<Arc<Skill>> {
        self.clone()
    }
}
