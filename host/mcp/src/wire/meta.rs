//! The keys of `_meta` that the protocol reserves, and those that toolcrib adds.

pub const PROGRESS_TOKEN: &str = "progressToken";
pub const REVISION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
/// The parts of a W3C trace context.
pub const TRACE: [&str; 3] = ["traceparent", "tracestate", "baggage"];

/// With this key, toolcrib marks progress whose message is partial output.
pub const PARTIAL: &str = "toolcrib/partial";
/// With this key, toolcrib marks a result that was not valid JSON, and in which values had to be replaced.
pub const REPAIRED: &str = "toolcrib/mended";
