//! Giving out a server's lists, and deciding when the server has to be connected for that.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;
use toolcrib_core::{JsonObject, ListKind, Result};

use super::lists::ToolList;
use super::supervisor::Upstream;

/// How long a command waits for a stale list to be read again.
const REFRESH_WAIT: Duration = Duration::from_secs(5);
/// How many servers are started at once only to check their lists.
const MAX_STARTS_FOR_LISTS: usize = 4;

static STARTS_FOR_LISTS: Semaphore = Semaphore::const_new(MAX_STARTS_FOR_LISTS);

impl Upstream {
    /// The tools from memory, or else from the disk, or else from the server.
    pub async fn list_tools(self: &Arc<Self>) -> Result<Arc<ToolList>> {
        if self.lists.known_tools().is_none() {
            self.lists.load_saved_tools().await;
            if self.options.waits_for_fresh_list && self.lists.are_tools_stale() {
                // If the server is down or slow, the saved list is still the best that there is.
                let _ = timeout(REFRESH_WAIT, self.connect()).await;
            }
        }
        loop {
            if let Some(list) = self.lists.known_tools() {
                return Ok(list);
            }
            // Connecting reads the tools.
            self.connect().await?;
        }
    }

    /// The resources, templates or prompts. With `afresh` they are read again if there is a connection. The server is
    /// connected only for a list that has never been read.
    pub async fn list_items(self: &Arc<Self>, kind: ListKind, afresh: bool) -> Result<Arc<[JsonObject]>> {
        let is_offered = self.list_tools().await?.server_offers(kind);
        if !is_offered {
            return Ok(Arc::default());
        }
        let known = self.lists.known_or_saved_items(kind).await;
        let connection = if afresh && let Some(connection) = self.current_connection() {
            connection
        } else if let Some(items) = known {
            return Ok(self.lists.get_or_insert_items(kind, items));
        } else {
            self.connect().await?
        };
        let read = self.lists.read_items(&connection, kind, known.unwrap_or_default()).await;
        read.map_err(|error| error.into_tool_error(&self.options))
    }

    /// Has stale tools read again in the background. A server that is not running is started for that.
    pub fn revalidate_tools(self: &Arc<Self>) {
        let is_connected = self.current_connection().is_some();
        if !self.lists.claim_revalidation(is_connected) {
            return;
        }
        if is_connected {
            self.lists.invalidate_tools();
        } else {
            tokio::spawn(self.clone().connect_only_to_list());
        }
    }

    /// Makes sure that the server has been asked for its tools in this run, and waits for any reading that is due.
    pub async fn confirm_tools(self: &Arc<Self>) {
        if !self.lists.has_asked_server() || self.lists.known_tools().is_none() {
            let _ = self.connect().await;
            return;
        }
        self.revalidate_tools();
        if let Some(connection) = self.current_connection() {
            self.lists.read_tools_if_invalidated(&connection).await;
        }
    }

    /// Connects, which reads the tools, and leaves nothing running unless somebody has wanted the connection meanwhile.
    async fn connect_only_to_list(self: Arc<Self>) {
        let _permit = STARTS_FOR_LISTS.acquire().await;
        if self.current_connection().is_some() {
            return;
        }
        // `connect` sets `last_used` when it is first polled, and `join!` polls in order, so this reads that very time.
        let (connected, used_by_us_at) = futures_util::join!(self.connect(), async { self.last_used() });
        if let Ok(connection) = connected
            && self.last_used() == used_by_us_at
        {
            connection.close().await;
        }
    }
}
