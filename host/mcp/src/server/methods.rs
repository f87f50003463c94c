//! What each request means, and its result in the client's revision.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcrib_core::json::{field, fields, text};
use toolcrib_core::text::clip;
use toolcrib_core::{Inquiry, JsonObject, Listed, RawFailure, Refusal, Subject, ToolError};

use super::exchange::{Ending, Retry, Work};
use super::requester::{Requester, askable, log_level, stated_revision};
use super::session::{Handshake, Outcome, Session};
use crate::Revision;
use crate::wire::{LISTS, ListNames, Outbox, RpcError, bridge, meta};

impl Session {
    pub fn initialize(self: &Arc<Self>, params: &JsonObject) -> Outcome {
        if stated_revision(&fields(field(params, "_meta").clone()))?.is_some() {
            return Err(no_such_method("initialize"));
        }
        let wanted = field(params, "protocolVersion").as_str();
        let wanted = wanted.ok_or_else(|| RpcError::invalid_params("`initialize` needs a `protocolVersion`"))?;
        let revision =
            wanted.parse().ok().filter(|it: &Revision| !it.is_stateless()).unwrap_or(Revision::NEWEST_WITH_HANDSHAKE);
        let revision = self
            .handshake
            .get_or_init(|| Handshake { revision, capabilities: askable(field(params, "capabilities")) })
            .revision;

        let mut result = self.introduction(revision);
        result.extend(fields(json!({"protocolVersion": revision, "serverInfo": self.server.identity})));
        Ok(result)
    }

    fn introduction(&self, revision: Revision) -> JsonObject {
        let info = self.server.service.info(&self.context(self.ended.clone()));
        let can_announce = self.server.keeps_sessions || revision.is_stateless();
        // An upstream that has any of these may be added at any time.
        let mut capabilities = json!({
            "tools": {"listChanged": info.announces_tools && can_announce},
            "resources": {"subscribe": can_announce, "listChanged": can_announce},
            "prompts": {"listChanged": can_announce},
            "logging": {},
        });
        if revision >= Revision::V2025_03_26 {
            capabilities["completions"] = json!({});
        }
        fields(json!({"capabilities": capabilities, "instructions": info.instructions}))
    }

    pub async fn answer(
        self: &Arc<Self>,
        id: &Value,
        method: &str,
        mut params: JsonObject,
        outlet: Option<Outbox>,
    ) -> Outcome {
        if method == "ping" && field(&params, "_meta").get(meta::REVISION).is_none() {
            return Ok(JsonObject::new());
        }
        self.backlog.room().await;
        let requester = Requester::new(self, &mut params, outlet)?;
        let revision = requester.revision;
        let result = match (method, revision.is_stateless()) {
            ("tools/call" | "resources/read" | "prompts/get" | "completion/complete", _) => {
                let retry = Retry::take(&mut params)?;
                match self.run(work(method, params)?, retry, requester).await? {
                    Ending::Asking(result) => result,
                    Ending::Done(result) => conclude(method, result, revision)?,
                }
            }
            _ if let Some(list) = LISTS.iter().find(|list| list.method == method) => {
                self.list(list, &params, revision).await?
            }
            ("server/discover", true) => cacheable(
                fields(json!({"supportedVersions": Revision::ALL}))
                    .into_iter()
                    .chain(self.introduction(revision))
                    .collect(),
            ),
            ("subscriptions/listen", true) => {
                self.listen(id, field(&params, "notifications"), requester.line.into_inner().outlet).await?
            }
            ("resources/subscribe", false) => {
                self.subscribe(required(&params, "uri", method)?).await.map_err(|it| refuse(it, revision))?
            }
            ("resources/unsubscribe", false) => {
                self.state.lock().subscriptions.remove(required(&params, "uri", method)?);
                JsonObject::new()
            }
            ("logging/setLevel", false) => {
                self.state.lock().log_level = Some(log_level(field(&params, "level"))?);
                JsonObject::new()
            }
            ("ping", false) => JsonObject::new(),
            _ => return Err(no_such_method(method)),
        };
        Ok(self.seal(result, revision))
    }

    /// The answer to a client that has `limit` requests under way already.
    pub fn turn_away(self: &Arc<Self>, method: &str, mut params: JsonObject, limit: usize) -> Outcome {
        let revision = Requester::new(self, &mut params, None)?.revision;
        let error =
            ToolError::limit("concurrency", format!("this client has {limit} requests under way; wait for one to end"));
        conclude(method, Err(error.before_start().into()), revision).map(|result| self.seal(result, revision))
    }

    async fn list(&self, list: &ListNames, params: &JsonObject, revision: Revision) -> Outcome {
        let cursor = match field(params, "cursor") {
            Value::Null => None,
            cursor => Some(
                cursor
                    .as_str()
                    .ok_or_else(|| RpcError::invalid_params("`cursor` has to be a `nextCursor` of this list"))?,
            ),
        };
        let context = self.context(self.ended.clone());
        let listed = self.server.service.list(list.kind, cursor.filter(|it| !it.is_empty()), &context).await;
        let Listed { mut items, next_cursor, .. } = listed.map_err(|refusal| refuse(refusal, revision))?;
        items.iter_mut().for_each(|item| bridge::definition(list.kind, item, revision));

        let mut result = JsonObject::from_iter([(list.field.into(), items.into())]);
        result.extend(next_cursor.map(|cursor| ("nextCursor".into(), cursor.into())));
        Ok(if revision.is_stateless() { cacheable(result) } else { result })
    }

