//! The endpoint of streamable HTTP. A POST that states a revision without a handshake stands alone. Any other
//! belongs to a session, or starts one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::header::ACCEPT;
use http::{HeaderMap, Request, StatusCode};
use serde_json::Value;
use toolcrib_core::{Backlog, JsonObject};

use super::body::RequestBody;
use super::event_streams::{MAX_UNSENT, final_events, message_event, request_events, session_events};
use super::header_check::{self, RevisionKind};
use super::options::HttpOptions;
use super::response::{self, HttpError, Response};
use super::sessions::SessionLease;
use super::sign_in::SignIn;
use super::state::HttpState;
use crate::server::answer::{Answer, PendingAnswer};
use crate::server::dispatch;
use crate::server::notifications::{self, StrayLogs};
use crate::server::session::{Access, Handshake, Session};
use crate::wire::headers::{self, JSON};
use crate::wire::{Outbox, OutboxReceiver, Revision, RpcError, sse};

/// How long a response's head is held back, so that an early failure can still have its status.
const HEAD_DELAY: Duration = Duration::from_secs(1);

/// The form in which a POST is answered.
#[derive(Clone, Copy)]
enum ResponseFormat {
    Json,
    EventStream,
}

/// Takes a message or a batch from a client.
pub(super) async fn post(
    state: &HttpState,
    request: Request<RequestBody>,
    access: &Access,
    sign_in: SignIn,
) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    let mut message = state.body_reader.read_json(&head.headers, body).await?;
    copy_trace_header(&head.headers, &mut message);
    let format = choose_format(&state.options, &head.headers, &message)?;
    let revision_kind = header_check::check(&state.server, &head.headers, &message, access).await?;

    let is_handshake = revision_kind == RevisionKind::WithHandshake && message["method"] == "initialize";
    let follows_handshake = revision_kind == RevisionKind::WithHandshake && !is_handshake;
    let keeps_sessions = state.server.keeps_sessions();
    let lease =
        if follows_handshake && keeps_sessions { Some(lease_session(state, &head.headers, access)?) } else { None };
    let session = match &lease {
        Some(lease) => lease.session.clone(),
        None => state.server.new_session(access.clone()),
    };
    if follows_handshake && !keeps_sessions {
        assume_handshake(&session, &head.headers);
    }

    let id = message["id"].clone();
    let backlog = session.backlog.clone();
    let Some(accepted) = accept(state, &session, message, format) else {
        return Ok(response::empty(StatusCode::ACCEPTED));
    };
    let starts_session = is_handshake && keeps_sessions && session.handshake.get().is_some();
    let new_lease = if starts_session { Some(state.sessions.add(session)?) } else { None };

    let Accepted { pending, drain } = accepted;
    let pending: PendingAnswer = Box::pin(async move {
        let _keeps_session_from_expiring = lease;
        sign_in.answer_unless_withdrawn(id, pending).await
    });
    let mut response = match drain {
        Some(drain) => respond_with_events(pending, drain, backlog, revision_kind).await,
        None => match pending.await {
            Some(answer) => json_response(answer, &backlog, revision_kind),
            None => response::empty(StatusCode::NO_CONTENT),
        },
    };
    if let Some(lease) = new_lease {
        response.headers_mut().insert(headers::SESSION, headers::encode(&lease.id));
    }
    Ok(response)
}

/// Opens a session's notification stream. A second stream takes the place of the first, which may be dead unnoticed.
pub(super) fn get(
    state: &HttpState,
    headers: &HeaderMap,
    access: &Access,
    sign_in: SignIn,
) -> Result<Response, HttpError> {
    if !state.server.keeps_sessions() || !headers.contains_key(headers::SESSION) {
        return Ok(response::method_not_allowed("POST"));
    }
    if !accepts(headers, sse::MEDIA_TYPE) {
        return Err(HttpError::new(StatusCode::NOT_ACCEPTABLE, "Accept has to list text/event-stream"));
    }
    let lease = lease_session(state, headers, access)?;
    let (outbox, drain) = Outbox::new(MAX_UNSENT);
    let replaced = notifications::open_stream(&state.server, &lease.session, outbox, StrayLogs::Discard);

    let server = state.server.clone();
    let session = lease.session.clone();
    let end = async move {
        tokio::select! {
            () = replaced.cancelled() => {}
            () = server.session_finished(&session) => {}
            () = sign_in.withdrawn() => {}
        }
    };
    let events = session_events(drain, Box::pin(end), lease);
    Ok(response::event_stream(stream::iter([sse::KEEP_ALIVE]).chain(events)))
}

/// Ends a session.
pub(super) fn delete(state: &HttpState, headers: &HeaderMap, access: &Access) -> Result<Response, HttpError> {
    if !state.server.keeps_sessions() {
        return Ok(response::method_not_allowed("POST"));
    }
    lease_session(state, headers, access)?.end_session();
    Ok(response::empty(StatusCode::OK))
}

fn lease_session(state: &HttpState, headers: &HeaderMap, access: &Access) -> Result<SessionLease, HttpError> {
    let Some(id) = headers.get(headers::SESSION) else {
        let message = "there is no Mcp-Session-Id; start a session with `initialize`";
        return Err(HttpError::new(StatusCode::BAD_REQUEST, message));
    };
    state.sessions.lease(id.to_str().unwrap_or_default(), access)
}

