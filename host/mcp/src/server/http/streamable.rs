//! The streamable endpoint. A POST that states a revision without a handshake stands alone. Any other
//! belongs to a session, or starts one.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderName, Request, StatusCode};
use serde_json::Value;
use toolcrib_core::json::field;
use toolcrib_core::{Backlog, CancellationToken, JsonObject};

use super::body::Incoming;
use super::response::{self, Refused, Response, counted, event};
use super::routes::Site;
use super::sessions::Lease;
use super::sign_in::SignIn;
use crate::Revision;
use crate::server::Visitor;
use crate::server::requester::unsupported;
use crate::server::session::{Answer, Answering, Handshake, Session};
use crate::wire::headers::{self, JSON, Mirror};
use crate::wire::{Drain, Outbox, RpcError, meta, sse};

/// How many bytes may wait on one stream before a call that reports progress has to wait too.
pub(super) const MAX_UNSENT: usize = 1 << 20;
/// How long a response's head is held back, so that an early failure can still have its status.
const HEAD_WAIT: Duration = Duration::from_secs(1);

impl Site {
    pub async fn post(
        &self,
        request: Request<Incoming>,
        visitor: &Visitor,
        sign_in: SignIn,
    ) -> Result<Response, Refused> {
        let (head, body) = request.into_parts();
        let (headers, mut json) = (&head.headers, self.read_json(&head.headers, body).await?);
        adopt_trace(headers, &mut json);
        let (takes_json, takes_stream) = (accepts(headers, JSON), accepts(headers, sse::MEDIA_TYPE));
        if !takes_json && !takes_stream {
            return Err(Refused::new(
                StatusCode::NOT_ACCEPTABLE,
                "Accept has to list application/json and text/event-stream",
            ));
        }

        let stands_alone = self.check_revision(headers, &json, visitor).await?;
        let is_handshake = !stands_alone && json["method"] == "initialize";
        let lease = if stands_alone || is_handshake || self.options.stateless {
            None
        } else {
            Some(self.lease(headers, visitor)?)
        };
        let session =
            lease.as_ref().map_or_else(|| Session::new(&self.server, visitor.clone()), |lease| lease.session.clone());
        if lease.is_none() && !stands_alone && !is_handshake {
            // All that is known of this client is in this request, so it cannot be asked anything.
            let revision = stated(headers).and_then(|it| it.parse().ok()).unwrap_or(Revision::V2025_03_26);
            session.handshake.get_or_init(|| Handshake { revision, capabilities: Arc::default() });
        }

        let streams =
            takes_stream && (!self.options.json_response || !takes_json || json["method"] == "subscriptions/listen");
        let (outlet, drain) = streams.then(|| Outbox::new(MAX_UNSENT)).unzip();
        let id = json["id"].clone();
        let backlog = session.backlog.clone();
        let Some(answering) = session.accept(json, outlet.or_else(|| session.standing()).as_ref()) else {
            return Ok(response::empty(StatusCode::ACCEPTED));
        };
        let begun = (is_handshake && !self.options.stateless && session.handshake.get().is_some())
            .then(|| self.sessions.add(session))
            .transpose()?;

        let answering = Box::pin(async move {
            let _keeps_the_session = lease;
            until_withdrawn(answering, id, sign_in).await
        });
        let mut response = respond(answering, drain, backlog, stands_alone).await;
        response.headers_mut().extend(begun.map(|lease| (headers::SESSION, headers::encode(&lease.id))));
        Ok(response)
    }

    /// The stream for news. A second one takes the place of the first, which may be dead unnoticed.
    pub fn get(&self, headers: &HeaderMap, visitor: &Visitor, sign_in: SignIn) -> Result<Response, Refused> {
        if self.options.stateless || !headers.contains_key(headers::SESSION) {
            return Ok(response::only("POST"));
        }
        if !accepts(headers, sse::MEDIA_TYPE) {
            return Err(Refused::new(StatusCode::NOT_ACCEPTABLE, "Accept has to list text/event-stream"));
        }
        let (lease, (outlet, drain)) = (self.lease(headers, visitor)?, Outbox::new(MAX_UNSENT));
        let replaced = lease.session.stand_by(outlet, false);
        let session = lease.session.clone();
        let ends = async move {
            tokio::select! {
                () = replaced.cancelled() => {}
                () = session.finished() => {}
                () = sign_in.withdrawn() => {}
            }
        };
        Ok(response::stream(stream::iter([sse::KEEP_ALIVE]).chain(news(drain, ends, lease))))
    }

