//! Checks the `Mcp-…` headers of a POST against its body. In a revision without a handshake the headers have to say
//! what the body does, since a proxy may have acted on them.

use http::{HeaderMap, HeaderName};
use serde_json::Value;
use toolcrib_core::json::field;
use toolcrib_core::{CancellationToken, JsonObject};

use super::response::HttpError;
use crate::server::params::unsupported_revision;
use crate::server::session::Access;
use crate::server::shared::Server;
use crate::wire::headers::{self, HeaderParam};
use crate::wire::{Revision, RpcError, meta};

/// Which kind of revision a message is in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RevisionKind {
    /// The message stands alone.
    Stateless,
    /// The message is a handshake, or comes after one.
    WithHandshake,
}

/// A header that has to repeat a part of the body.
struct ExpectedHeader {
    name: HeaderName,
    /// With no text, the header has to be absent.
    text: Option<String>,
}

impl ExpectedHeader {
    fn is_met_by(&self, headers: &HeaderMap) -> bool {
        let mut values = headers.get_all(&self.name).iter();
        let Some(value) = values.next() else {
            return self.text.is_none();
        };
        let is_repeated = values.next().is_some();
        !is_repeated && self.text.is_some() && headers::decode(value) == self.text
    }
}

/// The text of `Mcp-Protocol-Version`. A value that is not text counts as empty.
pub(super) fn revision_header(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(headers::REVISION)?;
    Some(value.to_str().unwrap_or_default())
}

/// Finds out which kind of revision `message` is in, and refuses it if its headers and its body disagree.
pub(super) async fn check(
    server: &Server,
    headers: &HeaderMap,
    message: &Value,
    access: &Access,
) -> Result<RevisionKind, HttpError> {
    let id = &message["id"];
    let request_meta = &message["params"]["_meta"];
    let revision_in_header = revision_header(headers);
    let revision_in_body = request_meta[meta::REVISION].as_str();
    if revision_in_body.is_some() && revision_in_header != revision_in_body {
        return Err(header_mismatch(id, &headers::REVISION));
    }

    let Some(stated) = revision_in_header else {
        return Ok(RevisionKind::WithHandshake);
    };
    let is_handshake = message["method"] == "initialize" && revision_in_body.is_none();
    let revision = match stated.parse::<Revision>() {
        Ok(revision) if revision.is_stateless() => revision,
        Ok(_) => return Ok(RevisionKind::WithHandshake),
        // A handshake may state an unknown revision, since it is where the two sides agree on a known one.
        Err(_) if is_handshake => return Ok(RevisionKind::WithHandshake),
        Err(_) => return Err(HttpError::bad_request(id, unsupported_revision(stated))),
    };

    let method = match message["method"].as_str() {
        Some(method) if !id.is_null() => method,
        // Only a request has to repeat its body in headers.
        _ => return Ok(RevisionKind::Stateless),
    };
    if is_handshake {
        return Ok(RevisionKind::WithHandshake);
    }
    let has_required_meta = revision_in_body.is_some() && request_meta[meta::CAPABILITIES].is_object();
    let params = match &message["params"] {
        Value::Object(params) if has_required_meta => params,
        _ => {
            let reason = format!("in {revision}, `_meta` needs `{}` and `{}`", meta::REVISION, meta::CAPABILITIES);
            return Err(HttpError::bad_request(id, RpcError::invalid_params(reason)));
        }
    };

    for expected in expected_headers(server, method, params, access).await {
        if !expected.is_met_by(headers) {
            return Err(header_mismatch(id, &expected.name));
        }
    }
    Ok(RevisionKind::Stateless)
}

/// Lists the headers that a request needs: for its method, for the name or URI that it is about, and for the arguments
/// that a direct tool wants repeated.
async fn expected_headers(server: &Server, method: &str, params: &JsonObject, access: &Access) -> Vec<ExpectedHeader> {
    let mut expected = vec![ExpectedHeader { name: headers::METHOD, text: Some(method.to_owned()) }];
    let Some(subject) = headers::subject(method, params) else {
        return expected;
    };
    expected.push(ExpectedHeader { name: headers::NAME, text: Some(subject.to_owned()) });
    if method != "tools/call" {
        return expected;
    }

    let context = server.context(access, CancellationToken::new());
    let Some(tool) = server.service.direct_tool(subject, &context).await else {
        return expected;
    };
    let args = field(params, "arguments").as_object();
    for mirror in HeaderParam::all_of(&tool).unwrap_or_default() {
        let text = args.and_then(|args| mirror.text(args));
        expected.push(ExpectedHeader { name: mirror.header, text });
    }
    expected
}

fn header_mismatch(id: &Value, header: &HeaderName) -> HttpError {
    let message = format!("the header {header} is missing, or differs from the body");
    HttpError::bad_request(id, RpcError::new(RpcError::HEADER_MISMATCH, message))
}
