//! What a connection needs of its transport.

use http::HeaderName;
use toolcrib_core::async_trait;

use crate::Revision;
use crate::client::request_error::RequestError;

/// How many bytes may wait for a server that does not read.
pub(in crate::client) const MAX_UNSENT_BYTES: usize = 64 << 20;

/// A message, and what HTTP says about it in headers.
#[derive(Default)]
pub(in crate::client) struct OutgoingMessage<'a> {
    pub body: Vec<u8>,
    /// Only a request has an ID.
    pub id: Option<u64>,
    pub revision: Option<Revision>,
    pub method: &'a str,
    /// The name of the tool or prompt, or the URI of the resource, that the request is about.
    pub subject: Option<&'a str>,
    /// The arguments that the tool wants in headers too.
    pub mirrored_headers: &'a [(HeaderName, String)],
}

/// Carries messages to a server, and the server's messages to the connection's inbox.
#[async_trait]
pub(in crate::client) trait ClientTransport: Send + Sync {
    /// What a client's status calls the transport.
    fn name(&self) -> &'static str;

    /// Whether each request has a stream of its own.
    fn has_request_streams(&self) -> bool {
        false
    }

    /// Sends a message. Where a request has its own stream, this also reads that, up to the answer.
    async fn send(&self, message: OutgoingMessage<'_>) -> Result<(), RequestError>;

    /// Waits until the server has taken what was sent first. A server that is being installed takes its time.
    async fn wait_until_server_reads(&self) {}

    /// Opens the way for what the server says unasked, where there is none yet.
    async fn start_listening(&self, _revision: Revision) {}

    /// Tidies up, once the inbox has closed.
    async fn close(&self) {}
}
