//! What the client and the server share: messages, their framing, and what each revision has.

pub(crate) mod bridge;
pub(crate) mod encode;
pub(crate) mod headers;
mod lines;
mod lists;
mod message;
pub(crate) mod meta;
mod outbox;
mod randomness;
pub(crate) mod repair;
mod revision;
pub(crate) mod sse;

pub(crate) use self::lines::{Line, Lines};
pub(crate) use self::lists::{LISTS, ListNames, names};
pub(crate) use self::message::{MAX_MESSAGE, Message, RpcError};
pub(crate) use self::outbox::{Outbox, OutboxReceiver};
pub(crate) use self::randomness::{random, random_id};
pub use self::revision::Revision;
