//! The paths of the routes that are not configurable.

use std::borrow::Cow;

pub(super) const READY: &str = "/readyz";
pub(super) const METRICS: &str = "/metrics";
pub(super) const CONSOLE: &str = "/console";
/// Where a client of HTTP+SSE opens its stream.
pub(super) const LEGACY_STREAM: &str = "/sse";
/// Where a client of HTTP+SSE posts its messages.
pub(super) const LEGACY_MESSAGES: &str = "/messages";
/// The path of a resource's OAuth metadata is this prefix, and then the resource's own path.
pub(super) const OAUTH_METADATA: &str = "/.well-known/oauth-protected-resource";

/// Whether `text` can be the path of a route.
pub(super) fn is_valid(text: &str) -> bool {
    text.starts_with('/') && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"?#".contains(&byte))
}

/// Whether two paths are the same but for slashes at their ends.
pub(super) fn is_same(path: &str, route: &str) -> bool {
    path.trim_end_matches('/') == route.trim_end_matches('/')
}

/// Whether one of the server's fixed routes has `path`.
pub(super) fn is_reserved(path: &str) -> bool {
    [READY, METRICS, LEGACY_STREAM, LEGACY_MESSAGES].contains(&path) || is_console(path) || toolset_name(path).is_some()
}

/// Whether `path` is the console's, or lies below it.
pub(super) fn is_console(path: &str) -> bool {
    path.strip_prefix(CONSOLE).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The name in a path like `/toolsets/NAME/mcp`.
pub(super) fn toolset_name(path: &str) -> Option<Cow<'_, str>> {
    let name = path.trim_end_matches('/').strip_prefix("/toolsets/")?.strip_suffix("/mcp")?;
    Some(percent_encoding::percent_decode_str(name).decode_utf8_lossy())
}
