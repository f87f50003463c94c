//! Mistakes in the definition of a toolset or a skill.

use std::fmt;

use toolcrib_core::text::is_terminal_control;

/// The most bytes in the name of a toolset, a skill or a step.
const MAX_NAME: usize = 128;

/// What is wrong with a definition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flaw {
    /// Where in the definition it is, such as `steps[1].bind.text`.
    pub path: String,
    /// What is wrong, and how to put it right.
    pub message: String,
}

impl Flaw {
    /// `message`, about the part at `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// Checks the `name` of a toolset, a skill or a step, which stands at `path`.
    pub(crate) fn check_name(path: &str, name: &str) -> Result<(), Self> {
        let has_bad_character = name.contains(|character| is_terminal_control(character) || character == '/');
        if name.trim().is_empty() || name.len() > MAX_NAME || has_bad_character {
            return Err(Self::new(path, format!("expected 1 to {MAX_NAME} bytes of text with no `/`")));
        }
        Ok(())
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", self.path, self.message)
    }
}

impl std::error::Error for Flaw {}
