//! The HTTP+SSE transport of 2024-11-05: a session is one stream, and all answers go down it.

use futures_util::{StreamExt, stream};
use http::{Request, StatusCode, Uri};

use super::body::RequestBody;
use super::event_streams::{MAX_UNSENT, session_events};
use super::paths::{LEGACY_MESSAGES, LEGACY_STREAM};
use super::response::{self, HttpError, Response};
use super::sessions::SessionLease;
use super::sign_in::SignIn;
use super::state::HttpState;
use crate::server::dispatch;
use crate::server::notifications::{self, StrayLogs};
use crate::server::session::Access;
use crate::wire::{Outbox, sse};

struct EndSessionOnDrop {
    lease: SessionLease,
}

impl Drop for EndSessionOnDrop {
    fn drop(&mut self) {
        self.lease.end_session();
    }
}

/// Starts a session, which ends with its stream. The stream's first event tells the client where to post its messages.
pub(super) fn open_stream(state: &HttpState, access: Access, sign_in: SignIn) -> Result<Response, HttpError> {
    let (outbox, drain) = Outbox::new(MAX_UNSENT);
    let session = state.server.new_session_on_stream(access, &outbox);
    let lease = state.sessions.add(session.clone())?;
    notifications::open_stream(&state.server, &session, outbox, StrayLogs::Discard);
    let endpoint_event = sse::encode("endpoint", format!("{LEGACY_MESSAGES}?sessionId={}", lease.id).as_bytes());

    let server = state.server.clone();
    let end = async move {
        tokio::select! {
            () = server.session_finished(&session) => {}
            () = sign_in.withdrawn() => {}
        }
    };
    let events = session_events(drain, Box::pin(end), EndSessionOnDrop { lease });
    Ok(response::event_stream(stream::iter([endpoint_event]).chain(events)))
}

/// Takes a message or a batch, whose answer will go down the session's stream.
pub(super) async fn post(
    state: &HttpState,
    request: Request<RequestBody>,
    access: &Access,
    sign_in: SignIn,
) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    let message = state.body_reader.read_json(&head.headers, body).await?;
    let session_id = session_id_in_query(&head.uri).ok_or_else(no_session_id)?;
    let lease = state.sessions.lease(session_id, access)?;
    let outbox = lease.session.notification_outbox().ok_or_else(no_session_id)?;

    // A client that does not read its answers gets no more work done.
    outbox.wait_for_room().await;
    let id = message["id"].clone();
    if let Some(pending) = dispatch::accept(&state.server, &lease.session, message, Some(&outbox)) {
        lease.session.spawn_answer(sign_in.answer_unless_withdrawn(id, pending), outbox);
    }
    Ok(response::empty(StatusCode::ACCEPTED))
}

fn session_id_in_query(uri: &Uri) -> Option<&str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix("sessionId="))
}

fn no_session_id() -> HttpError {
    let message = format!("there is no sessionId; post to the endpoint that {LEGACY_STREAM} announces");
    HttpError::new(StatusCode::BAD_REQUEST, message)
}
