//! Keeps web pages out: any page can make a browser send requests here, under a name of its own choice.

use std::net::IpAddr;

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, HOST, ORIGIN, VARY,
};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method};
use url::Url;

use super::HttpOptions;

pub(super) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.to_canonical().is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// An entry of `allowed_origins` as a browser would spell it.
pub(super) fn normal_origin(text: &str) -> Option<String> {
    if text == "*" {
        return Some(text.into());
    }
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.path(), "" | "/") && url.query().is_none())?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}://{}{port}", url.scheme(), url.host_str().filter(|host| !host.contains('*'))?))
}

/// Gives the headers that let an allowed page read the response, or says why the request is refused.
pub(super) fn admit(options: &HttpOptions, method: &Method, headers: &HeaderMap) -> Result<HeaderMap, &'static str> {
    let host = headers
        .get(HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok())
        .filter(|host| !host.as_str().contains('@'));
    // An address cannot be rebound, so it needs no allowing.
    let is_own = |host: &Authority| {
        let is_named = |name: &String| name == "*" || host == name || host.host().eq_ignore_ascii_case(name);
        address(host.host()).is_some()
            || is_loopback(host.host())
            || options.allowed_hosts.iter().chain([&options.host]).any(is_named)
            || options
                .public_url
                .iter()
                .filter_map(|url| Some(Url::parse(url).ok()?.host_str()?.into()))
                .any(|it| is_named(&it))
    };
    let host = host.filter(is_own).ok_or("this Host is not allowed; add it to `transport.http.allowed_hosts`")?;

    let Some(origin) = headers.get(ORIGIN) else {
        // A browser sends no Origin for an image or a frame, but does say where the page is from.
        let is_from_a_page =
            headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site");
        return if is_from_a_page {
            Err("a page on another site may not embed this server")
        } else {
            Ok(HeaderMap::new())
        };
    };
    let page = origin.to_str().ok().and_then(|origin| Authority::try_from(origin.split_once("://")?.1).ok());
    let is_same = |page: Authority| {
        page == host || page.port() == host.port() && is_loopback(page.host()) && is_loopback(host.host())
    };
    let is_listed =
        options.allowed_origins.iter().filter_map(|it| normal_origin(it)).any(|it| it == "*" || *origin == it);
    if !is_listed && !page.is_some_and(is_same) {
        return Err("this Origin is not allowed; add it to `transport.http.allowed_origins`");
    }

    let fixed = HeaderValue::from_static;
    let mut cors = HeaderMap::from_iter([
        (ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone()),
        (ACCESS_CONTROL_EXPOSE_HEADERS, fixed("Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After")),
        (VARY, fixed("Origin")),
    ]);
    if method == Method::OPTIONS {
        cors.extend([
            (ACCESS_CONTROL_ALLOW_METHODS, fixed("GET, POST, DELETE")),
            (ACCESS_CONTROL_MAX_AGE, fixed("600")),
        ]);
        // Which `Mcp-Param-…` headers there are depends on the tools.
        cors.extend(
            headers.get(ACCESS_CONTROL_REQUEST_HEADERS).map(|wanted| (ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone())),
        );
    }
    Ok(cors)
}
