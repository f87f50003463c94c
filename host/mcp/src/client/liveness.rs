//! Noticing that a server has hung.

use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::request::Request;

/// How long a server that may have hung has to answer a ping.
const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// How often the calls of a server that has missed a ping are looked at.
const CALL_POLL: Duration = Duration::from_secs(1);

/// Returns once the server has let several requests, a ping and all its pending calls go by without a message.
pub(super) async fn wait_until_hung(connection: &Connection) {
    let inbox = &connection.inbox;
    let ping_method = if connection.is_stateless() { "server/discover" } else { "ping" };
    let ping = Request::new(ping_method, json!({}));
    loop {
        inbox.requests.hang_suspected.notified().await;
        let received_before = inbox.messages_received();
        if timeout(PING_TIMEOUT, connection.request(&ping)).await.is_ok() {
            continue;
        }
        // A server that is only busy may not answer a ping either, so the calls that it has get their full time.
        let call_ids = inbox.requests.call_ids();
        while inbox.messages_received() == received_before && call_ids.iter().any(|&id| inbox.requests.is_pending(id)) {
            sleep(CALL_POLL).await;
        }
        if inbox.messages_received() == received_before {
            return;
        }
    }
}
