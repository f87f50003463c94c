//! One message a line, over a pair of byte streams.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};
use toolcrib_core::{CancellationToken, async_trait};

use super::{Link, MAX_UNSENT, Outgoing};
use crate::client::Streams;
use crate::client::fault::Fault;
use crate::client::inbox::Inbox;
use crate::wire::{Line, Lines, MAX_MESSAGE, Outbox};

pub(super) struct Pipe {
    name: &'static str,
    outbox: Outbox,
    /// Cancelled when whatever is at the other end has gone.
    pub ended: CancellationToken,
    /// Cancelled once it is known to have begun reading.
    pub is_reading: CancellationToken,
}

impl Pipe {
    /// `input` is dropped when the inbox closes. Reading is left to the caller.
    pub fn new(name: &'static str, input: impl AsyncWrite + Send + Unpin + 'static, inbox: &Inbox) -> Self {
        // A task writes, since a caller that is dropped halfway would leave half a line.
        let (outbox, drain) = Outbox::new(MAX_UNSENT);
        tokio::spawn(inbox.closed.clone().run_until_cancelled_owned(drain.write_lines(input)));
        Self { name, outbox, ended: CancellationToken::new(), is_reading: CancellationToken::new() }
    }

    pub fn over((output, input): Streams, inbox: &Arc<Inbox>) -> Self {
        let (pipe, inbox) = (Self::new("custom", input, inbox), inbox.clone());
        pipe.is_reading.cancel();
        let ended = pipe.ended.clone().drop_guard();
        tokio::spawn(async move {
            inbox.closed.run_until_cancelled(read(output, &inbox)).await;
            inbox.fail("closed the connection".into());
            drop(ended);
        });
        pipe
    }
}

/// Takes each line to the inbox, until there are no more.
pub(super) async fn read(output: impl AsyncRead + Unpin, inbox: &Inbox) {
    // The lines so far of a message that is indented, from a lone `{` to a lone `}`.
    let (mut lines, mut indented) = (Lines::new(output, MAX_MESSAGE), Vec::new());
    while let Some(line) = lines.next().await {
        inbox.wait_for_clients().await;
        match line {
            Line::Whole(line) if line.trim_ascii_end() == b"{" => indented = line,
            Line::Whole(line) if !indented.is_empty() && indented.len() < MAX_MESSAGE && !line.starts_with(b"{") => {
                indented.extend_from_slice(&line);
                if line.trim_ascii_end() == b"}" {
                    inbox.receive(&std::mem::take(&mut indented), None);
                }
            }
            Line::Whole(line) => inbox.receive(&line, None),
            Line::TooLong { head, tail } => inbox.receive_too_long(&head, &tail),
        }
    }
}

#[async_trait]
impl Link for Pipe {
    fn name(&self) -> &'static str {
        self.name
    }

    async fn send(&self, message: Outgoing<'_>) -> Result<(), Fault> {
        self.outbox
            .send(message.body)
            .await
            .then_some(())
            .ok_or_else(|| Fault::Unsent("no longer reads its input".into()))
    }

    async fn until_reading(&self) {
        self.is_reading.cancelled().await;
    }

    async fn close(&self) {
        self.ended.cancelled().await;
    }
}
