//! A queue of messages that wait to be written, bounded by their bytes.

use std::io;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use toolcrib_core::{Backlog, Unsent};

/// The end of the queue that messages are put into. Clones share the queue.
#[derive(Debug, Clone)]
pub(crate) struct Outbox {
    queue: mpsc::UnboundedSender<QueuedMessage>,
    backlog: Backlog,
}

/// The end of the queue that messages are taken from, to be written.
pub(crate) struct OutboxReceiver {
    queue: mpsc::UnboundedReceiver<QueuedMessage>,
}

#[derive(Debug)]
struct QueuedMessage {
    bytes: Vec<u8>,
    /// Counts the message in the backlog until it is dropped.
    _unsent: Unsent,
}

impl Outbox {
    /// Makes a queue that is full while `limit` bytes or more wait in it.
    pub fn new(limit: usize) -> (Self, OutboxReceiver) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let outbox = Self { queue: sender, backlog: Backlog::new(limit) };
        (outbox, OutboxReceiver { queue: receiver })
    }

    /// The count of the bytes that wait.
    pub fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    /// Waits for room, and then adds a message. Returns false if the [`OutboxReceiver`] is gone.
    pub async fn send(&self, message: Vec<u8>) -> bool {
        self.wait_for_room().await;
        self.push(message)
    }

    /// Adds a message that can be done without, or drops it if there is no room. Returns whether it was added.
    pub fn offer(&self, message: Vec<u8>) -> bool {
        if self.backlog.is_full() {
            return false;
        }
        self.push(message)
    }

    /// Adds a message whether or not there is room. That suits an answer, which takes its memory either way.
    /// Returns false if the [`OutboxReceiver`] is gone.
    pub fn push(&self, message: Vec<u8>) -> bool {
        let unsent = self.backlog.add(message.len());
        self.queue.send(QueuedMessage { bytes: message, _unsent: unsent }).is_ok()
    }

    /// Waits until the queue is not full. Dropping the [`OutboxReceiver`] empties the queue.
    pub async fn wait_for_room(&self) {
        self.backlog.wait_for_room().await;
    }

    /// Whether the [`OutboxReceiver`] is gone.
    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }
}

impl OutboxReceiver {
    /// Waits for the next message. Returns `None` once every [`Outbox`] is gone and the queue is empty.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        let message = self.queue.recv().await?;
        Some(message.bytes)
    }

    /// Takes the next message, if one is waiting.
    pub fn try_next(&mut self) -> Option<Vec<u8>> {
        let message = self.queue.try_recv().ok()?;
        Some(message.bytes)
    }

    /// Writes each message as a line. A message counts in the backlog until it has been written.
    pub async fn write_lines(mut self, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
        while let Some(mut message) = self.queue.recv().await {
            message.bytes.push(b'\n');
            output.write_all(&message.bytes).await?;
            output.flush().await?;
        }
        Ok(())
    }
}
