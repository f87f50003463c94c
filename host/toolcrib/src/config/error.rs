//! What is wrong with a config, where, and how to put it right.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use serde::de::{self, Expected, Unexpected};
use toolcrib_core::text::nearest;

/// A place in a file. Both numbers count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

/// A mistake in a config. The error never repeats a value, since any value may have come from a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    message: String,
    hint: Option<String>,
    file: Option<PathBuf>,
    position: Option<Position>,
    /// The dotted path of the value at fault, until that value's position is found.
    key: Option<Box<str>>,
}

impl ConfigError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, file: None, position: None, key: None }
    }

    pub(super) fn unreadable(file: &Path, cause: &io::Error) -> Self {
        Self::new(format!("the file cannot be read: {cause}")).in_file(file)
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Suggests the nearest of `known` to `word`, or else lists them all.
    #[must_use]
    pub fn suggest(self, word: &str, known: &[&str]) -> Self {
        match nearest(word, known.iter().copied()) {
            Some(suggestion) => self.hint(format!("did you mean `{suggestion}`?")),
            None => self.hint(format!("expected one of `{}`", known.join("`, `"))),
        }
    }

    /// Puts `subject` in front of the message.
    #[must_use]
    pub fn about(self, subject: &str) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// Names the file at fault, unless the error names one already.
    #[must_use]
    pub fn in_file(mut self, file: &Path) -> Self {
        self.file.get_or_insert_with(|| file.into());
        self
    }

    /// Names the value at fault, where only its dotted path is known.
    pub(super) fn at_key(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self.about(&format!("`{key}`")) }
    }

    /// Removes and returns the dotted path that [`Self::at_key`] was given.
    pub(super) fn take_key(&mut self) -> Option<Box<str>> {
        self.key.take()
    }

    /// Names the value at fault and its position, unless the error has a more exact position already.
    pub(super) fn at_value(mut self, key: &str, position: Position) -> Self {
        if self.position.is_none() && !key.is_empty() {
            self.message = format!("`{key}`: {}", self.message);
        }
        self.at(position)
    }

    /// Sets the position, unless the error has one already.
    pub(super) fn at(mut self, position: Position) -> Self {
        self.position.get_or_insert(position);
        self
    }
}

/// Writes one line, for a log. The alternate form gives the place and the hint a line each.
impl Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(file) = &self.file {
            let separator = if f.alternate() { "\n --> " } else { ", at " };
            write!(f, "{separator}{}", file.display())?;
            if let Some(Position { line, column }) = self.position {
                write!(f, ":{line}:{column}")?;
            }
        }
        if let Some(hint) = &self.hint {
            let separator = if f.alternate() { "\nhint: " } else { "; " };
            write!(f, "{separator}{hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for ConfigError {}

impl de::Error for ConfigError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => "true or false",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) => "a whole number",
            Unexpected::Float(_) => "a fraction",
            Unexpected::Str(_) => "text",
            Unexpected::Seq => "a list",
            Unexpected::Map => "keys and values",
            _ => "nothing",
        };
        Self::new(format!("expected {}, and found {found}", describe_expected(expected)))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("expected {}", describe_expected(expected)))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::new("this is not one of the possible values").suggest(variant, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("the key `{field}` is missing"))
    }
}

/// Rewords what a type expects for a reader who does not know Rust. serde gives it only as text.
fn describe_expected(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    let plain = match expected.as_str() {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "a nonzero u32" | "a nonzero usize" => "a whole number, 1 or more",
        "a boolean" => "true or false",
        "a string" | "path string" => "text",
        "a sequence" => "a list",
        other if other == "a map" || other.starts_with("struct ") => "keys and values",
        other => other,
    };
    plain.into()
}
