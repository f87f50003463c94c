//! Keeps the callers that share one connection apart.
//!
//! A server on stdio does not say which call a log message or a question is about, and it may speak of a call long
//! after it has answered it. So once two callers have used a connection, nothing of that kind reaches either.

use parking_lot::Mutex;
use toolcrib_core::Caller;

/// Who has used one connection.
pub(super) struct Sharing {
    /// Whether it has been opened for one caller, so that no other can come.
    is_for_one_caller: bool,
    users: Mutex<Users>,
}

enum Users {
    Nobody,
    /// Without `auth`, clients and the console are all this one user.
    NotSignedIn,
    One(Caller),
    Several,
}

impl Sharing {
    pub fn new(is_for_one_caller: bool) -> Self {
        Self { is_for_one_caller, users: Mutex::new(Users::Nobody) }
    }

    /// Notes that a request is being made for `caller`.
    pub fn note(&self, caller: &Caller) {
        let mut users = self.users.lock();
        match &*users {
            Users::Nobody if caller.is_signed_in() => *users = Users::One(caller.clone()),
            Users::Nobody | Users::NotSignedIn if !caller.is_signed_in() => *users = Users::NotSignedIn,
            Users::One(only) if only == caller => {}
            _ => *users = Users::Several,
        }
    }

    /// Whether what the server says may be about more than one caller.
    pub fn has_several_callers(&self) -> bool {
        matches!(*self.users.lock(), Users::Several)
    }

    /// Whether what the server keeps of one caller, such as its roots, could reach another now or later.
    pub fn may_cross_callers(&self) -> bool {
        !self.is_for_one_caller && matches!(*self.users.lock(), Users::One(_) | Users::Several)
    }
}
