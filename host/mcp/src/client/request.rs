//! A request to a server, and how it is put on the wire.

use http::HeaderName;
use serde::Serialize;
use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::{CallContext, CancellationToken, JsonObject, Peer};

use super::transport::OutgoingMessage;
use crate::Revision;
use crate::wire::{encode, headers, meta};

#[derive(Default)]
pub(super) struct Request<'a> {
    pub method: &'a str,
    pub params: JsonObject,
    /// A tool's arguments. They are kept out of `params` because they may be too large to copy.
    pub arguments: Option<&'a JsonObject>,
    /// The arguments that the tool wants in HTTP headers too.
    pub mirrored_headers: Vec<(HeaderName, String)>,
    /// The call that the request is made for. Our own requests, such as lists and pings, have none.
    pub context: Option<&'a CallContext>,
    /// Cancelled when the server acknowledges a subscription.
    pub acknowledged: Option<CancellationToken>,
    /// The revision to speak during the handshake, before one has been negotiated.
    pub handshake_revision: Option<Revision>,
}

/// The `params` of a request as they are sent.
#[derive(Serialize)]
struct WireParams<'a> {
    #[serde(flatten)]
    params: &'a JsonObject,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a JsonObject>,
    #[serde(rename = "_meta", skip_serializing_if = "JsonObject::is_empty")]
    meta: JsonObject,
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, params: Value) -> Self {
        Self { method, params: fields(params), ..Self::default() }
    }

    /// The client behind the call that the request is made for.
    pub fn peer(&self) -> Option<&'a dyn Peer> {
        self.context?.peer()
    }

    pub fn to_message(&self, id: u64, negotiated_revision: Option<Revision>) -> OutgoingMessage<'_> {
        let revision = negotiated_revision.or(self.handshake_revision);
        let params =
            WireParams { params: &self.params, arguments: self.arguments, meta: self.build_meta(id, revision) };
        OutgoingMessage {
            body: encode::request(id, self.method, &params),
            id: Some(id),
            revision,
            method: self.method,
            subject: headers::subject(self.method, &self.params),
            mirrored_headers: &self.mirrored_headers,
        }
    }

    fn build_meta(&self, id: u64, revision: Option<Revision>) -> JsonObject {
        let peer = self.peer();
        let mut entries = peer.map(|peer| peer.trace().clone()).unwrap_or_default();
        if let Some(context) = self.context {
            if let Some(span) = context.span()
                && span.is_exported
            {
                entries.insert("traceparent".into(), span.traceparent().into());
            }
            // Progress is asked for even if nobody listens, since it renews the time limit.
            entries.insert(meta::PROGRESS_TOKEN.into(), id.into());
        }
        // Without a session, each request carries what a handshake would have said.
        if let Some(revision) = revision
            && revision.is_stateless()
        {
            entries.insert(meta::REVISION.into(), json!(revision));
            entries.insert(meta::CLIENT_INFO.into(), client_info());
            entries.insert(meta::CAPABILITIES.into(), self.client_capabilities());
            if let Some(level) = peer.and_then(Peer::log_level) {
                entries.insert(meta::LOG_LEVEL.into(), json!(level));
            }
        }
        entries
    }

    /// A call declares what its client can do, and our own requests declare everything.
    fn client_capabilities(&self) -> Value {
        let Some(context) = self.context else { return all_client_capabilities() };
        match context.peer() {
            Some(peer) => peer.capabilities().clone().into(),
            None => json!({}),
        }
    }
}

/// Every capability that a client could have. Which of them a call's client has is known only when the server asks.
pub(super) fn all_client_capabilities() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}})
}

pub(super) fn client_info() -> Value {
    json!({"name": "toolcrib", "version": env!("CARGO_PKG_VERSION")})
}
