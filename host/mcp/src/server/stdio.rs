//! MCP on stdin and stdout.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use toolcrib_core::{CancellationToken, Service, Transport, TransportInfo, async_trait};

use super::answer::immediate_answer;
use super::dispatch::{self, UnreadableMessage};
use super::notifications::{self, StrayLogs};
use super::session::{Access, Session};
use super::shared::{MAX_UNREAD_ANSWERS, Server, SessionMode};
use crate::wire::{Line, Lines, MAX_MESSAGE, Outbox, RpcError, repair};

/// How long calls may go on after stdin has closed, so that piped requests get their answers.
const GRACE_PERIOD: Duration = Duration::from_secs(3);
/// How long the last answers may take to be written.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Serves the one client that started this process, until it closes stdin.
#[derive(Debug, Default)]
pub struct Stdio {
    toolset: Option<String>,
    closed: CancellationToken,
}

impl Stdio {
    /// Makes a transport whose client is confined to `toolset`, if there is one.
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
        let server = Server::new(service, self.toolset.clone(), SessionMode::Stateful);
        let input = open_stdin();
        let output = open_stdout();
        let (outbox, drain) = Outbox::new(MAX_UNREAD_ANSWERS);
        let session = server.new_session_on_stream(Access::default(), &outbox);
        let _stop_if_dropped = server.closed.clone().drop_guard();
        notifications::open_stream(&server, &session, outbox.clone(), StrayLogs::Forward);

        // The writer and the reader have tasks of their own, because the future that a runtime blocks on is polled only
        // between I/O polls.
        let mut writer = tokio::spawn(drain.write_lines(output));
        let reading = read_messages(input, server.clone(), session.clone(), outbox);
        let reader = tokio::spawn(server.closed.clone().run_until_cancelled_owned(reading));
        let mut write_result = tokio::select! {
            result = &mut writer => Some(result),
            _ = reader => None,
            () = cancel.cancelled() => None,
            () = self.closed.cancelled() => None,
        };

        server.closed.cancel();
        session.end();
        if write_result.is_none() {
            write_result = timeout(FLUSH_TIMEOUT, writer).await.ok();
        }
        match write_result {
            // A broken pipe only means that the client has left.
            Some(Ok(Err(error))) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }

    async fn close(&self) {
        self.closed.cancel();
    }
}

/// Reads messages until `input` ends. A line that cannot be used is answered with an error, and the next one is read.
async fn read_messages(input: impl AsyncRead + Unpin, server: Arc<Server>, session: Arc<Session>, outbox: Outbox) {
    let mut lines = Lines::new(input, MAX_MESSAGE);
    while let Some(line) = lines.next().await {
        accept_line(&server, &session, line, &outbox);
        outbox.wait_for_room().await;
    }
    // Nobody is left to hear a notification or to answer a question.
    server.closing.cancel();
    session.state.lock().questions.clear();
    let _ = timeout(GRACE_PERIOD, server.session_finished(&session)).await;
}

fn accept_line(server: &Arc<Server>, session: &Arc<Session>, line: Line, outbox: &Outbox) {
    let parsed = match line {
        Line::Whole(bytes) => dispatch::parse(&bytes),
        Line::TooLong { head, tail } => Err(UnreadableMessage {
            id: repair::id_at_either_end(&head, tail.trim_ascii()),
            error: RpcError::too_large(MAX_MESSAGE),
        }),
    };
    let answer = match parsed {
        Ok(json) => dispatch::accept(server, session, json, Some(outbox)),
        Err(UnreadableMessage { id, error }) => {
            tracing::warn!("a line on stdin was refused: {}", error.message);
            Some(immediate_answer(&id, Err(error)))
        }
    };
    if let Some(answer) = answer {
        session.spawn_answer(answer, outbox.clone());
    }
}

fn open_stdin() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(unix)]
    {
        if let Ok(socket) = pollable::socket(io::stdin()) {
            return Box::new(socket);
        }
        if let Ok(pipe) = pollable::stdin_pipe() {
            return Box::new(pipe);
        }
    }
    Box::new(tokio::io::stdin())
}

fn open_stdout() -> Box<dyn AsyncWrite + Send + Unpin> {
    #[cfg(unix)]
    {
        if let Ok(socket) = pollable::socket(io::stdout()) {
            return Box::new(socket);
        }
        if let Ok(pipe) = pollable::stdout_pipe() {
            return Box::new(pipe);
        }
    }
    Box::new(tokio::io::stdout())
}

/// Tokio's own stdin and stdout pass every read and write to another thread, which triples a round trip. Pipes, and the
/// sockets that Node gives its children, can be polled instead. Each function here fails for a stream of another kind.
#[cfg(unix)]
mod pollable {
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    use tokio::net::unix::pipe;

    pub fn socket(stream: impl AsFd) -> io::Result<tokio::net::UnixStream> {
        let socket = UnixStream::from(stream.as_fd().try_clone_to_owned()?);
        // Only a Unix socket has such an address.
        socket.local_addr()?;
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket)
    }

    pub fn stdin_pipe() -> io::Result<pipe::Receiver> {
        let descriptor = io::stdin().as_fd().try_clone_to_owned()?;
        pipe::Receiver::from_owned_fd(descriptor)
    }

    pub fn stdout_pipe() -> io::Result<pipe::Sender> {
        let descriptor = io::stdout().as_fd().try_clone_to_owned()?;
        pipe::Sender::from_owned_fd(descriptor)
    }
}
