//! An rmcp server in this very process, as an upstream.

use std::io;
use std::sync::Arc;

use rmcp::{ServerHandler, ServiceExt};
use tokio_util::io::InspectReader;
use toolcrib_core::{CancellationToken, async_trait};

use super::endpoint::{Dial, Endpoint, Streams};

/// How many bytes may be on their way in each direction. A larger message passes in pieces.
const BUFFER_BYTES: usize = 64 << 10;

/// The endpoint of an rmcp server that runs in this process. `new_handler` is called for each connection.
pub fn in_process<H: ServerHandler>(new_handler: impl Fn() -> H + Send + Sync + 'static) -> Endpoint {
    Endpoint::Custom(Arc::new(InProcess { new_handler }))
}

struct InProcess<F> {
    new_handler: F,
}

#[async_trait]
impl<H: ServerHandler, F: Fn() -> H + Send + Sync> Dial for InProcess<F> {
    async fn dial(&self) -> io::Result<Streams> {
        let (client_end, server_end) = tokio::io::duplex(BUFFER_BYTES);
        let handler = (self.new_handler)();
        let disconnected = CancellationToken::new();
        let cancel_on_drop = disconnected.clone().drop_guard();
        tokio::spawn(async move {
            match handler.serve_with_ct(server_end, disconnected).await {
                Ok(running) => drop(running.waiting().await),
                Err(error) => tracing::debug!("an rmcp server in this process did not start: {error}"),
            }
        });
        let (from_server, to_server) = tokio::io::split(client_end);
        // The reader owns the guard, so dropping the streams cancels the handler's running requests at once.
        let from_server = InspectReader::new(from_server, move |_| {
            let _held = &cancel_on_drop;
        });
        Ok((Box::new(from_server), Box::new(to_server)))
    }
}
