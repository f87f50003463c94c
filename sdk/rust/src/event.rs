//! What the native stand-in for the host records, for a test to check.

/// Something that a tool told the host.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// From [`log`](crate::log).
    Log {
        /// `debug`, `info`, `warn` or `error`.
        level: String,
        /// The line.
        message: String,
    },
    /// From [`progress::report`](crate::progress::report).
    Progress {
        /// How much is finished.
        done: f64,
        /// How much there is in all.
        total: Option<f64>,
        /// What is going on.
        message: Option<String>,
    },
    /// From [`progress::partial`](crate::progress::partial).
    Partial(String),
}
