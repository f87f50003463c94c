//! What both sides share: messages, their framing, and what each revision has.

pub(crate) mod bridge;
pub(crate) mod headers;
mod lines;
mod message;
mod outbox;
mod revision;
pub(crate) mod salvage;
pub(crate) mod sse;

use toolcrib_core::ListKind;

pub(crate) use self::lines::{Line, Lines};
pub(crate) use self::message::{MAX_MESSAGE, Message, RpcError, encode};
pub(crate) use self::outbox::{Drain, Outbox};
pub use self::revision::Revision;

/// The keys of `_meta` that the protocol reserves.
pub(crate) mod meta {
    pub const PROGRESS_TOKEN: &str = "progressToken";
    pub const REVISION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const TRACE: [&str; 3] = ["traceparent", "tracestate", "baggage"];
    /// Ours. It marks progress whose message is partial output.
    pub const PARTIAL: &str = "toolcrib/partial";
    /// Ours. It marks a result that was not valid JSON, and in which values had to be replaced.
    pub const MENDED: &str = "toolcrib/mended";
}

/// How the protocol spells what concerns one list.
pub(crate) struct ListNames {
    pub kind: ListKind,
    /// The request for it.
    pub method: &'static str,
    /// The field of the result that holds it.
    pub field: &'static str,
    /// The capability of a server that has it.
    pub capability: &'static str,
    /// The notification that it has changed.
    pub changed: &'static str,
    /// The field of `subscriptions/listen` that asks for that notification.
    pub filter: &'static str,
}

macro_rules! list_names {
    ($kind:ident, $capability:literal, $path:literal, $field:literal) => {
        ListNames {
            kind: ListKind::$kind,
            method: concat!($capability, $path),
            field: $field,
            capability: $capability,
            changed: concat!("notifications/", $capability, "/list_changed"),
            filter: concat!($capability, "ListChanged"),
        }
    };
}

/// In the order of [`ListKind`].
pub(crate) static LISTS: [ListNames; 4] = [
    list_names!(Tools, "tools", "/list", "tools"),
    list_names!(Resources, "resources", "/list", "resources"),
    list_names!(Templates, "resources", "/templates/list", "resourceTemplates"),
    list_names!(Prompts, "prompts", "/list", "prompts"),
];

pub(crate) fn names(kind: ListKind) -> &'static ListNames {
    &LISTS[kind as usize]
}

pub(crate) fn random() -> u128 {
    let mut bits = [0; 16];
    getrandom::fill(&mut bits).expect("the system has a source of randomness");
    u128::from_le_bytes(bits)
}

/// A name that nobody can guess.
pub(crate) fn unguessable() -> String {
    format!("{:032x}", random())
}
