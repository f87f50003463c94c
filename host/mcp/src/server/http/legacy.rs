//! The HTTP+SSE transport of 2024-11-05: a session is one stream, and all answers go down it.

use futures_util::{StreamExt, stream};
use http::{Request, StatusCode};

use super::body::Incoming;
use super::response::{self, Refused, Response};
use super::routes::Site;
use super::sessions::Lease;
use super::streamable::{MAX_UNSENT, news};
use crate::server::Visitor;
use crate::server::session::Session;
use crate::wire::{Outbox, sse};

pub(super) const STREAM: &str = "/sse";
pub(super) const MESSAGES: &str = "/messages";

/// Ends the session when its stream is dropped.
struct Tether(Lease);

impl Drop for Tether {
    fn drop(&mut self) {
        self.0.end_session();
    }
}

impl Site {
    pub fn open_legacy(&self, visitor: Visitor) -> Result<Response, Refused> {
        let (session, (outlet, drain)) = (Session::new(&self.server, visitor), Outbox::new(MAX_UNSENT));
        let lease = self.sessions.add(session.clone())?;
        session.stand_by(outlet, false);
        let endpoint = sse::encode("endpoint", format!("{MESSAGES}?sessionId={}", lease.id).as_bytes());
        Ok(response::stream(stream::iter([endpoint]).chain(news(
            drain,
            async move { session.finished().await },
            Tether(lease),
        ))))
    }

    pub async fn post_legacy(&self, request: Request<Incoming>, visitor: &Visitor) -> Result<Response, Refused> {
        let (head, body) = request.into_parts();
        let json = self.read_json(&head.headers, body).await?;
        let id = head
            .uri
            .query()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .find_map(|pair| pair.strip_prefix("sessionId="));
        let missing = || {
            Refused::new(
                StatusCode::BAD_REQUEST,
                format!("there is no sessionId; post to the endpoint that {STREAM} announces"),
            )
        };
        let lease = self.sessions.lease(id.ok_or_else(missing)?, visitor)?;
        let outlet = lease.session.standing().ok_or_else(missing)?;

        // A client that does not read its answers gets no more work done.
        outlet.room().await;
        if let Some(answering) = lease.session.accept(json, Some(&outlet)) {
            lease.session.tasks.spawn(async move { outlet.send(answering.await?.bytes).await.then_some(()) });
        }
        Ok(response::empty(StatusCode::ACCEPTED))
    }
}
