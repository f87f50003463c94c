//! Who makes a call.

use std::fmt;
use std::sync::Arc;

/// The party on whose behalf a call is made.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Caller {
    /// The one caller of a server that has no authentication.
    #[default]
    Local,
    /// The holder of the API key with this name.
    Key(Arc<str>),
    /// The subject of a token. A subject is never the same caller as a key of the same name.
    Subject(Arc<str>),
    /// An operator who tries a tool in the console.
    Console,
}

impl Caller {
    /// Whether the caller has a key or a token, and so may share the server with callers that it does not trust.
    #[doc(hidden)]
    pub fn is_signed_in(&self) -> bool {
        matches!(self, Self::Key(_) | Self::Subject(_))
    }
}

/// No two callers are displayed alike, so the text can be stored to identify a caller.
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Key(name) => write!(f, "key:{name}"),
            Self::Subject(name) => write!(f, "subject:{name}"),
            Self::Console => f.write_str("console"),
        }
    }
}
