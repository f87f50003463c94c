//! Random names, for containers, their owners and runners' marks.

use toolcrib_core::{Result, ToolError};

/// A name that nothing else has, or can guess.
pub(crate) fn random_name() -> Result<String> {
    let number = getrandom::u64().map_err(ToolError::internal)?;
    Ok(format!("{number:016x}"))
}
