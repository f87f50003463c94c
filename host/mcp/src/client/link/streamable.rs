//! Streamable HTTP: each message is a POST, and each request has its own stream back.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};
use toolcrib_core::{Body, CancellationToken, async_trait};

use super::pacing::Pacer;
use super::web::{Web, next_events, read_body};
use super::{Link, Outgoing};
use crate::Revision;
use crate::client::fault::Fault;
use crate::client::inbox::Inbox;
use crate::wire::headers::{self, JSON, has_type};
use crate::wire::sse::{self, Parser};
use crate::wire::{RpcError, unguessable};

/// The wait before a stream is opened again, unless the server names one, and the most that it may be.
const RETRY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));
/// The least that it may be.
const MIN_RETRY: Duration = Duration::from_millis(50);
/// How often in a row taking up a request's stream may fail.
const MAX_RESUMPTIONS: usize = 3;
/// How long the standing stream is waited for. Some servers send no headers until they have an event.
const LISTEN_WAIT: Duration = Duration::from_millis(250);
/// How long the end of a stream, or of the session, is waited for.
const END_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Streamable(Arc<Shared>);

struct Shared {
    web: Web,
    inbox: Arc<Inbox>,
    session: OnceLock<HeaderValue>,
    revision: OnceLock<Revision>,
    pacer: Pacer,
}

impl Streamable {
    pub fn new(web: Web, inbox: &Arc<Inbox>) -> Self {
        Self(Arc::new(Shared {
            web,
            inbox: inbox.clone(),
            session: OnceLock::new(),
            revision: OnceLock::new(),
            pacer: Pacer::new(),
        }))
    }
}

#[async_trait]
impl Link for Streamable {
    fn name(&self) -> &'static str {
        "http"
    }

    fn has_streams(&self) -> bool {
        true
    }

    async fn send(
        &self,
        Outgoing { body, id, revision, method, subject, mirrored }: Outgoing<'_>,
    ) -> Result<(), Fault> {
        let mut headers = self.0.post_headers(revision);
        if revision.is_some_and(Revision::is_stateless) {
            headers.insert(headers::METHOD, headers::encode(method));
            headers.extend(subject.map(|subject| (headers::NAME, headers::encode(subject))));
            headers.extend(mirrored.iter().map(|(name, text)| (name.clone(), headers::encode(text))));
        }
        let has_session = headers.contains_key(headers::SESSION);
        let response = match self.0.web.fetch(Method::POST, self.0.web.url(), headers, body.into()).await {
            Err(fault) if has_session && id.is_some() && self.0.has_lost_session(&fault).await => {
                self.0.inbox.retired.cancel();
                // After a 500 the tool may have run, so only the next request gets a new session.
                return Err(if matches!(fault, Fault::Status { status: StatusCode::INTERNAL_SERVER_ERROR, .. }) {
                    fault
                } else {
                    Fault::Retired
                });
            }
            response => response?,
        };
        if let Some(session) = response.headers().get(headers::SESSION).filter(|_| method == "initialize") {
            self.0.session.get_or_init(|| session.clone());
        }
        if let Some(id) = id {
            return self.0.read_answer(id, response, revision).await;
        }
        finish(Some(response.into_body()));
        Ok(())
    }

    async fn listen(&self, revision: Revision) {
        self.0.revision.get_or_init(|| revision);
        let (link, begun) = (self.0.clone(), CancellationToken::new());
        tokio::spawn(self.0.inbox.retired.clone().run_until_cancelled_owned(link.stand_by(begun.clone())));
        let _ = timeout(LISTEN_WAIT, begun.cancelled()).await;
    }

    async fn close(&self) {
        if self.0.session.get().is_some() {
            let headers = self.0.headers(self.0.revision.get().copied());
            let _ = timeout(END_WAIT, self.0.web.fetch(Method::DELETE, self.0.web.url(), headers, Bytes::new())).await;
        }
    }
}

impl Shared {
    fn headers(&self, revision: Option<Revision>) -> HeaderMap {
        let session = self.session.get().filter(|_| !revision.is_some_and(Revision::is_stateless));
        let session = session.map(|session| (headers::SESSION, session.clone()));
        session
            .into_iter()
            .chain(revision.map(|it| (headers::REVISION, HeaderValue::from_static(it.as_str()))))
            .collect()
    }

    fn post_headers(&self, revision: Option<Revision>) -> HeaderMap {
        let mut headers = self.headers(revision);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers
    }

