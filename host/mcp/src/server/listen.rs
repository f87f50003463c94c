//! News that belongs to no request: changed lists, changed resources, and stray log messages.

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::{CancellationToken, JsonObject, ListKind, LogLevel, Notice, Refusal, ToolError};

use super::requester::log;
use super::session::{Outcome, Session};
use crate::wire::{LISTS, Outbox, RpcError, encode, meta, names};

/// The most resources that one session, or one `subscriptions/listen`, follows.
const MAX_SUBSCRIPTIONS: usize = 256;
const UPDATED: &str = "notifications/resources/updated";

impl Session {
    /// Makes `outlet` the stream for news, in place of any other. A stray log message could be about
    /// anybody's call, so only a client that `is_alone` is sent those. The token is cancelled when
    /// the stream is no longer wanted.
    pub fn stand_by(self: &Arc<Self>, outlet: Outbox, is_alone: bool) -> CancellationToken {
        let (stop, session) = (self.ended.child_token(), Arc::downgrade(self));
        let mut notices = self.server.service.notices(&self.context(stop.clone()));
        self.state.lock().standing = Some((outlet.clone(), stop.clone().drop_guard()));
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Some((notice, session)) = notices.next().await.zip(session.upgrade()) {
                match notice {
                    // A client without a handshake has to ask for news.
                    _ if session.handshake.get().is_none() => {}
                    Notice::Changed(kind) => drop(outlet.offer(encode::notification(names(kind).changed, &json!({})))),
                    Notice::Log(message) if is_alone => {
                        log(&outlet, session.state.lock().log_level.or(Some(LogLevel::Info)), message)
                    }
                    _ => {}
                }
            }
        }));
        stop
    }

    pub fn standing(&self) -> Option<Outbox> {
        self.state.lock().standing.as_ref().map(|(outlet, _)| outlet.clone()).filter(|outlet| !outlet.is_closed())
    }

    /// `resources/subscribe`.
    pub async fn subscribe(self: &Arc<Self>, uri: &str) -> Result<JsonObject, Refusal> {
        if !self.server.keeps_sessions {
            return Err(Refusal::BadRequest(
                "this server keeps no sessions; follow resources with `subscriptions/listen`".into(),
            ));
        }
        let (stop, session) = (self.ended.child_token(), Arc::downgrade(self));
        let mut updates = self.server.service.subscribe(uri, &self.context(stop.clone())).await?;
        let mut state = self.state.lock();
        if state.subscriptions.len() >= MAX_SUBSCRIPTIONS && !state.subscriptions.contains_key(uri) {
            return Err(ToolError::limit("subscriptions", too_many()).into());
        }
        state.subscriptions.insert(uri.into(), stop.clone().drop_guard());
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            while let Some(uri) = updates.next().await {
                session
                    .upgrade()
                    .and_then(|it| it.standing())
                    .map(|it| it.offer(encode::notification(UPDATED, &json!({"uri": uri}))));
            }
        }));
        Ok(JsonObject::new())
    }

    /// `subscriptions/listen`. It ends only when the server does.
    pub async fn listen(&self, id: &Value, filter: &Value, outlet: Option<Outbox>) -> Outcome {
        let outlet = outlet
            .ok_or_else(|| RpcError::invalid_request("`subscriptions/listen` needs `Accept: text/event-stream`"))?;
        let uris: Vec<_> =
            filter["resourceSubscriptions"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        if uris.len() > MAX_SUBSCRIPTIONS {
            return Err(RpcError::invalid_params(too_many()));
        }
        let (service, context) = (&self.server.service, self.context(self.ended.clone()));
        let (notices, announces_tools) = (service.notices(&context), service.info(&context).announces_tools);
        let is_wanted = |kind| filter[names(kind).filter] == true && (kind != ListKind::Tools || announces_tools);
        let subscriptions = join_all(uris.iter().map(|uri| service.subscribe(uri, &context))).await;
        let (uris, updates): (Vec<_>, Vec<_>) =
            uris.into_iter().zip(subscriptions).filter_map(|(uri, it)| Some((uri, it.ok()?))).unzip();

        let mut agreed: JsonObject =
            LISTS.iter().filter(|it| is_wanted(it.kind)).map(|it| (it.filter.into(), true.into())).collect();
        agreed.extend((!uris.is_empty()).then(|| ("resourceSubscriptions".into(), json!(uris))));
        let changes = notices.filter_map(|notice| {
            std::future::ready(match notice {
                Notice::Changed(kind) if is_wanted(kind) => Some((names(kind).changed, json!({}))),
                _ => None,
            })
        });
        let news = stream::select(changes, stream::select_all(updates).map(|uri| (UPDATED, json!({"uri": uri}))));
        let mut news = stream::iter([("notifications/subscriptions/acknowledged", json!({"notifications": agreed}))])
            .chain(news)
            .boxed();

        let tag = json!({meta::SUBSCRIPTION: id});
        while let Some(Some((method, mut params))) = self.server.closing.run_until_cancelled(news.next()).await {
            params["_meta"] = tag.clone();
            outlet.send(encode::notification(method, &params)).await;
        }
        Ok(fields(json!({"_meta": tag})))
    }
}

fn too_many() -> String {
    format!("a client may follow only {MAX_SUBSCRIPTIONS} resources")
}
