//! What those who wait for a connection can see of the task that opens it.

use std::sync::Arc;

use tokio::sync::watch;
use toolcrib_core::{CancellationToken, Result, ToolError};

use super::connection::Connection;

/// The connection, or why there is none. This is `None` while the connection is being opened.
pub(super) type Outcome = Option<Result<Arc<Connection>>>;

/// One connection, from before it opens until its child has gone.
#[derive(Clone)]
pub(super) struct ConnectionAttempt {
    pub outcome: watch::Receiver<Outcome>,
    /// Cancelled when the client is disconnected or dropped.
    pub disconnected: CancellationToken,
    /// Cancelled when the connection has been closed, or has failed to open.
    pub ended: CancellationToken,
}

impl ConnectionAttempt {
    /// The connection, if it has opened and still takes requests.
    pub fn usable_connection(&self) -> Option<Arc<Connection>> {
        match &*self.outcome.borrow() {
            Some(Ok(connection)) if !connection.inbox.retired.is_cancelled() => Some(connection.clone()),
            _ => None,
        }
    }

    /// Whether the attempt has a usable connection, or may yet get one.
    pub fn is_viable(&self) -> bool {
        let is_opening = self.outcome.borrow().is_none();
        !self.disconnected.is_cancelled() && (is_opening || self.usable_connection().is_some())
    }

    pub async fn wait_for_connection(&mut self) -> Result<Arc<Connection>> {
        if let Ok(outcome) = self.outcome.wait_for(Option::is_some).await
            && let Some(result) = &*outcome
        {
            return result.clone();
        }
        Err(ToolError::internal("a connection attempt vanished"))
    }
}
