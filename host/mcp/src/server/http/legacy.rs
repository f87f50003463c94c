//! The HTTP+SSE transport of 2024-11-05: a session is one stream, and all answers go down it.

use futures_util::{StreamExt, stream};
use http::{Request, StatusCode};

use super::body::Incoming;
use super::response::{self, Refused, Response};
use super::routes::Site;
use super::sessions::Lease;
use super::sign_in::SignIn;
use super::streamable::{MAX_UNSENT, news, until_withdrawn};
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
    pub fn open_legacy(&self, visitor: Visitor, sign_in: SignIn) -> Result<Response, Refused> {
        let (outlet, drain) = Outbox::new(MAX_UNSENT);
        let session = Session::on_one_stream(&self.server, visitor, &outlet);
        let lease = self.sessions.add(session.clone())?;
        session.stand_by(outlet, false);
        let endpoint = sse::encode("endpoint", format!("{MESSAGES}?sessionId={}", lease.id).as_bytes());
        let ends = async move {
            tokio::select! {
                () = session.finished() => {}
                () = sign_in.withdrawn() => {}
            }
        };
        Ok(response::stream(stream::iter([endpoint]).chain(news(drain, ends, Tether(lease)))))
    }

    pub async fn post_legacy(
        &self,
        request: Request<Incoming>,
        visitor: &Visitor,
        sign_in: SignIn,
    ) -> Result<Response, Refused> {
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
        let id = json["id"].clone();
        if let Some(answering) = lease.session.accept(json, Some(&outlet)) {
            let answering = until_withdrawn(answering, id, sign_in);
            lease.session.tasks.spawn(async move { answering.await.map(|answer| outlet.push(answer.bytes)) });
        }
        Ok(response::empty(StatusCode::ACCEPTED))
    }
}
