//! MCP on stdin and stdout.

mod lines;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{sleep, timeout};
use toolcrib_core::{CancellationToken, Service, Transport, TransportInfo, async_trait};

use self::lines::Lines;
use crate::handler::Handler;

/// How long calls may go on after stdin has closed, so that piped requests get their answers.
const GRACE: Duration = Duration::from_secs(3);
/// How long the last answers may take to be written.
const FLUSH: Duration = Duration::from_secs(1);

/// Serves the one client that started this process, until it closes stdin.
#[derive(Debug, Default)]
pub struct Stdio {
    closed: CancellationToken,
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
        let (stop, input_ended) = (cancel.child_token(), CancellationToken::new());
        let _stop_if_dropped = stop.clone().drop_guard();
        let (input, output) = streams();
        let (lines, writer) = Lines::new(input, output, input_ended.clone());
        // A task of its own: the future that a runtime blocks on is polled only between I/O polls.
        let writer = tokio::spawn({
            let stop_when_unheard = stop.clone().drop_guard();
            async move {
                let _guard = stop_when_unheard;
                writer.await
            }
        });

        let session = async {
            match Handler::new(service).serve_with_ct(lines, stop.clone()).await {
                Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
                Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
                Err(error) => Err(io::Error::other(error)),
            }
        };
        let watchdog = async {
            self.closed
                .run_until_cancelled(async {
                    input_ended.cancelled().await;
                    sleep(GRACE).await;
                })
                .await;
            stop.cancel();
            std::future::pending().await
        };
        let served = tokio::select! {
            served = session => served,
            never = watchdog => never,
        };
        match timeout(FLUSH, writer).await {
            Ok(Ok(Err(error))) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => served,
        }
    }

    async fn close(&self) {
        self.closed.cancel();
    }
}

/// Tokio's own stdin and stdout pass every read and write to another thread, which triples a round
/// trip. Pipes, and the sockets that Node gives its children, can be polled instead.
fn streams() -> (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>) {
    #[cfg(unix)]
    if let (Some(input), Some(output)) = (socket(io::stdin()), socket(io::stdout()))
        && let (Ok(input), Ok(output)) = (poll(input), poll(output))
    {
        return (Box::new(input), Box::new(output));
    }
    let (input, output) = rmcp::transport::io::stdio_pipes();
    (Box::new(input), Box::new(output))
}

#[cfg(unix)]
fn socket(stream: impl std::os::fd::AsFd) -> Option<std::os::unix::net::UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(stream.as_fd().try_clone_to_owned().ok()?);
    socket.local_addr().is_ok().then_some(socket)
}

#[cfg(unix)]
fn poll(socket: std::os::unix::net::UnixStream) -> io::Result<tokio::net::UnixStream> {
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket)
}
