//! Messages that wait to be written, bounded by their bytes.

use std::io;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use toolcrib_core::{Backlog, Unsent};

/// The sending end. Clones share it.
#[derive(Debug, Clone)]
pub(crate) struct Outbox {
    queue: mpsc::UnboundedSender<(Vec<u8>, Unsent)>,
    backlog: Backlog,
}

/// The writing end.
pub(crate) struct Drain {
    queue: mpsc::UnboundedReceiver<(Vec<u8>, Unsent)>,
}

impl Outbox {
    /// It is full while `limit` bytes or more wait.
    pub fn new(limit: usize) -> (Self, Drain) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self { queue: sender, backlog: Backlog::new(limit) }, Drain { queue: receiver })
    }

    /// The count of what waits.
    pub fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    /// Waits for room. False if nobody writes any more.
    pub async fn send(&self, message: Vec<u8>) -> bool {
        self.room().await;
        self.push(message)
    }

    /// For a message that can be done without: it is dropped if there is no room.
    pub fn offer(&self, message: Vec<u8>) -> bool {
        !self.backlog.is_full() && self.push(message)
    }

    /// Adds a message whether or not there is room. That suits an answer, which takes its memory either way.
    pub fn push(&self, message: Vec<u8>) -> bool {
        let unsent = self.backlog.add(message.len());
        self.queue.send((message, unsent)).is_ok()
    }

    /// Waits until it is not full. Dropping the [`Drain`] empties it.
    pub async fn room(&self) {
        self.backlog.room().await;
    }

    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }
}

impl Drain {
    /// `None` once every [`Outbox`] is gone and all is taken.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        self.queue.recv().await.map(|(message, _)| message)
    }

    /// The next message, if one is waiting.
    pub fn waiting(&mut self) -> Option<Vec<u8>> {
        self.queue.try_recv().ok().map(|(message, _)| message)
    }

    /// Writes each message as a line.
    pub async fn write_lines(mut self, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
        while let Some((mut line, _counted_until_written)) = self.queue.recv().await {
            line.push(b'\n');
            output.write_all(&line).await?;
            output.flush().await?;
        }
        Ok(())
    }
}
