//! How the server introduces itself: `initialize`, and `server/discover` in the revisions that have no handshake.

use serde_json::json;
use toolcrib_core::JsonObject;
use toolcrib_core::json::{field, fields};

use super::answer::Outcome;
use super::params::{no_such_method, question_capabilities, stateless_revision};
use super::results::with_cache_hints;
use super::session::{Handshake, Session};
use super::shared::Server;
use crate::wire::{Revision, RpcError};

/// Answers `initialize`. A second handshake in a session changes nothing that the first has settled.
pub(super) fn initialize(server: &Server, session: &Session, params: &JsonObject) -> Outcome {
    if let Some(request_meta) = field(params, "_meta").as_object()
        && stateless_revision(request_meta)?.is_some()
    {
        return Err(no_such_method("initialize"));
    }
    let Some(requested) = field(params, "protocolVersion").as_str() else {
        return Err(RpcError::invalid_params("`initialize` needs a `protocolVersion`"));
    };
    let revision = match requested.parse::<Revision>() {
        Ok(revision) if !revision.is_stateless() => revision,
        _ => Revision::NEWEST_WITH_HANDSHAKE,
    };
    let handshake = session
        .handshake
        .get_or_init(|| Handshake { revision, capabilities: question_capabilities(field(params, "capabilities")) });

    let mut result = describe_server(server, session, handshake.revision);
    result.insert("protocolVersion".into(), json!(handshake.revision));
    result.insert("serverInfo".into(), server.server_info.clone());
    Ok(result)
}

/// Answers `server/discover`.
pub(super) fn discover(server: &Server, session: &Session, revision: Revision) -> JsonObject {
    let mut result = fields(json!({"supportedVersions": Revision::ALL}));
    result.extend(describe_server(server, session, revision));
    with_cache_hints(result)
}

/// Returns the server's `capabilities` and `instructions`.
fn describe_server(server: &Server, session: &Session, revision: Revision) -> JsonObject {
    let info = server.service.info(&server.session_context(session, session.ended.clone()));
    let can_notify = server.keeps_sessions() || revision.is_stateless();
    // Every capability is declared, since an upstream that has any of them may be added at any time.
    let mut capabilities = json!({
        "tools": {"listChanged": info.announces_tools && can_notify},
        "resources": {"subscribe": can_notify, "listChanged": can_notify},
        "prompts": {"listChanged": can_notify},
        "logging": {},
    });
    if revision >= Revision::V2025_03_26 {
        capabilities["completions"] = json!({});
    }
    fields(json!({"capabilities": capabilities, "instructions": info.instructions}))
}
