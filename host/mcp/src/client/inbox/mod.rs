//! Takes each message from a server to the request that it belongs to.
//!
//! A transport hands bytes to `decode`, which makes messages of them. `route` decides where each message goes, and
//! `requests` holds the requests that wait. `state` has the [`Inbox`] itself.

mod decode;
mod requests;
mod route;
mod state;
mod users;

pub(super) use self::requests::{Question, RequestEvent};
pub(super) use self::state::{Inbox, NotificationHandler};
