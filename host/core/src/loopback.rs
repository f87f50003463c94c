//! Whether a host is this machine.

use std::net::IpAddr;

/// Whether `host` is `localhost` or a loopback address. Pass the host of a URL or of a `Host` header, without the port.
/// An IPv6 address may have its brackets. No name is resolved.
pub fn is_loopback(host: &str) -> bool {
    if host.eq_ignore_ascii_case("localhost") {
        return true;
    }
    let address = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    match address.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_localhost_and_loopback_addresses_are_this_machine() {
        for host in ["localhost", "LocalHost", "127.0.0.1", "127.8.9.1", "::1", "[::1]", "[::ffff:127.0.0.1]"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["", "localhost.example.com", "127.0.0.1.example.com", "0.0.0.0", "[::]", "10.0.0.1", "[::1"] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
