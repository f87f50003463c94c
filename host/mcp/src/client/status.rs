//! What a client reports about itself.

use crate::Revision;

/// Where a [`Client`](super::Client) stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// The client will connect when something needs it.
    #[default]
    Disconnected,
    /// The client is starting the server, or shaking hands.
    Connecting,
    /// The client has a connection.
    Connected,
    /// The last connection, or the attempt at one, failed.
    Failed,
}

/// What happens to a [`Client`](super::Client).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The client has entered this state.
    State(State),
    /// Something went wrong, in words that hold no secret.
    Error(String),
    /// The server's tools are no longer the same.
    ToolsChanged,
}

/// What there is to say about a [`Client`](super::Client).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Where the client stands.
    pub state: State,
    /// The transport of the last connection: `stdio`, `http`, `sse` or `custom`.
    pub transport: Option<&'static str>,
    /// The revision that was spoken on the last connection.
    pub revision: Option<Revision>,
    /// The name and version that the server gave.
    pub server: Option<String>,
    /// How many tools the server last listed, the withheld ones aside.
    pub tools: usize,
    /// The reason for each tool that is withheld.
    pub withheld: Vec<String>,
    /// The last failure, until a connection succeeds.
    pub error: Option<String>,
    /// The last lines that a child wrote to stderr.
    pub stderr: Vec<String>,
}