    /// Adds what every result of a revision without a handshake carries.
    fn seal(&self, mut result: JsonObject, revision: Revision) -> JsonObject {
        if revision.is_stateless() {
            result.entry("resultType").or_insert("complete".into());
            let mut own = fields(result.shift_remove("_meta").unwrap_or_default());
            own.insert(meta::SERVER_INFO.into(), self.server.identity.clone());
            result.insert("_meta".into(), own.into());
        }
        result
    }
}

fn work(method: &str, mut params: JsonObject) -> Result<Work, RpcError> {
    let subject = match method {
        "tools/call" => {
            let args = match params.swap_remove("arguments").unwrap_or_default() {
                args @ (Value::Null | Value::Object(_)) => fields(args),
                _ => return Err(RpcError::invalid_params("the `arguments` of tools/call have to be an object")),
            };
            return Ok(Work::Call { name: required(&params, "name", method)?.into(), args });
        }
        "resources/read" => Subject::Resource(required(&params, "uri", method)?.into()),
        "prompts/get" => Subject::Prompt(required(&params, "name", method)?.into()),
        _ => match fields(params.swap_remove("ref").unwrap_or_default()) {
            about if text(&about, "type") == "ref/resource" => {
                Subject::Resource(required(&about, "uri", "its `ref`")?.into())
            }
            about => Subject::Prompt(required(&about, "name", "its `ref`")?.into()),
        },
    };
    params.retain(|key, _| matches!(&**key, "arguments" | "argument" | "context"));
    let mut inquiry = Inquiry::new(subject, params);
    inquiry.is_completion = method == "completion/complete";
    Ok(Work::Inquiry(inquiry))
}

fn conclude(method: &str, result: Result<JsonObject, Refusal>, revision: Revision) -> Outcome {
    let mut result = match result {
        Err(Refusal::Failed(error)) if method == "tools/call" => failed_call(error, revision)?,
        result => result.map_err(|refusal| refuse(refusal, revision))?,
    };
    bridge::result(&mut result, revision);
    if method == "resources/read" && revision.is_stateless() {
        return Ok(cacheable(result));
    }
    result.retain(|key, _| key != "ttlMs" && key != "cacheScope");
    Ok(result)
}

/// A direct tool's failure. Ours stays out of `structuredContent`, where it would break the tool's output schema.
fn failed_call(mut error: ToolError, revision: Revision) -> Outcome {
    let is_for_the_client = |code| {
        code == RpcError::URL_ELICITATION_REQUIRED || code == RpcError::MISSING_CAPABILITY && revision.is_stateless()
    };
    match error.raw_failure.take().map(|original| *original) {
        Some(RawFailure::Result(mut result)) => {
            result.entry("content").or_insert(json!([]));
            Ok(result)
        }
        Some(RawFailure::Error(own)) if own["code"].as_i64().is_some_and(is_for_the_client) => Err(RpcError::read(own)),
        _ => {
            let text = format!("{}: {error}", error.code);
            Ok(fields(
                json!({"content": [{"type": "text", "text": text}], "isError": true, "_meta": {"toolcrib/error": error}}),
            ))
        }
    }
}

pub(super) fn refuse(refusal: Refusal, revision: Revision) -> RpcError {
    let message = refusal.to_string();
    let mut error = match refusal {
        Refusal::BadRequest(_) => RpcError::invalid_params(message),
        Refusal::NoSuchResource(uri) => {
            RpcError::new(RpcError::NO_SUCH_RESOURCE, message).with_data(json!({"uri": uri}))
        }
        Refusal::Failed(error) => match error.raw_failure.as_deref() {
            Some(RawFailure::Error(own)) => RpcError::read(own.clone()),
            _ => RpcError::new(RpcError::INTERNAL, message).with_data(json!(error)),
        },
        _ => RpcError::new(RpcError::INTERNAL, message),
    };
    error.code = match (error.code, revision.is_stateless()) {
        (RpcError::NO_SUCH_RESOURCE, true) => RpcError::INVALID_PARAMS,
        (RpcError::INVALID_PARAMS, false) if error.data.as_ref().is_some_and(|data| data["uri"].is_string()) => {
            RpcError::NO_SUCH_RESOURCE
        }
        // Between us and an upstream these mean something, but the client has done nothing of the kind.
        (
            RpcError::HEADER_MISMATCH
            | RpcError::UNSUPPORTED_REVISION
            | RpcError::NO_SUCH_METHOD
            | RpcError::PARSE
            | RpcError::INVALID_REQUEST,
            _,
        )
        | (RpcError::MISSING_CAPABILITY, false) => RpcError::INTERNAL,
        (code, _) => code,
    };
    error
}

/// Anything here may change at any moment, and may differ from one caller to the next.
fn cacheable(mut result: JsonObject) -> JsonObject {
    let ttl = field(&result, "ttlMs").as_u64().unwrap_or(0);
    result.extend(fields(json!({"ttlMs": ttl, "cacheScope": "private"})));
    result
}

fn required<'a>(params: &'a JsonObject, key: &str, of: &str) -> Result<&'a str, RpcError> {
    field(params, key)
        .as_str()
        .ok_or_else(|| RpcError::invalid_params(format!("{of} needs a `{key}` that is a string")))
}

fn no_such_method(method: &str) -> RpcError {
    RpcError::new(
        RpcError::NO_SUCH_METHOD,
        format!("there is no method `{}` in this revision of MCP", clip(method, 100)),
    )
}
