//! Sessions by their IDs, and the end of those that are no longer used.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;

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
            return Err(Refused::overloaded("sessions"));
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
