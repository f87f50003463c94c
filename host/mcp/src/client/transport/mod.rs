//! The transports to a server: lines over a child's stdio or an embedder's streams, streamable HTTP, and HTTP+SSE.

mod child;
mod event_stream;
mod http_client;
mod http_session;
mod interface;
#[cfg(unix)]
mod keeper;
mod large_answers;
mod legacy_sse;
mod pipe;
mod program;
mod stderr;
mod streamable;

pub(super) use self::child::start_child;
pub(super) use self::http_client::HttpClient;
pub(super) use self::interface::{ClientTransport, MAX_UNSENT_BYTES, OutgoingMessage};
#[cfg(unix)]
pub use self::keeper::keep_child;
pub(super) use self::legacy_sse::LegacySse;
pub(super) use self::pipe::Pipe;
pub use self::program::hand_to_keeper;
pub(super) use self::stderr::StderrTail;
pub(super) use self::streamable::StreamableHttp;
