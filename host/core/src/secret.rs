//! Keeping secrets out of logs and messages.

use std::fmt;

use serde::Deserialize;

/// Text that cannot be displayed, logged or serialised by accident.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// Wraps `text` as a secret.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The secret's text. Call this only at the place that needs the text.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// Replaces each of `secrets` in `text` with `[redacted]`. Use this on what another program has said.
pub fn redact(text: &str, secrets: &[Secret]) -> String {
    // Longer secrets go first, so that a secret which contains another is replaced whole.
    let mut longest_first: Vec<_> = secrets.iter().map(Secret::expose).filter(|secret| !secret.is_empty()).collect();
    longest_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut redacted = text.to_owned();
    for secret in longest_first {
        redacted = redacted.replace(secret, "[redacted]");
    }
    redacted
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

crate::schema_of_text!(Secret);
