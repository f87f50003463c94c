//! Toolsets and skills from an embedder, beside those of the config.

use std::future::pending;
use std::sync::Arc;

use toolcrib_core::async_trait;
use toolcrib_gateway::{Skill, Toolset};

/// Supplies toolsets. Where the config has one of the same name, that counts.
#[async_trait]
pub trait ToolsetRegistry: Send + Sync {
    /// As they are now.
    fn toolsets(&self) -> Vec<Toolset>;

    /// Waits until they have to be read again. A change since it last returned makes it return at once.
    async fn changed(&self) {
        pending().await
    }
}

/// Supplies skills. Where the config has one of the same name, that counts.
#[async_trait]
pub trait SkillRegistry: Send + Sync {
    /// As they are now.
    fn skills(&self) -> Vec<Arc<Skill>>;

    /// As [`ToolsetRegistry::changed`].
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
