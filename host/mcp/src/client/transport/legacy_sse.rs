//! The HTTP+SSE transport of 2024-11-05: one stream from the server, and a URL to post to.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use toolcrib_core::{Body, async_trait};
use url::Url;

use super::event_stream::{deliver_messages, next_events};
use super::http_client::{HttpClient, resolve_on_same_origin};
use super::interface::{ClientTransport, OutgoingMessage};
use crate::client::body::read_body;
use crate::client::inbox::Inbox;
use crate::client::request_error::RequestError;
use crate::wire::headers::{JSON, has_type};
use crate::wire::sse::{self, Parser};

pub(in crate::client) struct LegacySse {
    http: HttpClient,
    /// Where the server has said that messages should be posted.
    post_url: Url,
    inbox: Arc<Inbox>,
}

impl LegacySse {
    /// Opens the server's stream, waits for the URL to post to, and starts the task that reads the rest.
    pub async fn open(http: HttpClient, inbox: &Arc<Inbox>) -> Result<Self, RequestError> {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(sse::MEDIA_TYPE))]);
        let response = http.fetch(Method::GET, http.url(), headers, Bytes::new()).await?;
        if !has_type(response.headers(), sse::MEDIA_TYPE) {
            return Err(no_endpoint_error());
        }
        let mut body = Some(response.into_body());
        let mut parser = Parser::default();
        let endpoint = read_endpoint(&mut body, &mut parser).await?;
        let post_url = resolve_on_same_origin(&http.url(), &endpoint)
            .map_err(|elsewhere| RequestError::NotSent(format!("wants its messages at {elsewhere}")))?;

        tokio::spawn(inbox.closed.clone().run_until_cancelled_owned(read_messages(body, parser, inbox.clone())));
        Ok(Self { http, post_url, inbox: inbox.clone() })
    }
}

#[async_trait]
impl ClientTransport for LegacySse {
    fn name(&self) -> &'static str {
        "sse"
    }

    async fn send(&self, message: OutgoingMessage<'_>) -> Result<(), RequestError> {
        let is_request_after_handshake = message.revision.is_some() && message.id.is_some();
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(JSON))]);
        match self.http.fetch(Method::POST, self.post_url.clone(), headers, message.body.into()).await {
            Ok(response) => {
                read_body(response.into_body()).await?;
                Ok(())
            }
            Err(error) => {
                // While the stream is open, a 404 may as well be a tool's own status, so nothing is sent again.
                let is_not_found = matches!(error, RequestError::HttpStatus { status: StatusCode::NOT_FOUND, .. });
                if is_not_found && is_request_after_handshake {
                    self.inbox.fail("has forgotten its session".into());
                }
                Err(error)
            }
        }
    }
}

/// Reads the stream up to the `endpoint` event, and gives the URL in that.
async fn read_endpoint(body: &mut Option<Body>, parser: &mut Parser) -> Result<String, RequestError> {
    while let Some(events) = next_events(body, parser).await? {
        if let Some(event) = events.iter().find(|event| event.name == "endpoint") {
            return Ok(String::from_utf8_lossy(&event.data).into_owned());
        }
    }
    Err(no_endpoint_error())
}

fn no_endpoint_error() -> RequestError {
    RequestError::BadAnswer("announced no endpoint; is `url` its SSE stream?".into())
}

/// Takes the stream's messages to the inbox, and ends the connection when the stream ends.
async fn read_messages(mut body: Option<Body>, mut parser: Parser, inbox: Arc<Inbox>) {
    let reason = loop {
        match next_events(&mut body, &mut parser).await {
            Ok(Some(events)) => deliver_messages(&events, &inbox, None),
            Ok(None) => break "closed its stream".to_owned(),
            Err(error) => break error.describe(&inbox.options),
        }
    };
    inbox.fail(reason);
}