    pub fn delete(&self, headers: &HeaderMap, visitor: &Visitor) -> Result<Response, Refused> {
        if self.options.stateless {
            return Ok(response::only("POST"));
        }
        self.lease(headers, visitor)?.end_session();
        Ok(response::empty(StatusCode::OK))
    }

    fn lease(&self, headers: &HeaderMap, visitor: &Visitor) -> Result<Lease, Refused> {
        let missing =
            || Refused::new(StatusCode::BAD_REQUEST, "there is no Mcp-Session-Id; start a session with `initialize`");
        self.sessions.lease(headers.get(headers::SESSION).ok_or_else(missing)?.to_str().unwrap_or_default(), visitor)
    }

    /// Says whether the message stands alone. If it does, its headers have to say what its body does,
    /// since a proxy may have acted on them.
    async fn check_revision(&self, headers: &HeaderMap, json: &Value, visitor: &Visitor) -> Result<bool, Refused> {
        let (id, params) = (&json["id"], json["params"].as_object());
        let mismatch = |header: &HeaderName| {
            Refused::bad(
                id,
                RpcError::new(
                    RpcError::HEADER_MISMATCH,
                    format!("the header {header} is missing, or differs from the body"),
                ),
            )
        };
        let (in_header, in_body) = (stated(headers), json["params"]["_meta"][meta::REVISION].as_str());
        if in_body.is_some() && in_header != in_body {
            return Err(mismatch(&headers::REVISION));
        }
        let revision = match in_header.map(|text| (text, text.parse::<Revision>())) {
            Some((_, Ok(revision))) if revision.is_stateless() => revision,
            // The handshake is where an unknown revision is talked down.
            Some((text, Err(_))) if in_body.is_some() || json["method"] != "initialize" => {
                return Err(Refused::bad(id, unsupported(&text.into())));
            }
            _ => return Ok(false),
        };
        let Some(method) = json["method"].as_str().filter(|_| !id.is_null()) else { return Ok(true) };
        let own = &json["params"]["_meta"];
        if method == "initialize" && in_body.is_none() {
            return Ok(false);
        }
        let Some(params) = params.filter(|_| in_body.is_some() && own[meta::CAPABILITIES].is_object()) else {
            let why = format!("in {revision}, `_meta` needs `{}` and `{}`", meta::REVISION, meta::CAPABILITIES);
            return Err(Refused::bad(id, RpcError::invalid_params(why)));
        };

        let subject = headers::subject(method, params);
        let mut expected = vec![(headers::METHOD, Some(method.to_owned()))];
        expected.extend(subject.map(|subject| (headers::NAME, Some(subject.into()))));
        if let Some(name) = subject.filter(|_| method == "tools/call") {
            expected.extend(self.mirrored(name, params, visitor).await);
        }
        let differs = |(header, text): &&(HeaderName, Option<String>)| {
            let given: Vec<_> = headers.get_all(header).iter().map(headers::decode).collect();
            given != text.iter().cloned().map(Some).collect::<Vec<_>>()
        };
        expected.iter().find(differs).map_or(Ok(true), |(header, _)| Err(mismatch(header)))
    }

    /// The headers that a direct tool wants its arguments repeated in, and what each has to hold.
    async fn mirrored(&self, name: &str, params: &JsonObject, visitor: &Visitor) -> Vec<(HeaderName, Option<String>)> {
        let context = self.server.context(CancellationToken::new(), visitor);
        let mirrors = self.server.service.direct_tool(name, &context).await.and_then(|tool| Mirror::all_of(&tool).ok());
        let args = field(params, "arguments").as_object();
        mirrors
            .into_iter()
            .flatten()
            .map(|mirror| (mirror.header.clone(), args.and_then(|args| mirror.text(args))))
            .collect()
    }
}

