//! MCP on stdin and stdout.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncRead;
use tokio::time::timeout;
use toolcrib_core::{CancellationToken, Service, Transport, TransportInfo, async_trait};

use super::session::{self, Session, at_once};
use super::{MAX_UNREAD_ANSWERS, Server, Visitor};
use crate::Streams;
use crate::wire::{Line, Lines, MAX_MESSAGE, Outbox, RpcError, salvage};

/// How long calls may go on after stdin has closed, so that piped requests get their answers.
const GRACE: Duration = Duration::from_secs(3);
/// How long the last answers may take to be written.
const FLUSH: Duration = Duration::from_secs(1);

/// Serves the one client that started this process, until it closes stdin.
#[derive(Debug, Default)]
pub struct Stdio {
    toolset: Option<String>,
    closed: CancellationToken,
}

impl Stdio {
    /// Its client is confined to `toolset`, if there is one.
    pub fn new(toolset: Option<String>) -> Self {
        Self { toolset, ..Self::default() }
    }
}

#[async_trait]
impl Transport for Stdio {
    fn name(&self) -> &'static str {
        "stdio"
    }

    fn info(&self) -> TransportInfo {
        TransportInfo::default()
    }

    async fn serve(&self, service: Arc<dyn Service>, cancel: CancellationToken) -> io::Result<()> {
        let (server, (input, output)) = (Server::new(service, self.toolset.clone(), true), streams());
        let (outbox, drain) = Outbox::new(MAX_UNREAD_ANSWERS);
        let session = Session::on_one_stream(&server, Visitor::default(), &outbox);
        let _stop_if_dropped = server.closed.clone().drop_guard();
        session.stand_by(outbox.clone(), true);

        // Tasks of their own: the future that a runtime blocks on is polled only between I/O polls.
        let mut writer = tokio::spawn(drain.write_lines(output));
        let reader =
            tokio::spawn(server.closed.clone().run_until_cancelled_owned(read(input, session.clone(), outbox)));
        let written = tokio::select! {
            written = &mut writer => Some(written),
            _ = reader => None,
            () = cancel.cancelled() => None,
            () = self.closed.cancelled() => None,
        };
        server.closed.cancel();
        session.end();
        match if written.is_some() { written } else { timeout(FLUSH, writer).await.ok() } {
            Some(Ok(Err(error))) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }

    async fn close(&self) {
        self.closed.cancel();
    }
}

/// A line that cannot be used is answered, and the next one is read.
async fn read(input: impl AsyncRead + Unpin, session: Arc<Session>, outbox: Outbox) {
    let mut lines = Lines::new(input, MAX_MESSAGE);
    let refuse = |id: Value, error: RpcError| {
        tracing::warn!("a line on stdin was refused: {}", error.message);
        Some(at_once(&id, Err(error)))
    };
    while let Some(line) = lines.next().await {
        let answering = match line {
            Line::Whole(line) => match session::parse(&line) {
                Ok(json) => session.accept(json, Some(&outbox)),
                Err((id, error)) => refuse(id, error),
            },
            Line::TooLong { head, tail } => {
                refuse(salvage::id_at_either_end(&head, tail.trim_ascii()), RpcError::too_large(MAX_MESSAGE))
            }
        };
        if let Some(answering) = answering {
            let outbox = outbox.clone();
            session.tasks.spawn(async move { answering.await.map(|answer| outbox.push(answer.bytes)) });
        }
        outbox.room().await;
    }
    // Nobody is left to hear news or to answer a question.
    session.server.closing.cancel();
    session.state.lock().questions.clear();
    let _ = timeout(GRACE, session.finished()).await;
}

/// Tokio's own stdin and stdout pass every read and write to another thread, which triples a round
/// trip. Pipes, and the sockets that Node gives its children, can be polled instead.
fn streams() -> Streams {
    #[cfg(unix)]
    {
        use tokio::net::unix::pipe::{Receiver, Sender};
        let input = polled::socket(io::stdin())
            .map(|it| Box::new(it) as _)
            .or_else(|| polled::pipe(io::stdin(), Receiver::from_owned_fd).map(|it| Box::new(it) as _));
        let output = polled::socket(io::stdout())
            .map(|it| Box::new(it) as _)
            .or_else(|| polled::pipe(io::stdout(), Sender::from_owned_fd).map(|it| Box::new(it) as _));
        (
            input.unwrap_or_else(|| Box::new(tokio::io::stdin()) as _),
            output.unwrap_or_else(|| Box::new(tokio::io::stdout()) as _),
        )
    }
    #[cfg(not(unix))]
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}

#[cfg(unix)]
mod polled {
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::net::UnixStream;

    pub fn socket(stream: impl AsFd) -> Option<tokio::net::UnixStream> {
        let socket = UnixStream::from(stream.as_fd().try_clone_to_owned().ok()?);
        socket
            .local_addr()
            .and_then(|_| socket.set_nonblocking(true))
            .and_then(|()| tokio::net::UnixStream::from_std(socket))
            .ok()
    }

    pub fn pipe<T>(stream: impl AsFd, adopt: fn(OwnedFd) -> io::Result<T>) -> Option<T> {
        stream.as_fd().try_clone_to_owned().and_then(adopt).ok()
    }
}
