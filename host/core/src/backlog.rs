//! The answers that a client has not read yet. While they take too much memory, none of its calls starts.

use std::sync::Arc;

use tokio::sync::watch;

/// Counts the bytes that wait to be written to one reader. Clones share the count.
#[derive(Debug, Clone)]
pub struct Backlog {
    bytes: Arc<watch::Sender<usize>>,
    limit: usize,
}

/// A guard for bytes that count against a [`Backlog`] until the guard is dropped.
#[derive(Debug)]
pub struct Unsent {
    backlog: Backlog,
    bytes: usize,
}

impl Backlog {
    /// Creates an empty backlog, which is full while `limit` bytes or more wait.
    pub fn new(limit: usize) -> Self {
        Self { bytes: Arc::new(watch::Sender::new(0)), limit }
    }

    /// Counts `bytes` as waiting until the guard is dropped. The bytes already exist, so they count even if they go
    /// past the limit.
    pub fn add(&self, bytes: usize) -> Unsent {
        self.bytes.send_modify(|waiting| *waiting += bytes);
        Unsent { backlog: self.clone(), bytes }
    }

    /// Whether the limit has been reached.
    pub fn is_full(&self) -> bool {
        *self.bytes.borrow() >= self.limit
    }

    /// Waits until the backlog is not full.
    pub async fn wait_for_room(&self) {
        if self.is_full() {
            // The sender lives as long as `self`, so the wait cannot fail.
            let _ = self.bytes.subscribe().wait_for(|&waiting| waiting < self.limit).await;
        }
    }

    /// Whether any other clone of this backlog, or any [`Unsent`] guard of it, still exists.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.bytes) > 1
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.backlog.bytes.send_modify(|waiting| *waiting -= self.bytes);
    }
}
