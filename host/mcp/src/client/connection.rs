//! One connection: requests over a link, in the revision that the handshake found.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use http::HeaderName;
use serde::Serialize;
use serde_json::{Value, json};
use toolcrib_core::json::{field, fields};
use toolcrib_core::{CallContext, CancellationToken, JsonObject, Peer, RawFailure, ToolError};

use super::fault::Fault;
use super::inbox::{Arrival, Inbox, Question};
use super::link::{Link, Outgoing};
use crate::Revision;
use crate::wire::{Drain, RpcError, bridge, encode, headers, meta};

/// How long a notification, or an answer to the server, may take to be sent.
const SEND_LIMIT: Duration = Duration::from_secs(10);
/// How many questions the server may have open about one call.
const MAX_QUESTIONS: usize = 32;

/// What the handshake found.
#[derive(Debug, Clone)]
pub(super) struct Terms {
    pub revision: Revision,
    pub capabilities: JsonObject,
    pub server: Option<String>,
}

#[derive(Default)]
pub(super) struct Request<'a> {
    pub method: &'a str,
    pub params: JsonObject,
    /// A tool's arguments, which may be too large to copy.
    pub arguments: Option<&'a JsonObject>,
    pub mirrored: Vec<(HeaderName, String)>,
    /// The call that it is made for, unless it is our own.
    pub context: Option<&'a CallContext>,
    /// Cancelled when the server acknowledges a subscription.
    pub acknowledged: Option<CancellationToken>,
    /// For the handshake, before there are terms.
    pub revision: Option<Revision>,
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, params: Value) -> Self {
        Self { method, params: fields(params), ..Self::default() }
    }
}

pub(super) struct Connection {
    pub inbox: Arc<Inbox>,
    pub link: Arc<dyn Link>,
    pub terms: OnceLock<Terms>,
}

impl Connection {
    /// `drain` is the other end of the inbox's outbox.
    pub fn new(inbox: Arc<Inbox>, link: Arc<dyn Link>, mut drain: Drain) -> Arc<Self> {
        let connection = Arc::new(Self { inbox, link, terms: OnceLock::new() });
        let own = connection.clone();
        tokio::spawn(connection.inbox.retired.clone().run_until_cancelled_owned(async move {
            while let Some(body) = drain.next().await {
                let _ = own.post(body).await;
            }
        }));
        connection
    }

    pub fn revision(&self) -> Option<Revision> {
        self.terms.get().map(|terms| terms.revision)
    }

    pub fn is_stateless(&self) -> bool {
        self.revision().is_some_and(Revision::is_stateless)
    }

    /// What the server has declared under `capability`, or null.
    pub fn offers(&self, capability: &str) -> &Value {
        self.terms.get().map_or(&Value::Null, |terms| field(&terms.capabilities, capability))
    }

    /// Sends a message that has no answer.
    pub async fn post(&self, body: Vec<u8>) -> Result<(), Fault> {
        let sending = self.link.send(Outgoing { body, revision: self.revision(), ..Outgoing::default() });
        tokio::time::timeout(SEND_LIMIT, sending).await.unwrap_or_else(|_| Err(Fault::Lost("takes no messages".into())))
    }

    /// Sends `request` once. Dropping the future tells the server to stop.
    pub async fn request(&self, request: &Request<'_>) -> Result<JsonObject, Fault> {
        if self.inbox.retired.is_cancelled() {
            return Err(Fault::Retired);
        }
        let peer = request.context.and_then(CallContext::peer);
        let (id, mut arrivals) = self.inbox.expect(request.method, request.context);
        let _pending = Pending { connection: self, id };
        let mut sending = pin!(self.link.send(self.outgoing(id, request)).fuse());
        let (mut questions, mut all_are_its_own) = (FuturesUnordered::new(), true);
        loop {
            let arrival = tokio::select! {
                biased;
                Some(arrival) = arrivals.recv() => arrival,
                Err(fault) = &mut sending => {
                    self.inbox.answer(id, Err(fault));
                    continue;
                }
                Some(_) = questions.next() => continue,
                () = self.inbox.closed.cancelled() => {
                    return Err(Fault::Lost(self.inbox.failure().unwrap_or("was disconnected").into()));
                }
            };
            match (arrival, request.context) {
                (Arrival::Answer(answer), _) => {
                    // A question may be about another call of this client, which still needs its answer.
                    while !all_are_its_own && questions.next().await.is_some() {}
                    return answer;
                }
                (Arrival::Progress(progress), Some(context)) => {
                    context.renew_timeout();
                    context.report(progress).await;
                }
                (Arrival::Log(message), _) if let Some(peer) = peer => peer.log(message),
                (Arrival::Question(Question { id, method, params, is_certain, withdrawn }), context) => {
                    let open = OpenQuestion { inbox: &self.inbox, id: Some(id), withdrawn: withdrawn.clone() };
                    all_are_its_own &= is_certain;
                    if let Some(context) = context.filter(|_| questions.len() < MAX_QUESTIONS) {
                        questions.push(withdrawn.run_until_cancelled_owned(self.relay(open, method, params, context)));
                    }
                }
                (Arrival::Acknowledged, _) => request.acknowledged.iter().for_each(CancellationToken::cancel),
                (Arrival::Progress(_) | Arrival::Log(_), _) => {}
            }
        }
    }

