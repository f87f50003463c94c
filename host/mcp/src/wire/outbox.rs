//! Messages that wait to be written, bounded by their bytes.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, watch};

/// The sending end. Clones share it.
#[derive(Debug, Clone)]
pub(crate) struct Outbox {
    queue: mpsc::UnboundedSender<Vec<u8>>,
    unsent: Arc<watch::Sender<usize>>,
    limit: usize,
}

/// The writing end.
pub(crate) struct Drain {
    queue: mpsc::UnboundedReceiver<Vec<u8>>,
    unsent: Arc<watch::Sender<usize>>,
}

impl Outbox {
    /// It is full while `limit` bytes or more wait.
    pub fn new(limit: usize) -> (Self, Drain) {
        let ((sender, receiver), unsent) = (mpsc::unbounded_channel(), Arc::new(watch::Sender::new(0)));
        (Self { queue: sender, unsent: unsent.clone(), limit }, Drain { queue: receiver, unsent })
    }

    /// Waits for room. False if nobody writes any more.
    pub async fn send(&self, message: Vec<u8>) -> bool {
        self.room().await;
        self.push(message)
    }

    /// For a message that can be done without: it is dropped if there is no room.
    pub fn offer(&self, message: Vec<u8>) -> bool {
        let has_room = *self.unsent.borrow() < self.limit;
        has_room && self.push(message)
    }

    pub async fn room(&self) {
        if *self.unsent.borrow() >= self.limit {
            let mut unsent = self.unsent.subscribe();
            tokio::select! {
                _ = unsent.wait_for(|&unsent| unsent < self.limit) => {}
                () = self.queue.closed() => {}
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    fn push(&self, message: Vec<u8>) -> bool {
        self.unsent.send_modify(|unsent| *unsent += message.len());
        self.queue.send(message).is_ok()
    }
}

impl Drain {
    /// `None` once every [`Outbox`] is gone and all is taken.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        self.queue.recv().await.inspect(|message| self.count(message))
    }

    /// The next message, if one is waiting.
    pub fn waiting(&mut self) -> Option<Vec<u8>> {
        self.queue.try_recv().ok().inspect(|message| self.count(message))
    }

    /// Writes each message as a line.
    pub async fn write_lines(mut self, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
        while let Some(mut line) = self.next().await {
            line.push(b'\n');
            output.write_all(&line).await?;
            output.flush().await?;
        }
        Ok(())
    }

    fn count(&self, message: &[u8]) {
        self.unsent.send_modify(|unsent| *unsent -= message.len());
    }
}
