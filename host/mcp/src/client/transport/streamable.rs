//! Streamable HTTP: each message is a POST, and each request has its own stream back. What belongs to no request comes
//! on a standalone stream, which a GET opens.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Response, StatusCode};
use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};
use toolcrib_core::{Body, CancellationToken, async_trait};

use super::event_stream::{deliver_messages, next_events};
use super::http_client::HttpClient;
use super::http_session::HttpSession;
use super::interface::{ClientTransport, OutgoingMessage};
use super::large_answers::LargeAnswerLimiter;
use crate::Revision;
use crate::client::body::{body_from, read_body};
use crate::client::inbox::Inbox;
use crate::client::request_error::RequestError;
use crate::wire::headers::{self, has_type};
use crate::wire::sse::{self, Parser};

/// The wait before a stream is opened again, unless the server names one.
const DEFAULT_RETRY_WAIT: Duration = Duration::from_secs(1);
/// The shortest wait before a stream is opened again.
const MIN_RETRY_WAIT: Duration = Duration::from_millis(50);
/// The longest wait before a stream is opened again.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);
/// How often in a row a request's stream may end without a new event.
const MAX_FRUITLESS_STREAMS: usize = 3;
/// How long the standalone stream is waited for. Some servers send no headers until they have an event.
const STANDALONE_STREAM_WAIT: Duration = Duration::from_millis(250);
/// How long the rest of a body that is no longer needed is waited for.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(in crate::client) struct StreamableHttp {
    session: Arc<HttpSession>,
    inbox: Arc<Inbox>,
    large_answers: LargeAnswerLimiter,
}

#[async_trait]
impl ClientTransport for StreamableHttp {
    fn name(&self) -> &'static str {
        "http"
    }

    fn has_request_streams(&self) -> bool {
        true
    }

    async fn send(&self, message: OutgoingMessage<'_>) -> Result<(), RequestError> {
        let request_headers = self.headers_for(&message);
        let is_request_in_session = message.id.is_some() && request_headers.contains_key(headers::SESSION);
        let response = match self.session.post(request_headers, message.body.into()).await {
            Ok(response) => response,
            Err(error) if is_request_in_session => return Err(self.retire_if_session_is_lost(error).await),
            Err(error) => return Err(error),
        };
        if message.method == "initialize"
            && let Some(session_id) = response.headers().get(headers::SESSION)
        {
            self.session.id.get_or_init(|| session_id.clone());
        }
        let Some(id) = message.id else {
            drain_in_background(response.into_body());
            return Ok(());
        };
        self.read_answer(id, response, message.revision).await
    }

    async fn start_listening(&self, revision: Revision) {
        self.session.revision.get_or_init(|| revision);
        let first_try_ended = CancellationToken::new();
        let reading = read_standalone_stream(self.session.clone(), self.inbox.clone(), first_try_ended.clone());
        tokio::spawn(self.inbox.retired.clone().run_until_cancelled_owned(reading));
        let _ = timeout(STANDALONE_STREAM_WAIT, first_try_ended.cancelled()).await;
    }

    async fn close(&self) {
        self.session.end().await;
    }
}

impl StreamableHttp {
    pub fn new(http: HttpClient, inbox: &Arc<Inbox>) -> Self {
        Self {
            session: Arc::new(HttpSession::new(http)),
            inbox: inbox.clone(),
            large_answers: LargeAnswerLimiter::new(),
        }
    }

    fn headers_for(&self, message: &OutgoingMessage<'_>) -> HeaderMap {
        let mut request_headers = self.session.post_headers(message.revision);
        if message.revision.is_some_and(Revision::is_stateless) {
            request_headers.insert(headers::METHOD, headers::encode(message.method));
            if let Some(subject) = message.subject {
                request_headers.append(headers::NAME, headers::encode(subject));
            }
            for (name, text) in message.mirrored_headers {
                request_headers.append(name.clone(), headers::encode(text));
            }
        }
        request_headers
    }

    /// Retires the connection if `error` means that its session is lost, and gives the error to report.
    async fn retire_if_session_is_lost(&self, error: RequestError) -> RequestError {
        if !self.session.is_lost(&error).await {
            return error;
        }
        self.inbox.retired.cancel();
        // After a 500 the tool may have run, so only the next request gets a new session.
        let may_have_run = matches!(error, RequestError::HttpStatus { status: StatusCode::INTERNAL_SERVER_ERROR, .. });
        if may_have_run { error } else { RequestError::ConnectionRetired }
    }

