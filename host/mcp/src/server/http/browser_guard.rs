//! Keeps web pages out, by checking `Host` and `Origin`. Any page can make a browser send requests here, even under a
//! name of its own choice, which is known as DNS rebinding.

use std::net::IpAddr;

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, HOST, ORIGIN, VARY,
};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method};
use toolcrib_core::is_loopback;

use super::options::{HttpOptions, normalize_origin};

/// The headers of a response that an allowed page may read.
const EXPOSED_HEADERS: &str = "Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After";
/// How long a browser may remember the answer to a preflight request.
const PREFLIGHT_MAX_AGE_SECONDS: &str = "600";

/// Returns the CORS headers that let an allowed page read the response, or says why the request is refused.
pub(super) fn check(options: &HttpOptions, method: &Method, headers: &HeaderMap) -> Result<HeaderMap, &'static str> {
    let host = match parse_host(headers) {
        Some(host) if is_allowed_host(options, &host) => host,
        _ => return Err("this Host is not allowed; add it to `transport.http.allowed_hosts`"),
    };
    let Some(origin) = headers.get(ORIGIN) else {
        if is_embedded_by_another_site(headers) {
            return Err("a page on another site may not embed this server");
        }
        return Ok(HeaderMap::new());
    };
    if !is_listed_origin(options, origin) && !is_servers_own_origin(origin, &host) {
        return Err("this Origin is not allowed; add it to `transport.http.allowed_origins`");
    }
    Ok(cors_headers(origin, method, headers))
}

fn parse_host(headers: &HeaderMap) -> Option<Authority> {
    let host = Authority::try_from(headers.get(HOST)?.as_bytes()).ok()?;
    let has_user_info = host.as_str().contains('@');
    if has_user_info {
        return None;
    }
    Some(host)
}

fn is_allowed_host(options: &HttpOptions, host: &Authority) -> bool {
    // An address cannot be rebound, so it needs no allowing.
    let is_address = host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if is_address || is_loopback(host.host()) {
        return true;
    }
    if options.allowed_hosts.iter().any(|name| host_matches(host, name)) || host_matches(host, &options.host) {
        return true;
    }
    let Some(public_url) = options.parsed_public_url() else {
        return false;
    };
    public_url.host_str().is_some_and(|name| host_matches(host, name))
}

/// `allowed` is `*`, a name with a port, or a name that stands for any port.
fn host_matches(host: &Authority, allowed: &str) -> bool {
    allowed == "*" || host.as_str().eq_ignore_ascii_case(allowed) || host.host().eq_ignore_ascii_case(allowed)
}

/// A browser sends no `Origin` for an image or a frame, but does say where the page is from.
fn is_embedded_by_another_site(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site")
}

fn is_listed_origin(options: &HttpOptions, origin: &HeaderValue) -> bool {
    let mut allowed_origins = options.allowed_origins.iter().filter_map(|entry| normalize_origin(entry));
    allowed_origins.any(|allowed| allowed == "*" || *origin == allowed)
}

/// Whether the page comes from `host` itself. All names for loopback count as one host.
fn is_servers_own_origin(origin: &HeaderValue, host: &Authority) -> bool {
    let Some(page) = origin_authority(origin) else {
        return false;
    };
    if page == *host {
        return true;
    }
    page.port() == host.port() && is_loopback(page.host()) && is_loopback(host.host())
}

fn origin_authority(origin: &HeaderValue) -> Option<Authority> {
    let (_scheme, authority) = origin.to_str().ok()?.split_once("://")?;
    Authority::try_from(authority).ok()
}

fn cors_headers(origin: &HeaderValue, method: &Method, request_headers: &HeaderMap) -> HeaderMap {
    let mut cors = HeaderMap::new();
    cors.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    cors.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(EXPOSED_HEADERS));
    cors.insert(VARY, HeaderValue::from_static("Origin"));
    if method == Method::OPTIONS {
        cors.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
        cors.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static(PREFLIGHT_MAX_AGE_SECONDS));
        // Any header is allowed, since the tools decide which `Mcp-Param-…` headers there are.
        if let Some(requested) = request_headers.get(ACCESS_CONTROL_REQUEST_HEADERS) {
            cors.insert(ACCESS_CONTROL_ALLOW_HEADERS, requested.clone());
        }
    }
    cors
}
