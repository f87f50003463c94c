//! Notifications that belong to no request: changed lists, changed resources, and stray log messages.
//!
//! A client with a session gets them on the session's notification stream, and follows resources with
//! `resources/subscribe`. A client without a handshake asks for them with `subscriptions/listen`.

use std::future::ready;
use std::sync::{Arc, Weak};

use futures_util::future::join_all;
use futures_util::stream::{self, BoxStream, StreamExt};
use serde_json::{Value, json};
use toolcrib_core::json::fields;
use toolcrib_core::{CancellationToken, JsonObject, ListKind, Notice, Refusal, Subscription, ToolError};

use super::answer::Outcome;
use super::logging::send_log_message;
use super::session::{NotificationStream, Session};
use super::shared::Server;
use crate::wire::{LISTS, Outbox, RpcError, encode, meta, names};

/// The most resources that one session, or one `subscriptions/listen`, follows.
const MAX_SUBSCRIPTIONS: usize = 256;

/// What becomes of log messages that belong to no request. Such a message could be about anybody's call, so it is sent
/// only to a client that is the server's only one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StrayLogs {
    Forward,
    Discard,
}

struct Notification {
    method: &'static str,
    params: Value,
}

impl Notification {
    fn list_changed(kind: ListKind) -> Self {
        Self { method: names(kind).changed, params: json!({}) }
    }

    fn resource_updated(uri: &str) -> Self {
        Self { method: "notifications/resources/updated", params: json!({"uri": uri}) }
    }

    fn encode(&self) -> Vec<u8> {
        encode::notification(self.method, &self.params)
    }
}

/// Makes `outbox` the session's notification stream, in place of any other. The token that this returns is cancelled
/// when the stream is no longer wanted.
pub(super) fn open_stream(
    server: &Server,
    session: &Arc<Session>,
    outbox: Outbox,
    stray_logs: StrayLogs,
) -> CancellationToken {
    let stop = session.ended.child_token();
    let notices = server.service.notices(&server.session_context(session, stop.clone()));
    let stream = NotificationStream { outbox: outbox.clone(), _stop_when_dropped: stop.clone().drop_guard() };
    session.state.lock().notification_stream = Some(stream);

    let forwarding = forward_notices(notices, Arc::downgrade(session), outbox, stray_logs);
    tokio::spawn(stop.clone().run_until_cancelled_owned(forwarding));
    stop
}

async fn forward_notices(
    mut notices: BoxStream<'static, Notice>,
    session: Weak<Session>,
    outbox: Outbox,
    stray_logs: StrayLogs,
) {
    while let Some(notice) = notices.next().await {
        let Some(session) = session.upgrade() else { return };
        // A client without a handshake has to ask for notifications.
        if session.handshake.get().is_none() {
            continue;
        }
        match notice {
            Notice::Changed(kind) => {
                outbox.offer(Notification::list_changed(kind).encode());
            }
            Notice::Log(message) if stray_logs == StrayLogs::Forward => {
                send_log_message(&outbox, session.log_level(), message);
            }
            _ => {}
        }
    }
}

/// Carries out `resources/subscribe`.
pub(super) async fn subscribe(server: &Server, session: &Arc<Session>, uri: &str) -> Result<(), Refusal> {
    if !server.keeps_sessions() {
        let message = "this server keeps no sessions; follow resources with `subscriptions/listen`";
        return Err(Refusal::BadRequest(message.into()));
    }
    let stop = session.ended.child_token();
    let updates = server.service.subscribe(uri, &server.session_context(session, stop.clone())).await?;

    let mut state = session.state.lock();
    if state.subscriptions.len() >= MAX_SUBSCRIPTIONS && !state.subscriptions.contains_key(uri) {
        return Err(ToolError::limit("subscriptions", too_many_subscriptions()).into());
    }
    state.subscriptions.insert(uri.into(), stop.clone().drop_guard());
    tokio::spawn(stop.run_until_cancelled_owned(forward_updates(updates, Arc::downgrade(session))));
    Ok(())
}