    fn outgoing<'a>(&self, id: u64, request: &'a Request<'_>) -> Outgoing<'a> {
        #[derive(Serialize)]
        struct Params<'a> {
            #[serde(flatten)]
            own: &'a JsonObject,
            #[serde(skip_serializing_if = "Option::is_none")]
            arguments: Option<&'a JsonObject>,
            #[serde(rename = "_meta", skip_serializing_if = "JsonObject::is_empty")]
            meta: JsonObject,
        }

        let (revision, peer) = (self.revision().or(request.revision), request.context.and_then(CallContext::peer));
        let mut meta = peer.map(|peer| peer.trace().clone()).unwrap_or_default();
        let span = request.context.and_then(CallContext::span).filter(|span| span.is_exported);
        meta.extend(span.map(|span| ("traceparent".into(), span.traceparent().into())));
        // Asked for even if nobody listens, since progress renews the time limit.
        meta.extend(request.context.map(|_| (meta::PROGRESS_TOKEN.into(), id.into())));
        if let Some(revision) = revision.filter(|revision| revision.is_stateless()) {
            let capabilities = match request.context {
                Some(_) => peer.map(|peer| peer.capabilities().clone()).unwrap_or_default().into(),
                None => all_capabilities(),
            };
            meta.extend(fields(
                json!({meta::REVISION: revision, meta::CLIENT_INFO: client_info(), meta::CAPABILITIES: capabilities}),
            ));
            meta.extend(peer.and_then(Peer::log_level).map(|level| (meta::LOG_LEVEL.into(), json!(level))));
        }
        Outgoing {
            body: encode::request(
                id,
                request.method,
                &Params { own: &request.params, arguments: request.arguments, meta },
            ),
            id: Some(id),
            revision,
            method: request.method,
            subject: headers::subject(request.method, &request.params),
            mirrored: &request.mirrored,
        }
    }

    /// Puts a question from the server to the client, and sends back what comes of it.
    async fn relay(&self, open: OpenQuestion<'_>, method: String, params: JsonObject, context: &CallContext) {
        let key = format!("question-{}", &crate::wire::unguessable()[..8]);
        let answers = ask(fields(json!({&key: {"method": method, "params": params}})), context).await;
        open.settle(match answers {
            Ok(mut answers) => {
                let mut answer = fields(answers.swap_remove(&key).unwrap_or_default());
                if method == "sampling/createMessage" {
                    bridge::sampled(&mut answer, self.revision().unwrap_or(Revision::NEWEST));
                }
                Ok(answer)
            }
            Err(ToolError { message, raw_failure, .. }) => Err(match raw_failure.map(|boxed| *boxed) {
                Some(RawFailure::Error(own)) if own["code"] != RpcError::MISSING_CAPABILITY => RpcError::read(own),
                _ => RpcError::new(RpcError::NO_SUCH_METHOD, message),
            }),
        });
    }

    /// Ends the connection, and waits until a child has gone.
    pub async fn close(&self) {
        self.inbox.closed.cancel();
        self.link.close().await;
    }
}

/// Puts questions to the client behind a call, off the call's clock.
pub(super) async fn ask(questions: JsonObject, context: &CallContext) -> Result<JsonObject, ToolError> {
    let peer = context
        .peer()
        .ok_or_else(|| ToolError::failed("the tool has a question, and this call has no client to ask"))?;
    let _pause = context.pause();
    peer.ask(questions).await
}

/// Which of these a call's client has is known only when the server asks.
pub(super) fn all_capabilities() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}})
}

pub(super) fn client_info() -> Value {
    json!({"name": "toolcrib", "version": env!("CARGO_PKG_VERSION")})
}

/// Cancels a request that is dropped before its answer.
struct Pending<'a> {
    connection: &'a Connection,
    id: u64,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let Self { connection, id } = *self;
        // A handshake is never cancelled, and without sessions, closing a request's stream says it.
        let needs_telling =
            connection.revision().is_some_and(|it| !(it.is_stateless() && connection.link.has_streams()));
        if connection.inbox.abandon(id) && needs_telling {
            let params = json!({"requestId": id, "reason": "the caller gave up, or its time ran out"});
            connection.inbox.outbox.offer(encode::notification("notifications/cancelled", &params));
        }
    }
}

/// Sees to it that the server gets an answer, whatever becomes of the call.
struct OpenQuestion<'a> {
    inbox: &'a Inbox,
    id: Option<Value>,
    withdrawn: CancellationToken,
}

impl OpenQuestion<'_> {
    fn settle(mut self, outcome: Result<JsonObject, RpcError>) {
        self.id.take().inspect(|id| self.inbox.reply(id, outcome));
    }
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.as_ref().filter(|_| !self.withdrawn.is_cancelled()) {
            self.inbox.reply(
                id,
                Err(RpcError::new(RpcError::INTERNAL, "the call has ended, or has too many questions open")),
            );
        }
    }
}
