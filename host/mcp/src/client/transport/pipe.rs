//! One message a line, over a pair of byte streams.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};
use toolcrib_core::{CancellationToken, async_trait};

use super::interface::{ClientTransport, MAX_UNSENT_BYTES, OutgoingMessage};
use crate::client::endpoint::Streams;
use crate::client::inbox::Inbox;
use crate::client::request_error::RequestError;
use crate::wire::{Line, Lines, MAX_MESSAGE, Outbox};

pub(in crate::client) struct Pipe {
    name: &'static str,
    outbox: Outbox,
    /// Cancelled when the server has gone.
    pub server_gone: CancellationToken,
    /// Cancelled once the server is known to have begun reading.
    pub server_reads: CancellationToken,
}

impl Pipe {
    /// Writes to `server_input` until the inbox closes, and then drops it. Reading is left to the caller.
    pub fn new(name: &'static str, server_input: impl AsyncWrite + Send + Unpin + 'static, inbox: &Inbox) -> Self {
        // A task writes, since a caller that is dropped halfway would leave half a line.
        let (outbox, drain) = Outbox::new(MAX_UNSENT_BYTES);
        tokio::spawn(inbox.closed.clone().run_until_cancelled_owned(drain.write_lines(server_input)));
        Self { name, outbox, server_gone: CancellationToken::new(), server_reads: CancellationToken::new() }
    }

    /// Writes to and reads from the streams of an embedder's own transport.
    pub fn over_streams(streams: Streams, inbox: &Arc<Inbox>) -> Self {
        let (server_output, server_input) = streams;
        let pipe = Self::new("custom", server_input, inbox);
        pipe.server_reads.cancel();
        let server_gone = pipe.server_gone.clone().drop_guard();
        let inbox = inbox.clone();
        tokio::spawn(async move {
            inbox.closed.run_until_cancelled(read_messages(server_output, &inbox)).await;
            inbox.fail("closed the connection".into());
            drop(server_gone);
        });
        pipe
    }
}

/// Takes each line to the inbox, until there are no more.
pub(super) async fn read_messages(server_output: impl AsyncRead + Unpin, inbox: &Inbox) {
    let mut lines = Lines::new(server_output, MAX_MESSAGE);
    // Some servers pretty-print their messages. This gathers the lines of one, from a lone `{` to a lone `}`.
    let mut pretty_printed = Vec::new();
    while let Some(line) = lines.next().await {
        inbox.requests.wait_for_slow_clients().await;
        let line = match line {
            Line::Whole(line) => line,
            Line::TooLong { head, tail } => {
                inbox.receive_too_long(&head, &tail);
                continue;
            }
        };
        let is_gathering = !pretty_printed.is_empty() && pretty_printed.len() < MAX_MESSAGE;
        if line.trim_ascii_end() == b"{" {
            pretty_printed = line;
        } else if is_gathering && !line.starts_with(b"{") {
            pretty_printed.extend_from_slice(&line);
            if line.trim_ascii_end() == b"}" {
                inbox.receive(&std::mem::take(&mut pretty_printed), None);
            }
        } else {
            inbox.receive(&line, None);
        }
    }
}

#[async_trait]
impl ClientTransport for Pipe {
    fn name(&self) -> &'static str {
        self.name
    }

    async fn send(&self, message: OutgoingMessage<'_>) -> Result<(), RequestError> {
        let is_queued = self.outbox.send(message.body).await;
        if !is_queued {
            return Err(RequestError::NotSent("no longer reads its input".into()));
        }
        Ok(())
    }

    async fn wait_until_server_reads(&self) {
        self.server_reads.cancelled().await;
    }

    async fn close(&self) {
        self.server_gone.cancelled().await;
    }
}