/// The answer to the request `id`, unless its credential is withdrawn first. The request is then stopped.
pub(super) async fn until_withdrawn(answering: Answering, id: Value, sign_in: SignIn) -> Option<Answer> {
    tokio::select! {
        biased;
        answer = answering => answer,
        () = sign_in.withdrawn() => {
            let why = "the request was stopped, since its key or token is no longer good; sign in again";
            Some(Answer::new(&id, &Err(RpcError::new(RpcError::INTERNAL, why))))
        }
    }
}

/// What comes out of `drain` until `ends`, and what is left in it then. `held` lives as long.
pub(super) fn news<E: Future + Send + 'static>(
    drain: Drain,
    ends: E,
    held: impl Send + 'static,
) -> impl Stream<Item = Bytes> + Send {
    stream::unfold((drain, Some(Box::pin(ends)), held), async |(mut drain, mut ends, held)| {
        let message = match &mut ends {
            Some(end) => tokio::select! {
                biased;
                _ = end => None,
                Some(message) = drain.next() => Some(message),
            },
            None => None,
        };
        let ends = ends.filter(|_| message.is_some());
        Some((event(message.or_else(|| drain.waiting())?), (drain, ends, held)))
    })
}

/// The response's body does the work, so a client that goes away stops it.
async fn respond(mut answering: Answering, drain: Option<Drain>, backlog: Backlog, has_statuses: bool) -> Response {
    let as_json =
        |answer: Answer| response::json(status(&answer, has_statuses), counted(answer.bytes.into(), &backlog));
    let Some(mut drain) = drain else {
        return answering.await.map_or_else(|| response::empty(StatusCode::NO_CONTENT), as_json);
    };
    let first = tokio::select! {
        biased;
        answer = &mut answering => return match answer {
            Some(answer) if status(&answer, has_statuses) != StatusCode::OK => as_json(answer),
            answer => response::events(counted(rest(drain, answer), &backlog)),
        },
        Some(message) = drain.next() => event(message),
        () = tokio::time::sleep(HEAD_WAIT) => sse::KEEP_ALIVE,
    };
    let later = stream::unfold(Some((answering, drain, backlog)), async |state| {
        let (mut answering, mut drain, backlog) = state?;
        tokio::select! {
            biased;
            Some(message) = drain.next() => Some((event(message), Some((answering, drain, backlog)))),
            answer = &mut answering => Some((counted(rest(drain, answer), &backlog), None)),
        }
    });
    response::stream(stream::iter([first]).chain(later))
}

/// The end of a stream: what still waits, and the answer.
fn rest(mut drain: Drain, answer: Option<Answer>) -> Bytes {
    let mut events: Vec<_> =
        std::iter::from_fn(|| drain.waiting()).chain(answer.map(|it| it.bytes)).map(event).collect();
    if events.len() == 1 { events.swap_remove(0) } else { events.concat().into() }
}

/// In a session, 404 would mean that the session has ended, so there only unusable messages have a status.
fn status(answer: &Answer, has_statuses: bool) -> StatusCode {
    match answer.error {
        Some(RpcError::INVALID_REQUEST) => StatusCode::BAD_REQUEST,
        Some(RpcError::MISSING_CAPABILITY | RpcError::UNSUPPORTED_REVISION) if has_statuses => StatusCode::BAD_REQUEST,
        Some(RpcError::NO_SUCH_METHOD) if has_statuses => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}

/// A client may give its trace in HTTP's way. What the message says itself comes first.
fn adopt_trace(headers: &HeaderMap, json: &mut Value) {
    let Some(parent) = headers.get("traceparent").and_then(|it| it.to_str().ok()) else { return };
    let params = json.get_mut("params").and_then(Value::as_object_mut);
    if let Some(Value::Object(own)) = params.map(|it| it.entry("_meta").or_insert_with(|| JsonObject::new().into())) {
        own.entry("traceparent").or_insert(parent.into());
    }
}

fn stated(headers: &HeaderMap) -> Option<&str> {
    headers.get(headers::REVISION).map(|value| value.to_str().unwrap_or_default())
}

fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    let mut ranges =
        headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(','));
    let fits = |range: &str| {
        let range = range.split(';').next().unwrap_or_default().trim();
        range == "*/*"
            || range.eq_ignore_ascii_case(media_type)
            || range.strip_suffix('*').is_some_and(|it| media_type.starts_with(it))
    };
    !headers.contains_key(ACCEPT) || ranges.any(fits)
}
