//! How a tool fails.

use std::fmt::Display;

use serde_json::{Map, Value};

/// The result of a tool.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Anything that can be displayed converts into one, so `?` works on strings and
/// on every error type. The price is that it cannot be displayed itself: use [`Error::message`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub(crate) code: String,
    pub(crate) message: String,
    pub(crate) details: Option<Box<Map<String, Value>>>,
}

impl Error {
    /// The tool could not do its work. Say why and what would help: a model will read it.
    pub fn new(message: impl Into<String>) -> Self {
        Self { code: "execution_failed".into(), message: message.into(), details: None }
    }

    /// An argument is wrong in a way that its schema could not say.
    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(message).with_code("validation_input")
    }

    /// Sets the code, such as `permission_denied` or `rate_limited`. The host reports one that it
    /// does not know as `execution_failed`, with yours in `details.code`.
    #[must_use]
    pub fn with_code(mut self, code: &str) -> Self {
        self.code = code.into();
        self
    }

    /// Adds a fact that a program can act on.
    #[must_use]
    pub fn with_detail(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.details.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    /// What kind of failure it is, in `snake_case`.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// What went wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// All the facts that came with it.
    pub fn details(&self) -> Option<&Map<String, Value>> {
        self.details.as_deref()
    }

    /// One of the facts that came with it.
    pub fn detail(&self, key: &str) -> Option<&Value> {
        self.details.as_ref()?.get(key)
    }
}

impl<E: Display> From<E> for Error {
    fn from(cause: E) -> Self {
        // The alternate form makes anyhow and its like show the whole chain of causes.
        Self::new(format!("{cause:#}"))
    }
}