    /// Takes the response to the request `id` to the inbox, whether it is JSON or a stream of events.
    async fn read_answer(
        &self,
        id: u64,
        response: Response<Body>,
        revision: Option<Revision>,
    ) -> Result<(), RequestError> {
        let status = response.status();
        let is_event_stream = has_type(response.headers(), sse::MEDIA_TYPE);
        let mut body = response.into_body();
        if let Some(context) = self.inbox.requests.context_of(id) {
            body = self.large_answers.limit(body, context);
        }
        if is_event_stream {
            return self.read_request_stream(id, body, revision).await;
        }

        let bytes = read_body(body).await?;
        // Some servers send events under another media type.
        if looks_like_event_stream(&bytes) {
            return self.read_request_stream(id, body_from(bytes.into()), revision).await;
        }
        if !bytes.trim_ascii().is_empty() {
            self.inbox.receive(&bytes, Some(id));
        }
        // Some servers accept a request here, and answer it on the standalone stream.
        let answer_comes_later = status == StatusCode::ACCEPTED && self.session.revision.get().is_some();
        if self.inbox.requests.is_pending(id) && !answer_comes_later {
            let reason = format!("answered with HTTP {status} and no MCP message; is `url` its MCP endpoint?");
            return Err(RequestError::BadAnswer(reason));
        }
        Ok(())
    }

    /// Reads the stream of the request `id` up to the answer. A stream that ends early is resumed if the server has
    /// numbered its events. The request is never sent again.
    async fn read_request_stream(&self, id: u64, body: Body, revision: Option<Revision>) -> Result<(), RequestError> {
        let mut body = Some(body);
        let mut parser = Parser::default();
        let mut fruitless_streams = 0;
        loop {
            let last_id_before = parser.last_id.clone();
            while let Some(events) = next_events(&mut body, &mut parser).await? {
                deliver_messages(&events, &self.inbox, Some(id));
                if !self.inbox.requests.is_pending(id) {
                    if let Some(rest) = body {
                        drain_in_background(rest);
                    }
                    return Ok(());
                }
            }
            fruitless_streams = if parser.last_id == last_id_before { fruitless_streams + 1 } else { 0 };
            let is_resumable = parser.last_id.is_some() && !revision.is_some_and(Revision::is_stateless);
            if !is_resumable || fruitless_streams >= MAX_FRUITLESS_STREAMS {
                return Err(RequestError::NoAnswer("ended its stream before it had answered".into()));
            }
            sleep(retry_wait(&parser)).await;
            body = self.session.open_event_stream(parser.last_id.as_deref()).await.ok();
        }
    }
}

/// Reads the standalone stream, and opens it again whenever it ends. Returns if the server has no such stream, or has
/// lost the session.
async fn read_standalone_stream(session: Arc<HttpSession>, inbox: Arc<Inbox>, first_try_ended: CancellationToken) {
    let mut parser = Parser::default();
    let mut has_ever_opened = false;
    let mut wait = DEFAULT_RETRY_WAIT;
    loop {
        let opened = session.open_event_stream(parser.last_id.as_deref()).await;
        first_try_ended.cancel();
        match opened {
            Ok(body) => {
                let mut body = Some(body);
                while let Ok(Some(events)) = next_events(&mut body, &mut parser).await {
                    deliver_messages(&events, &inbox, None);
                }
                parser.finish();
                has_ever_opened = true;
                wait = retry_wait(&parser);
            }
            // The server has no such stream. It may say so with a 404, which then does not mean a lost session.
            Err(error) if !has_ever_opened && !error.is_outage() => return,
            Err(error) => {
                if has_ever_opened && session.id.get().is_some() && session.is_lost(&error).await {
                    inbox.retired.cancel();
                    return;
                }
                wait = MAX_RETRY_WAIT.min(wait * 2);
            }
        }
        sleep(wait).await;
    }
}

/// How long to wait before the stream that `parser` has read is opened again.
fn retry_wait(parser: &Parser) -> Duration {
    parser.retry.unwrap_or(DEFAULT_RETRY_WAIT).clamp(MIN_RETRY_WAIT, MAX_RETRY_WAIT)
}

fn looks_like_event_stream(bytes: &[u8]) -> bool {
    let bytes = bytes.trim_ascii_start();
    bytes.starts_with(b"event:") || bytes.starts_with(b"data:")
}

/// Reads a body to its end in the background, since only then can its HTTP connection be used again.
fn drain_in_background(mut body: Body) {
    if http_body::Body::is_end_stream(&body) {
        return;
    }
    tokio::spawn(timeout(DRAIN_TIMEOUT, async move { while let Some(Ok(_)) = body.frame().await {} }));
}
