//! Connections: accepting them, bounding them, and letting them finish.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Sleep, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::peer::Origin;
use super::response::Refused;
use super::routes::Site;

/// How long calls may go on once the server has been told to stop.
const GRACE: Duration = Duration::from_secs(5);
/// How long a client may take none of what is written to it.
const WRITE_LIMIT: Duration = Duration::from_secs(30);
/// The most bytes in a request's head.
const MAX_HEAD: usize = 64 << 10;
/// How many connections past the limit are told so at once. More are only closed.
const MAX_TURNED_AWAY: usize = 64;
/// The pause after accepting has failed, which it does while there are no descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub(super) async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, site: Arc<Site>, stop: impl Future) {
    let _stop_if_dropped = site.server.closed.clone().drop_guard();
    let connections = TaskTracker::new();
    let limit = site.options.max_connections.min(spare_descriptors());
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) if connections.len() < limit.saturating_add(MAX_TURNED_AWAY) => {
                    let connection = open(stream, tls.clone(), site.clone(), connections.len() >= limit);
                    connections.spawn(site.server.closed.clone().run_until_cancelled_owned(connection));
                }
                Ok(_) => {}
                Err(cause) => {
                    tracing::debug!("a connection was not accepted: {cause}");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    };
    tokio::select! {
        _ = stop => {}
        () = accept => {}
        () = site.sessions.sweep() => {}
    }
    drop(listener);
    site.server.closing.cancel();
    connections.close();
    let _ = timeout(GRACE, connections.wait()).await;
    site.server.closed.cancel();
    connections.wait().await;
}

/// Connections may not use up the descriptors that plugins and upstreams need.
fn spare_descriptors() -> usize {
    #[cfg(unix)]
    if let Some(all) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return usize::try_from(all - all / 4).unwrap_or(usize::MAX);
    }
    usize::MAX
}

async fn open(stream: TcpStream, tls: Option<TlsAcceptor>, site: Arc<Site>, is_one_too_many: bool) {
    // Or an event that follows a head would wait 40 ms for its acknowledgement.
    let _ = stream.set_nodelay(true);
    let is_for_own_user = site.entrance.authenticator.is_none() && !site.options.allows_anonymous;
    let origin = if is_for_own_user { Origin::checked(&stream) } else { Origin::unchecked(&stream) };
    let stream = Impatient { stream, stalled: None };
    let Some(tls) = tls else { return converse(stream, &origin, &site, is_one_too_many).await };
    // Boxed, so that connections without TLS do not carry its state.
    Box::pin(async {
        match site
            .server
            .closing
            .run_until_cancelled(timeout(site.options.read_header_timeout, tls.accept(stream)))
            .await
        {
            Some(Ok(Ok(stream))) => converse(stream, &origin, &site, is_one_too_many).await,
            Some(Ok(Err(cause))) => tracing::debug!("a TLS handshake failed: {cause}"),
            _ => {}
        }
    })
    .await;
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, origin: &Origin, site: &Site, is_one_too_many: bool) {
    let respond = async |mut request: http::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(origin.clone());
        if is_one_too_many { Refused::overloaded("connections").into() } else { site.respond(request).await }
    };
    let patience = if is_one_too_many { Duration::from_secs(1) } else { site.options.read_header_timeout };
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_header_size(MAX_HEAD)
        .keep_alive(!is_one_too_many);
    let service = service_fn(|request| respond(request).map(Ok::<_, Infallible>).boxed());
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if site.server.closing.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// A stream whose writes fail once its reader has taken nothing for [`WRITE_LIMIT`].
struct Impatient {
    stream: TcpStream,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Impatient {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write_vectored(cx, slices) {
            self.stalled = None;
            return Poll::Ready(written);
        }
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(WRITE_LIMIT))).poll_unpin(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
