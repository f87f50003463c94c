//! Noticing that a server has hung.

use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::connection::{Connection, Request};

/// How long a server that may have hung has to show that it has not.
const PING_LIMIT: Duration = Duration::from_secs(10);

/// A server that is only busy may not answer a ping either, so the calls that it has get their full time.
pub(super) async fn until_hung(connection: &Connection) {
    let (inbox, ping) = (
        &connection.inbox,
        Request::new(if connection.is_stateless() { "server/discover" } else { "ping" }, json!({})),
    );
    loop {
        inbox.suspect.notified().await;
        let heard = inbox.heard();
        if timeout(PING_LIMIT, connection.request(&ping)).await.is_err() {
            let calls = inbox.calls();
            while inbox.heard() == heard && calls.iter().any(|&id| inbox.is_pending(id)) {
                sleep(PING_LIMIT / 10).await;
            }
            if inbox.heard() == heard {
                return;
            }
        }
    }
}
