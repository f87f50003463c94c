//! What is wrong with a config, where, and how to put it right.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::de::{self, Expected, Unexpected};
use toolcrib_core::text::nearest;

/// A line and a column, counted from 1.
pub(super) type Position = (u64, u64);

/// It never repeats a value, since any value may have come from a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    message: String,
    hint: Option<String>,
    file: Option<PathBuf>,
    position: Option<Position>,
    /// The dotted path of the value that it is about, until its position is found.
    pub(super) key: Option<Box<str>>,
}

impl ConfigError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, file: None, position: None, key: None }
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
            Some(near) => self.hint(format!("did you mean `{near}`?")),
            None => self.hint(format!("expected one of `{}`", known.join("`, `"))),
        }
    }

    /// Says what the message is about.
    #[must_use]
    pub fn about(self, subject: &str) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    #[must_use]
    pub fn in_file(mut self, file: &Path) -> Self {
        self.file.get_or_insert_with(|| file.into());
        self
    }

    /// Says which value it is about, where that is known only by its dotted path.
    pub(super) fn under(self, key: String) -> Self {
        Self { key: Some(key.as_str().into()), ..self.about(&format!("`{key}`")) }
    }

    /// Places it at the value of `key`, unless it has a more exact place already.
    pub(super) fn at_value(mut self, key: &str, position: Position) -> Self {
        if self.position.is_none() && !key.is_empty() {
            self.message = format!("`{key}`: {}", self.message);
        }
        self.at(position)
    }

    pub(super) fn at(mut self, position: Position) -> Self {
        self.position.get_or_insert(position);
        self
    }

    fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?.display();
        Some(self.position.map_or_else(|| file.to_string(), |(line, column)| format!("{file}:{line}:{column}")))
    }
}

/// One line, for a log. The alternate form has a line each for the place and the hint.
impl Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before_place, before_hint) = if f.alternate() { ("\n --> ", "\nhint: ") } else { (", at ", "; ") };
        f.write_str(&self.message)?;
        self.place().map_or(Ok(()), |place| write!(f, "{before_place}{place}"))?;
        self.hint.as_ref().map_or(Ok(()), |hint| write!(f, "{before_hint}{hint}"))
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
        Self::new(format!("expected {}, and found {found}", in_plain_words(expected)))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("expected {}", in_plain_words(expected)))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::new("this is not one of the possible values").suggest(variant, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("the key `{field}` is missing"))
    }
}

fn in_plain_words(expected: &dyn Expected) -> String {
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