    /// The specification says that with 404. Servers also say it with other statuses, in any words, and pass
    /// on the same statuses from tools that did run. So a request that is known to be harmless decides.
    async fn has_lost_session(&self, fault: &Fault) -> bool {
        let suspicious = |fault: &Fault| match fault {
            Fault::Status { status, error, .. }
                if error.as_ref().is_none_or(|it| it.code != RpcError::NO_SUCH_METHOD) =>
            {
                Some(*status).filter(|status| matches!(status.as_u16(), 400 | 404 | 409 | 410 | 500))
            }
            Fault::SignIn { challenge: None, .. } => Some(StatusCode::UNAUTHORIZED),
            _ => None,
        };
        let Some(status) = suspicious(fault) else { return false };
        let probe =
            format!(r#"{{"jsonrpc":"2.0","id":"probe-{}","method":"tools/list","params":{{}}}}"#, unguessable());
        let answer = self
            .web
            .fetch(Method::POST, self.web.url(), self.post_headers(self.revision.get().copied()), probe.into())
            .await;
        answer.is_err_and(|fault| suspicious(&fault) == Some(status))
    }

    async fn read_answer(&self, id: u64, response: Response<Body>, revision: Option<Revision>) -> Result<(), Fault> {
        let response = match self.inbox.context_of(id) {
            Some(context) => response.map(|body| self.pacer.pace(body, context)),
            None => response,
        };
        if has_type(response.headers(), sse::MEDIA_TYPE) {
            return self.read_stream(id, response.into_body(), revision).await;
        }
        let (status, body) = (response.status(), read_body(response.into_body()).await?);
        if body.trim_ascii_start().starts_with(b"event:") || body.trim_ascii_start().starts_with(b"data:") {
            return self.read_stream(id, super::full(body.into()), revision).await;
        }
        if !body.trim_ascii().is_empty() {
            self.inbox.receive(&body, Some(id));
        }
        // Some servers accept a request here, and answer it on the standing stream.
        let comes_later = status == StatusCode::ACCEPTED && self.revision.get().is_some();
        if self.inbox.is_pending(id) && !comes_later {
            return Err(Fault::Unusable(format!(
                "answered with HTTP {status} and no MCP message; is `url` its MCP endpoint?"
            )));
        }
        Ok(())
    }

    /// A stream that ends early is taken up again if the server has numbered its events. The request is not.
    async fn read_stream(&self, id: u64, body: Body, revision: Option<Revision>) -> Result<(), Fault> {
        let (mut body, mut parser, mut failures) = (Some(body), Parser::default(), 0);
        loop {
            let place = parser.last_id.clone();
            while let Some(events) = next_events(&mut body, &mut parser).await? {
                events
                    .iter()
                    .filter(|event| event.name.is_empty())
                    .for_each(|event| self.inbox.receive(&event.data, Some(id)));
                if !self.inbox.is_pending(id) {
                    finish(body);
                    return Ok(());
                }
            }
            failures = if parser.last_id == place { failures + 1 } else { 0 };
            if parser.last_id.is_none() || revision.is_some_and(Revision::is_stateless) || failures >= MAX_RESUMPTIONS {
                return Err(Fault::Lost("ended its stream before it had answered".into()));
            }
            sleep(parser.retry.unwrap_or(RETRY.0).clamp(MIN_RETRY, RETRY.1)).await;
            body = self.get(&parser).await.ok();
        }
    }

    /// The stream on which the server says what belongs to no request, if it has one.
    async fn stand_by(self: Arc<Self>, begun: CancellationToken) {
        let (mut parser, mut has_worked, mut wait) = (Parser::default(), false, RETRY.0);
        loop {
            let opened = self.get(&parser).await;
            begun.cancel();
            match opened {
                Ok(body) => {
                    let mut body = Some(body);
                    while let Ok(Some(events)) = next_events(&mut body, &mut parser).await {
                        events
                            .iter()
                            .filter(|event| event.name.is_empty())
                            .for_each(|event| self.inbox.receive(&event.data, None));
                    }
                    parser.finish();
                    (has_worked, wait) = (true, parser.retry.unwrap_or(RETRY.0).clamp(MIN_RETRY, RETRY.1));
                }
                // A server with no such stream may answer 404 too.
                Err(fault) if has_worked && self.session.get().is_some() && self.has_lost_session(&fault).await => {
                    return self.inbox.retired.cancel();
                }
                Err(fault) if has_worked || fault.is_outage() => wait = RETRY.1.min(wait * 2),
                Err(_) => return,
            }
            sleep(wait).await;
        }
    }

    async fn get(&self, parser: &Parser) -> Result<Body, Fault> {
        let mut headers = self.headers(self.revision.get().copied());
        headers.insert(ACCEPT, HeaderValue::from_static(sse::MEDIA_TYPE));
        parser.last_id.iter().filter_map(|id| id.parse().ok()).for_each(|id| _ = headers.insert("last-event-id", id));
        let response = self.web.fetch(Method::GET, self.web.url(), headers, Bytes::new()).await?;
        has_type(response.headers(), sse::MEDIA_TYPE)
            .then(|| response.into_body())
            .ok_or_else(|| Fault::Unusable("has no stream".into()))
    }
}

/// Reads a body to its end in the background, since only then can its connection be used again.
fn finish(body: Option<Body>) {
    if let Some(mut body) = body.filter(|body| !http_body::Body::is_end_stream(body)) {
        tokio::spawn(timeout(END_WAIT, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}
