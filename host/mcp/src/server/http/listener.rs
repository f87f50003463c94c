//! Accepts connections, bounds their number, and lets them finish when the server stops.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::peer::PeerInfo;
use super::response::{HttpError, Response};
use super::routes;
use super::state::HttpState;
use super::write_timeout::WriteTimeout;

/// How long calls may go on once the server has been told to stop.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// The most bytes in a request's head.
const MAX_HEAD_SIZE: usize = 64 << 10;
/// How many connections past the limit are told so at once. Any more are only closed.
const MAX_OVER_LIMIT: usize = 64;
/// How long a connection past the limit has to send its request's head.
const OVER_LIMIT_HEAD_TIMEOUT: Duration = Duration::from_secs(1);
/// The pause after accepting has failed, which it does while there are no file descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Whether a connection is within `max_connections`.
#[derive(Clone, Copy, PartialEq)]
enum Admission {
    Admitted,
    /// The connection's first request is told that the server is overloaded, and the connection is closed.
    OverLimit,
}

/// Serves connections until `stop` completes, and then waits for them to end.
pub(super) async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, state: Arc<HttpState>, stop: impl Future) {
    let _stop_if_dropped = state.server.closed.clone().drop_guard();
    let connections = TaskTracker::new();
    tokio::select! {
        _ = stop => {}
        () = accept_forever(&listener, tls, &state, &connections) => {}
        () = state.sessions.sweep_forever() => {}
    }

    drop(listener);
    state.server.closing.cancel();
    connections.close();
    let _ = timeout(GRACE_PERIOD, connections.wait()).await;
    state.server.closed.cancel();
    connections.wait().await;
}

async fn accept_forever(
    listener: &TcpListener,
    tls: Option<TlsAcceptor>,
    state: &Arc<HttpState>,
    connections: &TaskTracker,
) {
    let limit = state.options.max_connections.min(descriptors_for_connections());
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(cause) => {
                tracing::debug!("a connection was not accepted: {cause}");
                sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        let open_connections = connections.len();
        if open_connections >= limit.saturating_add(MAX_OVER_LIMIT) {
            continue;
        }
        let admission = if open_connections < limit { Admission::Admitted } else { Admission::OverLimit };
        let connection = serve_connection(stream, tls.clone(), state.clone(), admission);
        connections.spawn(state.server.closed.clone().run_until_cancelled_owned(connection));
    }
}

/// Connections may take three quarters of the process's file descriptors. Plugins and upstreams need the rest.
fn descriptors_for_connections() -> usize {
    #[cfg(unix)]
    if let Some(all) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return usize::try_from(all - all / 4).unwrap_or(usize::MAX);
    }
    usize::MAX
}

async fn serve_connection(stream: TcpStream, tls: Option<TlsAcceptor>, state: Arc<HttpState>, admission: Admission) {
    // With Nagle's algorithm, an event that follows a response's head would wait 40 ms for the head's acknowledgement.
    let _ = stream.set_nodelay(true);
    let serves_only_own_user = state.entrance.authenticator.is_none() && !state.options.allows_anonymous;
    let peer = if serves_only_own_user { PeerInfo::requiring_same_user(&stream) } else { PeerInfo::new(&stream) };
    let stream = WriteTimeout::new(stream);
    match tls {
        // The future is boxed, so that connections without TLS do not carry its state.
        Some(tls) => Box::pin(serve_tls(stream, tls, &peer, &state, admission)).await,
        None => serve_http(stream, &peer, &state, admission).await,
    }
}

async fn serve_tls(stream: WriteTimeout, tls: TlsAcceptor, peer: &PeerInfo, state: &HttpState, admission: Admission) {
    let handshake = timeout(state.options.read_header_timeout, tls.accept(stream));
    let Some(Ok(handshake_result)) = state.server.closing.run_until_cancelled(handshake).await else {
        return;
    };
    match handshake_result {
        Ok(stream) => serve_http(stream, peer, state, admission).await,
        Err(cause) => tracing::debug!("a TLS handshake failed: {cause}"),
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: &PeerInfo,
    state: &HttpState,
    admission: Admission,
) {
    let head_timeout = match admission {
        Admission::Admitted => state.options.read_header_timeout,
        Admission::OverLimit => OVER_LIMIT_HEAD_TIMEOUT,
    };
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(head_timeout)
        .max_header_size(MAX_HEAD_SIZE)
        .keep_alive(admission == Admission::Admitted);
    let service = service_fn(|request| respond(request, peer, state, admission).boxed());
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));

    let is_server_closing = state.server.closing.child_token().run_until_cancelled(connection.as_mut()).await.is_none();
    if is_server_closing {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

async fn respond(
    mut request: http::Request<hyper::body::Incoming>,
    peer: &PeerInfo,
    state: &HttpState,
    admission: Admission,
) -> Result<Response, Infallible> {
    if admission == Admission::OverLimit {
        return Ok(HttpError::overloaded("connections").into());
    }
    request.extensions_mut().insert(peer.clone());
    Ok(routes::respond(state, request).await)
}
