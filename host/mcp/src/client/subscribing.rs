//! Subscribing to a server's resource, and again on each new connection.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::sync::DropGuard;
use toolcrib_core::{CancellationToken, Result, Subscription, received};

use super::connection::Connection;
use super::request::Request;
use super::request_error::RequestError;
use super::supervisor::Upstream;

/// How long a server has to answer `resources/subscribe` or `resources/unsubscribe`.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// The wait after a failure to subscribe on a new connection.
const RETRY_WAIT: Duration = Duration::from_secs(1);

impl Upstream {
    /// Gives the updates of the resource `uri`. The subscription lasts until the last such stream is dropped.
    pub async fn subscribe(self: &Arc<Self>, uri: &str) -> Result<Subscription> {
        let subscription = self.notifications.subscriptions.get_or_add(uri)?;
        let updates = received(subscription.updates.subscribe());
        subscription.unsubscribe_on_drop.get_or_try_init(|| self.start_subscription(uri)).await?;
        // The closure is there only to make the stream own the subscription.
        let updates = updates.map(move |updated_uri| {
            let _owned_by_the_stream = &subscription;
            updated_uri
        });
        Ok(updates.boxed())
    }

    /// Subscribes at the server, and gives the guard whose drop unsubscribes.
    async fn start_subscription(self: &Arc<Self>, uri: &str) -> Result<DropGuard> {
        let stop = CancellationToken::new();
        let disconnected = self.disconnect_token();
        let stop_on_drop = stop.clone().drop_guard();
        let connection = self.send_subscribe(uri, &stop).await?;
        let staying_subscribed = self.clone().stay_subscribed(uri.to_owned(), connection, stop);
        tokio::spawn(disconnected.run_until_cancelled_owned(staying_subscribed));
        Ok(stop_on_drop)
    }

    /// Connects if need be and subscribes, and gives the connection that has the subscription.
    async fn send_subscribe(self: &Arc<Self>, uri: &str, stop: &CancellationToken) -> Result<Arc<Connection>> {
        let connection = self.connect().await?;
        if connection.is_stateless() {
            self.notifications.listen(&connection, json!({"resourceSubscriptions": [uri]}), stop.clone()).await;
            return Ok(connection);
        }
        let request = Request::new("resources/subscribe", json!({"uri": uri}));
        let answer = timeout(ANSWER_TIMEOUT, connection.request(&request)).await;
        let error = match answer {
            Ok(Ok(_)) => return Ok(connection),
            Ok(Err(error)) => error,
            Err(_) => RequestError::NoAnswer("did not answer resources/subscribe".into()),
        };
        Err(error.into_tool_error(&self.options))
    }

    /// Subscribes again whenever the connection retires, and unsubscribes when `stop` is cancelled.
    async fn stay_subscribed(self: Arc<Self>, uri: String, mut connection: Arc<Connection>, stop: CancellationToken) {
        while stop.run_until_cancelled(connection.inbox.retired.cancelled()).await.is_some() {
            match self.send_subscribe(&uri, &stop).await {
                Ok(next) => connection = next,
                Err(_) => sleep(RETRY_WAIT).await,
            }
        }
        // A stateless subscription has ended with its request. In a session, somebody may have subscribed anew.
        if connection.is_stateless() || self.notifications.subscriptions.contains(&uri) {
            return;
        }
        let request = Request::new("resources/unsubscribe", json!({"uri": uri}));
        let _ = timeout(ANSWER_TIMEOUT, connection.request(&request)).await;
    }
}
