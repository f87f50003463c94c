//! This process's environment variables.

/// Returns the value of an environment variable, if it is set.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().into_owned())
}
