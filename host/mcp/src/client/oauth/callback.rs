//! The small HTTP server on the loopback address to which a browser returns after a sign-in.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use http::{Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use url::Url;

/// Has the system choose a free port.
const ANY_PORT: u16 = 0;
/// How long the browser's page has to be sent, since the process may end right afterwards.
const PAGE_SEND_WAIT: Duration = Duration::from_millis(200);

pub(super) struct CallbackServer {
    listener: TcpListener,
    pub redirect_uri: String,
}

impl CallbackServer {
    pub async fn bind(port: Option<u16>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(ANY_PORT))).await?;
        let redirect_uri = format!("http://{}/callback", listener.local_addr()?);
        Ok(Self { listener, redirect_uri })
    }

    /// Gives the URL of the first request that carries this sign-in's `state`. Any web page can send others.
    pub async fn wait_for_callback(&self, expected_state: Option<String>) -> Url {
        let (sender, mut callbacks) = mpsc::channel(1);
        let mut connections = JoinSet::new();
        loop {
            let stream = tokio::select! {
                Some(url) = callbacks.recv() => {
                    let _ = timeout(PAGE_SEND_WAIT, connections.join_all()).await;
                    return url;
                }
                Ok((stream, _)) = self.listener.accept() => stream,
            };
            let sender = sender.clone();
            let expected_state = expected_state.clone();
            let service = service_fn(move |request: Request<Incoming>| {
                let page = answer_browser(request.uri(), expected_state.as_deref(), &sender);
                std::future::ready(Ok::<_, Infallible>(page))
            });
            connections.spawn(http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service));
        }
    }
}

/// Passes the request's URL to `callbacks` if it has the expected `state`, and gives the page for the browser.
fn answer_browser(uri: &Uri, expected_state: Option<&str>, callbacks: &mpsc::Sender<Url>) -> Response<String> {
    let Ok(url) = Url::parse(&format!("http://127.0.0.1{uri}")) else { return not_found() };
    if query_parameter(&url, "state").as_deref() != expected_state {
        return not_found();
    }
    if callbacks.try_send(url).is_err() {
        return not_found();
    }
    Response::new("You can close this page, and return to the terminal.".to_owned())
}

fn not_found() -> Response<String> {
    let mut response = Response::new(String::new());
    *response.status_mut() = StatusCode::NOT_FOUND;
    response
}

pub(super) fn query_parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
