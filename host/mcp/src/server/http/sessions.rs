//! Sessions by their IDs, and the end of those that are no longer used.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;
use toolcrib_core::Caller;

use super::response::Refused;
use crate::server::Visitor;
use crate::server::session::Session;
use crate::wire::unguessable;

/// The longest that an expired session takes up room.
const SWEEP: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Sessions {
    all: Arc<Mutex<HashMap<String, Kept>>>,
    limit: usize,
    timeout: Duration,
}

struct Kept {
    session: Arc<Session>,
    last_used: Instant,
    /// Its requests and streams that are open.
    uses: usize,
}

/// Keeps a session from expiring. Its time runs from when the last of these is dropped.
pub(super) struct Lease {
    pub session: Arc<Session>,
    pub id: String,
    sessions: Sessions,
}

impl Sessions {
    pub fn new(limit: usize, timeout: Duration) -> Self {
        Self { all: Arc::default(), limit, timeout }
    }

    pub fn add(&self, session: Arc<Session>) -> Result<Lease, Refused> {
        let (id, mut all) = (unguessable(), self.all.lock());
        if all.len() >= self.limit {
            let evicted = to_evict(&all, &session.visitor.identity.caller).and_then(|id| all.remove(&id));
            evicted.ok_or_else(|| Refused::overloaded("sessions"))?.session.end();
        }
        all.insert(id.clone(), Kept { session: session.clone(), last_used: Instant::now(), uses: 1 });
        Ok(Lease { session, id, sessions: self.clone() })
    }

    /// To anyone but the one who began it, with the same rights and on the same path, there is no such session.
    pub fn lease(&self, id: &str, visitor: &Visitor) -> Result<Lease, Refused> {
        let mut all = self.all.lock();
        let unknown = || {
            Refused::new(
                StatusCode::NOT_FOUND,
                "there is no such session, or it has ended; start a new one with `initialize`",
            )
        };
        let kept = all
            .get_mut(id)
            .filter(|kept| !self.has_expired(kept) && kept.session.visitor == *visitor)
            .ok_or_else(unknown)?;
        kept.uses += 1;
        Ok(Lease { session: kept.session.clone(), id: id.into(), sessions: self.clone() })
    }

    /// Never ends.
    pub async fn sweep(&self) {
        loop {
            tokio::time::sleep(SWEEP.min(self.timeout).max(Duration::from_millis(100))).await;
            let expired: Vec<_> = self.all.lock().extract_if(|_, kept| self.has_expired(kept)).collect();
            expired.iter().for_each(|(_, kept)| kept.session.end());
        }
    }

    fn has_expired(&self, kept: &Kept) -> bool {
        kept.uses == 0 && kept.last_used.elapsed() >= self.timeout
    }
}

/// The least used session of the caller that has the most, if that leaves it at least as many as `newcomer` will have.
fn to_evict(all: &HashMap<String, Kept>, newcomer: &Caller) -> Option<String> {
    let mut counts = HashMap::<&Caller, usize>::new();
    for kept in all.values() {
        *counts.entry(&kept.session.visitor.identity.caller).or_default() += 1;
    }
    let (&greediest, &most) = counts.iter().max_by_key(|(_, count)| **count)?;
    if most < counts.get(newcomer).unwrap_or(&0) + 2 {
        return None;
    }
    let theirs = all.iter().filter(|(_, kept)| kept.session.visitor.identity.caller == *greediest);
    theirs.min_by_key(|(_, kept)| (kept.uses, kept.last_used)).map(|(id, _)| id.clone())
}

impl Lease {
    pub fn end_session(&self) {
        self.sessions.all.lock().remove(&self.id);
        self.session.end();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(kept) = self.sessions.all.lock().get_mut(&self.id) {
            (kept.uses, kept.last_used) = (kept.uses - 1, Instant::now());
        }
    }
}
