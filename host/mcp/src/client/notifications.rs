//! The notifications of a server that belong to no call: changes to its lists and resources, and its log.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio::time::{sleep, timeout};
use toolcrib_core::json::text;
use toolcrib_core::{CancellationToken, JsonObject, ListKind, Notice};

use super::connection::Connection;
use super::inbox::NotificationHandler;
use super::lists::ListCache;
use super::options::ClientOptions;
use super::request::Request;
use super::subscriptions::Subscriptions;
use crate::wire::LISTS;

/// How long a server has to acknowledge a `subscriptions/listen` before things go on without.
const ACKNOWLEDGE_WAIT: Duration = Duration::from_secs(1);
/// The wait before listening again starts at this, and doubles each time.
const INITIAL_RETRY_WAIT: Duration = Duration::from_secs(1);
/// The longest wait before listening again.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);
/// How many notices may wait for a reader.
const MAX_WAITING_NOTICES: usize = 32;

/// Takes one server's notifications to those who want them, across connections.
pub(super) struct Notifications {
    /// Carries log messages, and changes to any list but that of tools.
    pub notices: broadcast::Sender<Notice>,
    pub subscriptions: Subscriptions,
    options: Arc<ClientOptions>,
    lists: Arc<ListCache>,
}

impl Notifications {
    pub fn new(options: Arc<ClientOptions>, lists: Arc<ListCache>) -> Self {
        let notices = broadcast::Sender::new(MAX_WAITING_NOTICES);
        Self { notices, subscriptions: Subscriptions::default(), options, lists }
    }

    /// The handler to give to a connection. Its reference is weak, so that a connection keeps none of this alive.
    pub fn handler(self: &Arc<Self>) -> NotificationHandler {
        let weak = Arc::downgrade(self);
        Arc::new(move |method: &str, params: JsonObject| {
            if let Some(notifications) = weak.upgrade() {
                notifications.handle(method, params);
            }
        })
    }

    fn handle(&self, method: &str, params: JsonObject) {
        if let Some(list) = LISTS.iter().find(|list| list.changed == method) {
            if list.kind == ListKind::Tools {
                self.lists.invalidate_tools();
            } else {
                let _ = self.notices.send(Notice::Changed(list.kind));
            }
        } else if method == "notifications/resources/updated" {
            self.subscriptions.publish_update(text(&params, "uri"));
        } else if method == "notifications/message" {
            tracing::debug!("{} logs: {}", self.options, self.options.quote(&json!(params).to_string()));
            let _ = self.notices.send(Notice::Log(params));
        }
    }

    /// Without a session, a server says that its lists have changed only if it is asked to.
    pub async fn listen_for_list_changes(self: &Arc<Self>, connection: &Arc<Connection>) {
        let mut filter = JsonObject::new();
        for list in &LISTS {
            if connection.capability(list.capability)["listChanged"] == true {
                filter.insert(list.filter.into(), true.into());
            }
        }
        if connection.is_stateless() && !filter.is_empty() {
            self.listen(connection, filter.into(), CancellationToken::new()).await;
        }
    }

    /// Keeps a `subscriptions/listen` open until `stop` is cancelled or the connection retires. Returns once the
    /// subscription has begun.
    pub async fn listen(self: &Arc<Self>, connection: &Arc<Connection>, filter: Value, stop: CancellationToken) {
        let acknowledged = CancellationToken::new();
        let listening = self.clone().keep_listening(connection.clone(), filter, acknowledged.clone());
        let retired = connection.inbox.retired.clone();
        tokio::spawn(retired.run_until_cancelled_owned(stop.run_until_cancelled_owned(listening)));
        let _ = timeout(ACKNOWLEDGE_WAIT, acknowledged.cancelled()).await;
    }

    /// Sends `subscriptions/listen` again whenever it ends, until the server refuses it.
    async fn keep_listening(
        self: Arc<Self>,
        connection: Arc<Connection>,
        filter: Value,
        acknowledged: CancellationToken,
    ) {
        let mut request = Request::new("subscriptions/listen", json!({"notifications": filter}));
        request.acknowledged = Some(acknowledged.clone());
        let mut wait = INITIAL_RETRY_WAIT;
        loop {
            let answer = connection.request(&request).await;
            // No acknowledgement can come for a request that has ended, so nobody should wait for one.
            acknowledged.cancel();
            let is_refused = answer.is_err_and(|error| error.rpc_error().is_some());
            if is_refused {
                return;
            }
            sleep(wait).await;
            wait = MAX_RETRY_WAIT.min(wait * 2);
            // A change may have gone unheard.
            self.lists.invalidate_tools();
        }
    }
}
