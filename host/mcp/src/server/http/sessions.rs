//! Keeps sessions by their IDs, and ends those that are no longer used.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;
use toolcrib_core::Caller;

use super::response::HttpError;
use crate::server::session::{Access, Session};
use crate::wire::random_id;

/// The longest that an expired session takes up room.
const MAX_SWEEP_INTERVAL: Duration = Duration::from_secs(30);
/// However short the session timeout is, expired sessions are looked for no more often than this.
const MIN_SWEEP_INTERVAL: Duration = Duration::from_millis(100);

/// The sessions of one server. Clones share them.
#[derive(Clone)]
pub(super) struct Sessions {
    by_id: Arc<Mutex<HashMap<String, SessionEntry>>>,
    limit: usize,
    timeout: Duration,
}

struct SessionEntry {
    session: Arc<Session>,
    last_used: Instant,
    /// How many of the session's requests and streams are open.
    leases: usize,
}

impl SessionEntry {
    fn caller(&self) -> &Caller {
        &self.session.access.identity.caller
    }
}

/// Keeps a session from expiring. The session's timeout runs from when its last lease is dropped.
pub(super) struct SessionLease {
    pub session: Arc<Session>,
    pub id: String,
    sessions: Sessions,
}

impl Sessions {
    pub fn new(limit: usize, timeout: Duration) -> Self {
        Self { by_id: Arc::default(), limit, timeout }
    }

    /// Gives `session` an ID. At the limit, a session of a caller that has more than its share is ended to make room.
    pub fn add(&self, session: Arc<Session>) -> Result<SessionLease, HttpError> {
        let id = random_id();
        let mut entries = self.by_id.lock();
        if entries.len() >= self.limit {
            let evicted_id = session_to_evict(&entries, &session.access.identity.caller);
            let Some(evicted) = evicted_id.and_then(|id| entries.remove(&id)) else {
                return Err(HttpError::overloaded("sessions"));
            };
            evicted.session.end();
        }
        entries.insert(id.clone(), SessionEntry { session: session.clone(), last_used: Instant::now(), leases: 1 });
        Ok(SessionLease { session, id, sessions: self.clone() })
    }

    /// Finds a session. To anyone but the caller who began it, with the same rights and on the same path, there is no
    /// such session.
    pub fn lease(&self, id: &str, access: &Access) -> Result<SessionLease, HttpError> {
        let mut entries = self.by_id.lock();
        let Some(entry) = entries.get_mut(id) else {
            return Err(no_such_session());
        };
        let has_same_access = entry.session.access == *access;
        if !has_same_access || self.has_expired(entry) {
            return Err(no_such_session());
        }
        entry.leases += 1;
        Ok(SessionLease { session: entry.session.clone(), id: id.into(), sessions: self.clone() })
    }

    /// Ends expired sessions from time to time. This function never returns.
    pub async fn sweep_forever(&self) {
        let interval = self.timeout.clamp(MIN_SWEEP_INTERVAL, MAX_SWEEP_INTERVAL);
        loop {
            tokio::time::sleep(interval).await;
            let expired: Vec<_> = self.by_id.lock().extract_if(|_, entry| self.has_expired(entry)).collect();
            for (_, entry) in &expired {
                entry.session.end();
            }
        }
    }

    fn has_expired(&self, entry: &SessionEntry) -> bool {
        entry.leases == 0 && entry.last_used.elapsed() >= self.timeout
    }
}

/// Finds the least used session of the caller that has the most sessions. Returns `None` unless that caller would be
/// left with at least as many as `newcomer` will have.
fn session_to_evict(entries: &HashMap<String, SessionEntry>, newcomer: &Caller) -> Option<String> {
    let mut counts = HashMap::<&Caller, usize>::new();
    for entry in entries.values() {
        *counts.entry(entry.caller()).or_default() += 1;
    }
    let (&largest_holder, &largest_count) = counts.iter().max_by_key(|(_, count)| **count)?;
    let left_to_holder = largest_count - 1;
    let newcomer_will_have = counts.get(newcomer).unwrap_or(&0) + 1;
    if left_to_holder < newcomer_will_have {
        return None;
    }
    let candidates = entries.iter().filter(|(_, entry)| entry.caller() == largest_holder);
    let (id, _) = candidates.min_by_key(|(_, entry)| (entry.leases, entry.last_used))?;
    Some(id.clone())
}

fn no_such_session() -> HttpError {
    let message = "there is no such session, or it has ended; start a new one with `initialize`";
    HttpError::new(StatusCode::NOT_FOUND, message)
}

impl SessionLease {
    pub fn end_session(&self) {
        self.sessions.by_id.lock().remove(&self.id);
        self.session.end();
    }
}

impl Drop for SessionLease {
    fn drop(&mut self) {
        if let Some(entry) = self.sessions.by_id.lock().get_mut(&self.id) {
            entry.leases -= 1;
            entry.last_used = Instant::now();
        }
    }
}
