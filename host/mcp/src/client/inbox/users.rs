//! Keeps the callers that share one connection apart.
//!
//! A server on stdio does not say which call a log message or a question is about, and it may speak of a call long
//! after it has answered it. So once two callers have used a connection, nothing of that kind reaches either.

use parking_lot::Mutex;
use toolcrib_core::Caller;

/// Who has used one connection.
pub(in crate::client) struct ConnectionUsers {
    /// Whether the connection has been opened for one caller, so that no other can come.
    is_for_one_caller: bool,
    seen: Mutex<Seen>,
}

/// The callers that have made requests so far.
enum Seen {
    Nobody,
    /// Without `auth`, clients and the console are all this one user.
    NotSignedIn,
    One(Caller),
    Several,
}

impl ConnectionUsers {
    pub fn new(is_for_one_caller: bool) -> Self {
        Self { is_for_one_caller, seen: Mutex::new(Seen::Nobody) }
    }

    /// Records that a request is being made for `caller`.
    pub fn record(&self, caller: &Caller) {
        let mut seen = self.seen.lock();
        match &*seen {
            Seen::Nobody if caller.is_signed_in() => *seen = Seen::One(caller.clone()),
            Seen::Nobody | Seen::NotSignedIn if !caller.is_signed_in() => *seen = Seen::NotSignedIn,
            Seen::One(only) if only == caller => {}
            _ => *seen = Seen::Several,
        }
    }

    /// Whether what the server says may be about more than one caller.
    pub fn has_several_callers(&self) -> bool {
        matches!(*self.seen.lock(), Seen::Several)
    }

    /// Whether what the server keeps of one caller, such as its roots, could reach another now or later.
    pub fn may_cross_callers(&self) -> bool {
        !self.is_for_one_caller && matches!(*self.seen.lock(), Seen::One(_) | Seen::Several)
    }
}
