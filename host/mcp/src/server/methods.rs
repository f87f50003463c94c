//! Answers each of a client's requests, by its method.

use std::sync::Arc;

use serde_json::Value;
use toolcrib_core::json::field;
use toolcrib_core::{JsonObject, Listed, ToolError};

use super::answer::Outcome;
use super::logging::parse_log_level;
use super::params::{no_such_method, required_string};
use super::requester::Requester;
use super::session::Session;
use super::shared::Server;
use super::{calls, handshake, notifications, results};
use crate::wire::{LISTS, ListNames, Outbox, Revision, RpcError, bridge, meta};

/// Answers any request but `initialize`. What the server says to the client meanwhile goes to `outbox`.
pub(super) async fn answer(
    server: &Server,
    session: &Arc<Session>,
    id: &Value,
    method: &str,
    mut params: JsonObject,
    outbox: Option<Outbox>,
) -> Outcome {
    // A plain ping needs no handshake, and does not wait for the client to read its other answers.
    if method == "ping" && field(&params, "_meta").get(meta::REVISION).is_none() {
        return Ok(JsonObject::new());
    }
    session.backlog.wait_for_room().await;

    let requester = Requester::new(session, &mut params, outbox)?;
    let revision = requester.revision;
    let has_handshake = !revision.is_stateless();
    let result = match method {
        "tools/call" | "resources/read" | "prompts/get" | "completion/complete" => {
            calls::answer(server, session, method, params, requester).await?
        }
        "server/discover" if revision.is_stateless() => handshake::discover(server, session, revision),
        "subscriptions/listen" if revision.is_stateless() => {
            let outbox = requester.channel.into_inner().outbox;
            notifications::listen(server, session, id, field(&params, "notifications"), outbox).await?
        }
        "resources/subscribe" if has_handshake => {
            let uri = required_string(&params, "uri", method)?;
            let subscribed = notifications::subscribe(server, session, uri).await;
            subscribed.map_err(|refusal| results::refusal_to_error(refusal, revision))?;
            JsonObject::new()
        }
        "resources/unsubscribe" if has_handshake => {
            notifications::unsubscribe(session, required_string(&params, "uri", method)?);
            JsonObject::new()
        }
        "logging/setLevel" if has_handshake => {
            let level = parse_log_level(field(&params, "level"))?;
            session.state.lock().log_level = Some(level);
            JsonObject::new()
        }
        "ping" if has_handshake => JsonObject::new(),
        _ => {
            let Some(list) = LISTS.iter().find(|list| list.method == method) else {
                return Err(no_such_method(method));
            };
            list_page(server, session, list, &params, revision).await?
        }
    };
    Ok(results::with_required_fields(result, &server.server_info, revision))
}

/// Answers a request from a client that has `limit` requests in flight already.
pub(super) fn refuse_over_limit(
    server: &Server,
    session: &Arc<Session>,
    method: &str,
    mut params: JsonObject,
    limit: usize,
) -> Outcome {
    let revision = Requester::new(session, &mut params, None)?.revision;
    let message = format!("this client has {limit} requests under way; wait for one to end");
    let error = ToolError::limit("concurrency", message).before_start();
    let result = results::call_outcome(method, Err(error.into()), revision)?;
    Ok(results::with_required_fields(result, &server.server_info, revision))
}

/// Answers a request for a page of the tools, resources, resource templates or prompts.
async fn list_page(
    server: &Server,
    session: &Session,
    list: &ListNames,
    params: &JsonObject,
    revision: Revision,
) -> Outcome {
    let cursor = match field(params, "cursor") {
        Value::Null => None,
        Value::String(cursor) if cursor.is_empty() => None,
        Value::String(cursor) => Some(cursor.as_str()),
        _ => return Err(RpcError::invalid_params("`cursor` has to be a `nextCursor` of this list")),
    };
    let context = server.session_context(session, session.ended.clone());
    let listed = server.service.list(list.kind, cursor, &context).await;
    let Listed { mut items, next_cursor, .. } =
        listed.map_err(|refusal| results::refusal_to_error(refusal, revision))?;
    for item in &mut items {
        bridge::fit_definition(list.kind, item, revision);
    }

    let mut result = JsonObject::new();
    result.insert(list.field.into(), items.into());
    if let Some(cursor) = next_cursor {
        result.insert("nextCursor".into(), cursor.into());
    }
    if revision.is_stateless() {
        return Ok(results::with_cache_hints(result));
    }
    Ok(result)
}
