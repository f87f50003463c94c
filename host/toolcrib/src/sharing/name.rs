//! What a plugin may be called.

use toolcrib_core::text::clip;

const MAX_NAME_LENGTH: usize = 64;
/// How much of a bad name its error repeats.
const MAX_SHOWN_LENGTH: usize = 100;

/// Checks that `name` can be both a file's name on every system, and a namespace.
pub fn check_plugin_name(name: &str) -> Result<(), String> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= MAX_NAME_LENGTH
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && name != "local";
    if !is_valid {
        return Err(format!(
            "`{}` cannot be a plugin's name: it has up to {MAX_NAME_LENGTH} letters, digits, `-`, `_` and `.`, \
             starts with a letter or digit, and is not `local`",
            clip(name, MAX_SHOWN_LENGTH)
        ));
    }
    Ok(())
}