/// Carries out `resources/unsubscribe`.
pub(super) fn unsubscribe(session: &Session, uri: &str) {
    session.state.lock().subscriptions.remove(uri);
}

async fn forward_updates(mut updates: Subscription, session: Weak<Session>) {
    while let Some(uri) = updates.next().await {
        if let Some(session) = session.upgrade()
            && let Some(outbox) = session.notification_outbox()
        {
            outbox.offer(Notification::resource_updated(&uri).encode());
        }
    }
}

/// Answers `subscriptions/listen`, whose `filter` says what the client wants to hear of. The answer comes only when the
/// server stops.
pub(super) async fn listen(
    server: &Server,
    session: &Session,
    id: &Value,
    filter: &Value,
    outbox: Option<Outbox>,
) -> Outcome {
    let Some(outbox) = outbox else {
        return Err(RpcError::invalid_request("`subscriptions/listen` needs `Accept: text/event-stream`"));
    };
    let uris = requested_uris(filter);
    if uris.len() > MAX_SUBSCRIPTIONS {
        return Err(RpcError::invalid_params(too_many_subscriptions()));
    }

    let context = server.session_context(session, session.ended.clone());
    let notices = server.service.notices(&context);
    let mut lists = requested_lists(filter);
    if !server.service.info(&context).announces_tools {
        lists.retain(|&kind| kind != ListKind::Tools);
    }

    // A resource that cannot be followed is left out of the acknowledgement.
    let attempts = join_all(uris.iter().map(|uri| server.service.subscribe(uri, &context))).await;
    let mut followed_uris = Vec::new();
    let mut subscriptions = Vec::new();
    for (uri, attempt) in uris.into_iter().zip(attempts) {
        if let Ok(subscription) = attempt {
            followed_uris.push(uri);
            subscriptions.push(subscription);
        }
    }

    let acknowledgement = acknowledge(&lists, &followed_uris);
    let mut notifications = merge_notifications(acknowledgement, notices, lists, subscriptions);
    let subscription_meta = json!({meta::SUBSCRIPTION: id});
    while let Some(Some(mut notification)) = server.closing.run_until_cancelled(notifications.next()).await {
        notification.params["_meta"] = subscription_meta.clone();
        outbox.send(notification.encode()).await;
    }
    Ok(fields(json!({"_meta": subscription_meta})))
}

fn requested_uris(filter: &Value) -> Vec<&str> {
    match filter["resourceSubscriptions"].as_array() {
        Some(uris) => uris.iter().filter_map(Value::as_str).collect(),
        None => Vec::new(),
    }
}

fn requested_lists(filter: &Value) -> Vec<ListKind> {
    LISTS.iter().filter(|list| filter[list.filter] == true).map(|list| list.kind).collect()
}

/// Tells the client which of the notifications that it has asked for it will get.
fn acknowledge(lists: &[ListKind], uris: &[&str]) -> Notification {
    let mut agreed = JsonObject::new();
    for &kind in lists {
        agreed.insert(names(kind).filter.into(), true.into());
    }
    if !uris.is_empty() {
        agreed.insert("resourceSubscriptions".into(), json!(uris));
    }
    Notification { method: "notifications/subscriptions/acknowledged", params: json!({"notifications": agreed}) }
}

/// Yields `acknowledgement`, and then the changes to `lists` and to the resources of `subscriptions` as they come.
fn merge_notifications(
    acknowledgement: Notification,
    notices: BoxStream<'static, Notice>,
    lists: Vec<ListKind>,
    subscriptions: Vec<Subscription>,
) -> BoxStream<'static, Notification> {
    let list_changes = notices.filter_map(move |notice| match notice {
        Notice::Changed(kind) if lists.contains(&kind) => ready(Some(Notification::list_changed(kind))),
        _ => ready(None),
    });
    let resource_updates = stream::select_all(subscriptions).map(|uri| Notification::resource_updated(&uri));
    stream::iter([acknowledgement]).chain(stream::select(list_changes, resource_updates)).boxed()
}

fn too_many_subscriptions() -> String {
    format!("a client may follow only {MAX_SUBSCRIPTIONS} resources")
}
