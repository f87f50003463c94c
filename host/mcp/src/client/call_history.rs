//! What earlier calls to a server have left behind.

use std::collections::VecDeque;

use toolcrib_core::LogLevel;

/// How many of the links that a server's tools gave out are remembered.
const MAX_LINKS: usize = 256;
/// The most bytes in a link that is remembered.
const MAX_LINK_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct CallHistory {
    /// The URIs of the resources in recent results, newest first.
    links: VecDeque<String>,
    /// The level that the server was last told to log from, on the current connection.
    pub log_level: Option<LogLevel>,
}

impl CallHistory {
    pub fn remember_link(&mut self, uri: &str) {
        if uri.len() > MAX_LINK_BYTES {
            return;
        }
        self.links.truncate(MAX_LINKS - 1);
        self.links.push_front(uri.into());
    }

    pub fn has_link(&self, uri: &str) -> bool {
        self.links.iter().any(|link| link == uri)
    }
}
