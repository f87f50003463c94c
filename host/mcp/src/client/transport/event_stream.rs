//! Reading server-sent events from an HTTP body.

use toolcrib_core::Body;

use crate::client::body::next_chunk;
use crate::client::inbox::Inbox;
use crate::client::request_error::RequestError;
use crate::wire::sse::{Event, Parser};

/// The next events of a stream, at least one. Gives `None` once the stream has ended, well or badly, and `body` is
/// then `None` too.
pub(super) async fn next_events(
    body: &mut Option<Body>,
    parser: &mut Parser,
) -> Result<Option<Vec<Event>>, RequestError> {
    while let Some(open_body) = body {
        let Ok(Some(chunk)) = next_chunk(open_body).await else {
            *body = None;
            return Ok(parser.finish().map(|last| vec![last]));
        };
        let events = parser.feed(&chunk).map_err(|_| RequestError::answer_too_large())?;
        if !events.is_empty() {
            return Ok(Some(events));
        }
    }
    Ok(None)
}

/// Takes the events that carry MCP messages to the inbox. `related_request` is the request whose stream they came on.
pub(super) fn deliver_messages(events: &[Event], inbox: &Inbox, related_request: Option<u64>) {
    for event in events {
        let is_message = event.name.is_empty();
        if is_message {
            inbox.receive(&event.data, related_request);
        }
    }
}
