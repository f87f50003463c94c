//! The revisions of the protocol.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// A revision of MCP. A later one is greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Revision {
    /// The first, with HTTP+SSE.
    V2024_11_05,
    /// Adds streamable HTTP, audio, annotations of tools and batches.
    V2025_03_26,
    /// Adds structured results, links to resources, titles and elicitation. Drops batches.
    V2025_06_18,
    /// Adds icons, elicitation by URL and tools in sampling.
    V2025_11_25,
    /// Drops the handshake, sessions and requests from the server.
    V2026_07_28,
}

impl Revision {
    /// Every revision, with the newest first.
    pub(crate) const ALL: [Self; 5] =
        [Self::V2026_07_28, Self::V2025_11_25, Self::V2025_06_18, Self::V2025_03_26, Self::V2024_11_05];
    pub(crate) const NEWEST: Self = Self::V2026_07_28;
    pub(crate) const NEWEST_WITH_HANDSHAKE: Self = Self::V2025_11_25;

    /// The date that names the revision.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// Whether each request stands alone, with no handshake before it.
    pub(crate) fn is_stateless(self) -> bool {
        self > Self::NEWEST_WITH_HANDSHAKE
    }
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Self::ALL.into_iter().find(|revision| revision.as_str() == text) {
            Some(revision) => Ok(revision),
            None => Err(format!("expected one of {}", Self::ALL.map(Self::as_str).join(", "))),
        }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
