//! The HTTP+SSE transport of 2024-11-05: one stream from the server, and a URL to post to.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use toolcrib_core::async_trait;
use url::Url;

use super::web::{Web, next_events, read_body};
use super::{Link, Outgoing};
use crate::client::fault::Fault;
use crate::client::inbox::Inbox;
use crate::wire::headers::{JSON, has_type};
use crate::wire::sse::{self, Parser};

pub(super) struct LegacySse {
    web: Web,
    endpoint: Url,
    inbox: Arc<Inbox>,
}

impl LegacySse {
    pub async fn open(web: Web, inbox: &Arc<Inbox>) -> Result<Self, Fault> {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(sse::MEDIA_TYPE))]);
        let response = web.fetch(Method::GET, web.url(), headers, Bytes::new()).await?;
        let is_stream = has_type(response.headers(), sse::MEDIA_TYPE);
        let (mut body, mut parser) = (is_stream.then(|| response.into_body()), Parser::default());
        let announced = loop {
            let events = next_events(&mut body, &mut parser).await?;
            let events =
                events.ok_or_else(|| Fault::Unusable("announced no endpoint; is `url` its SSE stream?".into()))?;
            if let Some(event) = events.into_iter().find(|event| event.name == "endpoint") {
                break String::from_utf8_lossy(&event.data).into_owned();
            }
        };
        let endpoint =
            Web::resolve(&web.url(), &announced).map_err(|at| Fault::Unsent(format!("wants its messages at {at}")))?;

        let own = inbox.clone();
        tokio::spawn(inbox.closed.clone().run_until_cancelled_owned(async move {
            loop {
                match next_events(&mut body, &mut parser).await {
                    Ok(Some(events)) => {
                        events.iter().filter(|it| it.name.is_empty()).for_each(|it| own.receive(&it.data, None))
                    }
                    Ok(None) => return own.fail("closed its stream".into()),
                    Err(fault) => return own.fail(fault.describe(&own.options)),
                }
            }
        }));
        Ok(Self { web, endpoint, inbox: inbox.clone() })
    }
}

#[async_trait]
impl Link for LegacySse {
    fn name(&self) -> &'static str {
        "sse"
    }

    async fn send(&self, message: Outgoing<'_>) -> Result<(), Fault> {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(JSON))]);
        match self.web.fetch(Method::POST, self.endpoint.clone(), headers, message.body.into()).await {
            Ok(response) => read_body(response.into_body()).await.map(drop),
            // While its stream is open, that may as well be a tool's own status, so nothing is sent again.
            Err(fault @ Fault::Status { status: StatusCode::NOT_FOUND, .. })
                if message.revision.is_some() && message.id.is_some() =>
            {
                self.inbox.fail("has forgotten its session".into());
                Err(fault)
            }
            Err(fault) => Err(fault),
        }
    }
}
