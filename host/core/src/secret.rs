//! Secrets.

use std::fmt;

use serde::Deserialize;

/// Text that cannot be displayed, logged or serialised by accident.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// Hides `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text, for the one place that needs it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// `text` with each of `secrets` struck out, for what another program has said.
pub fn redact(text: &str, secrets: &[Secret]) -> String {
    let mut longest_first: Vec<_> = secrets.iter().map(Secret::expose).filter(|it| !it.is_empty()).collect();
    longest_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    longest_first.into_iter().fold(text.into(), |text: String, secret| text.replace(secret, "[redacted]"))
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}