/// Stands in for a handshake that the server has not kept. All that is known of such a client is in this one request,
/// so it has no capabilities and cannot be asked anything.
fn assume_handshake(session: &Session, headers: &HeaderMap) {
    let stated = header_check::revision_header(headers).and_then(|text| text.parse::<Revision>().ok());
    let revision = stated.unwrap_or(Revision::V2025_03_26);
    session.handshake.get_or_init(|| Handshake { revision, capabilities: Arc::default() });
}

/// A message that needs an answer.
struct Accepted {
    pending: PendingAnswer,
    /// What the server says to the client before the answer, if the response is an event stream.
    drain: Option<OutboxReceiver>,
}

/// Hands `message` to its session. Returns `None` if the message needs no answer.
fn accept(state: &HttpState, session: &Arc<Session>, message: Value, format: ResponseFormat) -> Option<Accepted> {
    match format {
        ResponseFormat::EventStream => {
            let (outbox, drain) = Outbox::new(MAX_UNSENT);
            let pending = dispatch::accept(&state.server, session, message, Some(&outbox))?;
            Some(Accepted { pending, drain: Some(drain) })
        }
        ResponseFormat::Json => {
            // A JSON response holds only the answer, so all else goes down the session's notification stream.
            let outbox = session.notification_outbox();
            let pending = dispatch::accept(&state.server, session, message, outbox.as_ref())?;
            Some(Accepted { pending, drain: None })
        }
    }
}

/// Responds with an event stream, unless the request fails early in a way that has a status of its own.
///
/// The response's body does the rest of the work, so a client that goes away stops it.
async fn respond_with_events(
    mut pending: PendingAnswer,
    mut drain: OutboxReceiver,
    backlog: Backlog,
    revision_kind: RevisionKind,
) -> Response {
    let first_event = tokio::select! {
        biased;
        answer = &mut pending => return respond_with_early_answer(answer, drain, &backlog, revision_kind),
        Some(message) = drain.next() => message_event(message),
        () = tokio::time::sleep(HEAD_DELAY) => sse::KEEP_ALIVE,
    };
    response::event_stream(stream::iter([first_event]).chain(request_events(pending, drain, backlog)))
}

/// Responds to a request that has ended before anything was sent.
fn respond_with_early_answer(
    answer: Option<Answer>,
    drain: OutboxReceiver,
    backlog: &Backlog,
    revision_kind: RevisionKind,
) -> Response {
    match answer {
        Some(answer) if status_of(&answer, revision_kind) != StatusCode::OK => {
            json_response(answer, backlog, revision_kind)
        }
        answer => response::complete_event_stream(final_events(drain, answer, backlog)),
    }
}

fn json_response(answer: Answer, backlog: &Backlog, revision_kind: RevisionKind) -> Response {
    let status = status_of(&answer, revision_kind);
    response::json(status, response::count_until_written(answer.bytes.into(), backlog))
}

/// In a session, 404 would mean that the session has ended, so there only an unusable message has an error status.
fn status_of(answer: &Answer, revision_kind: RevisionKind) -> StatusCode {
    let is_stateless = revision_kind == RevisionKind::Stateless;
    match answer.error_code {
        Some(RpcError::INVALID_REQUEST) => StatusCode::BAD_REQUEST,
        Some(RpcError::MISSING_CAPABILITY | RpcError::UNSUPPORTED_REVISION) if is_stateless => StatusCode::BAD_REQUEST,
        Some(RpcError::NO_SUCH_METHOD) if is_stateless => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}

/// Copies a `traceparent` header into the message's `_meta`, unless the message has a `traceparent` of its own.
fn copy_trace_header(headers: &HeaderMap, message: &mut Value) {
    let Some(traceparent) = headers.get("traceparent").and_then(|value| value.to_str().ok()) else {
        return;
    };
    let Some(Value::Object(params)) = message.get_mut("params") else {
        return;
    };
    if let Value::Object(request_meta) = params.entry("_meta").or_insert_with(|| JsonObject::new().into()) {
        request_meta.entry("traceparent").or_insert(traceparent.into());
    }
}

fn choose_format(options: &HttpOptions, headers: &HeaderMap, message: &Value) -> Result<ResponseFormat, HttpError> {
    let accepts_json = accepts(headers, JSON);
    let accepts_events = accepts(headers, sse::MEDIA_TYPE);
    if !accepts_json && !accepts_events {
        let reason = "Accept has to list application/json and text/event-stream";
        return Err(HttpError::new(StatusCode::NOT_ACCEPTABLE, reason));
    }
    if !accepts_events {
        return Ok(ResponseFormat::Json);
    }
    if options.json_response && accepts_json && message["method"] != "subscriptions/listen" {
        return Ok(ResponseFormat::Json);
    }
    Ok(ResponseFormat::EventStream)
}

/// Whether the request's `Accept` allows `media_type`. A request without that header accepts anything.
fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    if !headers.contains_key(ACCEPT) {
        return true;
    }
    let values = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|range| range_includes(range, media_type))
}

/// Whether a media range, such as `text/*;q=0.5`, includes `media_type`. Its parameters are ignored.
fn range_includes(range: &str, media_type: &str) -> bool {
    let range = range.split(';').next().unwrap_or_default().trim();
    range == "*/*"
        || range.eq_ignore_ascii_case(media_type)
        || range.strip_suffix('*').is_some_and(|prefix| media_type.starts_with(prefix))
}
