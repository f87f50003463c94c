//! Newline-delimited messages over a pair of byte streams.

use std::io;
use std::mem;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, watch};
use toolcrib_core::CancellationToken;

use crate::message::{self, MAX_MESSAGE, Unreadable};

/// The size of a pipe's buffer, so that one read can empty it.
const READ_BUFFER: usize = 64 << 10;
/// How much of each end of an oversized message is kept, to find its ID in.
const KEPT_END: usize = 512;
/// While this many bytes wait for the client to read them, no more of its requests are read.
const MAX_UNSENT: usize = 64 << 20;

/// rmcp's view of the streams. A line that cannot be used is answered, and the next one is read.
pub(super) struct Lines {
    input: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    /// The line so far. It lives here because rmcp may drop `receive` halfway.
    line: Vec<u8>,
    /// The start of the line, once it has grown too long. `line` then holds only its end.
    oversized_head: Option<Vec<u8>>,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    unsent: Arc<watch::Sender<usize>>,
    ended: CancellationToken,
}

impl Lines {
    /// The future writes what is sent, and ends when the `Lines` is gone and all is written.
    /// `ended` is cancelled when the input ends.
    pub fn new(
        input: Box<dyn AsyncRead + Send + Unpin>,
        mut output: Box<dyn AsyncWrite + Send + Unpin>,
        ended: CancellationToken,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let (outbox, mut waiting) = mpsc::unbounded_channel::<Vec<u8>>();
        let unsent = Arc::new(watch::Sender::new(0));
        let input = BufReader::with_capacity(READ_BUFFER, input);
        let lines = Self { input, line: Vec::new(), oversized_head: None, outbox, unsent: unsent.clone(), ended };
        let writer = async move {
            while let Some(line) = waiting.recv().await {
                output.write_all(&line).await?;
                output.flush().await?;
                unsent.send_modify(|unsent| *unsent -= line.len());
            }
            Ok(())
        };
        (lines, writer)
    }

    fn enqueue(&self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        let mut line = Vec::with_capacity(512);
        serde_json::to_writer(&mut line, message)?;
        line.push(b'\n');
        self.unsent.send_modify(|unsent| *unsent += line.len());
        self.outbox.send(line).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// The next line that is not blank, or `None` at the end of the input.
    async fn read(&mut self) -> Option<Result<ClientJsonRpcMessage, Unreadable>> {
        loop {
            let buffer = self.input.fill_buf().await.unwrap_or_default();
            let (at_end, newline) = (buffer.is_empty(), memchr::memchr(b'\n', buffer));
            let taken = newline.map_or(buffer.len(), |at| at + 1);
            self.line.extend_from_slice(&buffer[..taken]);
            self.input.consume(taken);

            if self.oversized_head.is_some() || self.line.len() > MAX_MESSAGE + 1 {
                self.oversized_head.get_or_insert_with(|| self.line[..KEPT_END].to_vec());
                self.line = self.line.split_off(self.line.len().saturating_sub(KEPT_END));
            }
            if newline.is_some() || at_end {
                let line = mem::take(&mut self.line);
                match (self.oversized_head.take(), line.trim_ascii()) {
                    (Some(head), tail) => return Some(Err(message::too_large(&head, tail))),
                    (None, []) if at_end => return None,
                    (None, []) => {}
                    (None, line) => return Some(message::parse(line)),
                }
            }
        }
    }
}

impl rmcp::transport::Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (queued, unsent) = (self.enqueue(&message), self.unsent.clone());
        async move {
            room(&unsent).await;
            queued
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            room(&self.unsent).await;
            match self.read().await {
                // This server asks nothing, and rmcp would hang up on an answer before the handshake.
                Some(Ok(ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_))) => {}
                Some(Ok(message)) => return Some(message),
                Some(Err(refusal)) => {
                    tracing::warn!("a line on stdin was refused: {}", refusal.error.message);
                    self.enqueue(&refusal.into()).ok()?;
                }
                None => {
                    self.ended.cancel();
                    return None;
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn room(unsent: &watch::Sender<usize>) {
    if *unsent.borrow() >= MAX_UNSENT {
        // The sender is borrowed, so it cannot go away.
        let _ = unsent.subscribe().wait_for(|&unsent| unsent < MAX_UNSENT).await;
    }
}
