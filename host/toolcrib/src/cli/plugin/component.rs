//! What several `plugin` commands do with a component.

use std::path::Path;
use std::sync::Arc;

use toolcrib_sandbox::{Binary, Outline};

use crate::config::{ConfigError, read_text};
use crate::home::Home;
use crate::subprocess;

/// Compiles a component, and returns its manifest, roles and tools.
pub async fn read_outline(home: &Home, binary: &Binary) -> toolcrib_core::Result<Arc<Outline>> {
    let sandbox = subprocess::sandbox(home, None)?;
    sandbox.inspect(binary).await
}

/// The component's roles, with commas between them.
pub fn list_roles(outline: &Outline) -> String {
    let roles: Vec<_> = outline.roles.iter().map(ToString::to_string).collect();
    roles.join(", ")
}

/// The text of the wassette policy that `--policy` names, if it names one.
pub fn read_policy(file: Option<&Path>) -> Result<Option<String>, ConfigError> {
    let Some(file) = file else { return Ok(None) };
    match read_text(file) {
        Ok(text) => Ok(Some(text)),
        Err(cause) => Err(ConfigError::new(format!("the policy {} cannot be read: {cause}", file.display()))),
    }
}
