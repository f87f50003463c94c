//! Origins, and the patterns that grant them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use http::Uri;

use crate::address::Realm;

const FORM: &str = "expected an origin with no path, like `https://api.example.com`, `https://*.example.org`, \
                    `https://*` or `http://127.0.0.1:8099`";

/// A scheme, a host and a port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub(crate) is_secure: bool,
    pub(crate) host: Host,
    pub(crate) port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Host {
    /// In lower case, with no dot at its end.
    Name(String),
    Address(IpAddr),
}

impl Host {
    fn parse(text: &str) -> Option<Self> {
        if let Some(v6) = text.strip_prefix('[') {
            return Some(Self::Address(IpAddr::V6(v6.strip_suffix(']')?.parse().ok()?).to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if let Ok(v4) = name.parse() {
            return Some(Self::Address(IpAddr::V4(v4)));
        }
        let is_label = |it: &str| !it.is_empty() && it.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        // Resolvers and proxies read `0x7f.1` and `2130706433` as addresses, each in its own way.
        let is_numeric = |it: &str| it.starts_with("0x") || it.bytes().all(|b| b.is_ascii_digit());
        let is_name =
            name.len() <= 253 && name.split('.').all(is_label) && !name.rsplit('.').next().is_some_and(is_numeric);
        is_name.then_some(Self::Name(name))
    }

    pub fn is_localhost(&self) -> bool {
        matches!(self, Self::Name(name) if name == "localhost")
    }
}

/// Splits `scheme://host[:port][/]`. The port is text, if there is one.
fn split(text: &str) -> Option<(bool, &str, Option<&str>)> {
    let (scheme, rest) = text.trim().split_once("://")?;
    let is_secure = scheme.eq_ignore_ascii_case("https");
    (is_secure || scheme.eq_ignore_ascii_case("http")).then_some(())?;
    let rest = rest.strip_suffix('/').unwrap_or(rest);
    let (host, port) = rest.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unzip();
    Some((is_secure, host.unwrap_or(rest), port))
}

fn port(text: Option<&str>, is_secure: bool) -> Option<u16> {
    match text {
        None => Some(if is_secure { 443 } else { 80 }),
        Some(digits) => digits.parse().ok().filter(|&port| port != 0 && !digits.starts_with('+')),
    }
}

impl Origin {
    /// A URI that has a user name or password has no origin here.
    pub(crate) fn of(uri: &Uri) -> Option<Self> {
        format!("{}://{}", uri.scheme_str()?, uri.authority()?).parse().ok()
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(is_secure, host, digits)| {
            Some(Self { is_secure, host: Host::parse(host)?, port: port(digits, is_secure)? })
        };
        split(text)
            .and_then(parse)
            .ok_or("expected one origin, with no wildcard and no path, like `https://api.example.com`")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_secure { "https://" } else { "http://" })?;
        match &self.host {
            Host::Name(name) => f.write_str(name)?,
            Host::Address(IpAddr::V4(address)) => write!(f, "{address}")?,
            Host::Address(IpAddr::V6(address)) => write!(f, "[{address}]")?,
        }
        if Some(self.port) == port(None, self.is_secure) { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

/// The origins that one entry of `allow.http` opens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OriginGrant {
    /// Whether a name may lead to this machine or to a private network.
    pub private: bool,
    text: String,
    is_secure: bool,
    hosts: Hosts,
    /// `None` is any.
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Hosts {
    Any,
    /// Names that end in this, dot included.
    Below(String),
    One(Host),
}

impl OriginGrant {
    pub(crate) fn covers(&self, origin: &Origin) -> bool {
        let host_fits = match (&self.hosts, &origin.host) {
            (Hosts::Any, _) => true,
            (Hosts::Below(suffix), Host::Name(name)) => name.ends_with(suffix),
            (Hosts::Below(_), Host::Address(_)) => false,
            (Hosts::One(one), host) => one == host,
        };
        host_fits && self.is_secure == origin.is_secure && self.port.is_none_or(|port| port == origin.port)
    }

    /// Whether an origin that it covers may be reached at `address`.
    pub(crate) fn admits(&self, address: IpAddr) -> bool {
        match (Realm::of(address), &self.hosts) {
            (_, Hosts::One(Host::Address(named))) => *named == address,
            (Realm::Public, _) => true,
            (Realm::Loopback, Hosts::One(host)) if host.is_localhost() => true,
            (Realm::Loopback | Realm::Private, _) => self.private,
            (Realm::Special, _) => false,
        }
    }

    /// Whether the names that it covers may lead anywhere: the operator has spelt them out, or allowed private ones.
    pub(crate) fn is_vouched_for(&self) -> bool {
        self.hosts != Hosts::Any || self.private
    }
}

impl FromStr for OriginGrant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (is_secure, host, digits) = split(text).ok_or(FORM)?;
        let hosts = match (host, host.strip_prefix("*.").map(Host::parse)) {
            ("*", _) => Hosts::Any,
            (_, Some(Some(Host::Name(domain)))) => Hosts::Below(format!(".{domain}")),
            _ => Hosts::One(Host::parse(host).ok_or(FORM)?),
        };
        let port = if digits == Some("*") { None } else { Some(port(digits, is_secure).ok_or(FORM)?) };
        Ok(Self { private: false, text: text.trim().into(), is_secure, hosts, port })
    }
}

impl fmt::Display for OriginGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.text, if self.private { " (private addresses too)" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_grant_covers_exactly_its_scheme_hosts_and_port() {
        for (grant, inside, outside) in [
            (
                "https://API.example.com/",
                "https://api.example.com.:443",
                "http://api.example.com https://api.example.com:8443 https://api.example.com.evil.test",
            ),
            (
                "https://*.example.org",
                "https://a.example.org https://a.b.example.org",
                "https://example.org https://badexample.org",
            ),
            ("https://*", "https://anything.test https://1.1.1.1", "http://anything.test https://anything.test:444"),
            ("http://[::1]:*", "http://[::1] http://[0:0::1]:9", "http://127.0.0.1 http://localhost"),
        ] {
            let covers = |origin: &str| grant.parse::<OriginGrant>().unwrap().covers(&origin.parse().unwrap());
            assert!(inside.split(' ').all(covers) && !outside.split(' ').any(covers), "{grant}");
        }
    }

    #[test]
    fn only_a_grant_that_says_so_admits_an_address_that_is_not_public() {
        for (grant, private, admitted, refused) in [
            ("https://*", false, "1.1.1.1", "127.0.0.1 10.0.0.1 ::ffff:192.168.0.1 fe80::1"),
            ("https://db.example", false, "1.1.1.1", "127.0.0.1 10.0.0.1"),
            ("https://db.example", true, "10.0.0.1 127.0.0.1", "169.254.1.1 0.0.0.0"),
            ("http://localhost", false, "127.0.0.1 ::1", "10.0.0.1"),
            ("http://10.0.0.1", false, "10.0.0.1", "10.0.0.2"),
        ] {
            let grant = OriginGrant { private, ..grant.parse().unwrap() };
            let admits = |address: &str| grant.admits(address.parse().unwrap());
            assert!(admitted.split(' ').all(admits) && !refused.split(' ').any(admits), "{grant}");
        }
    }

    #[test]
    fn what_could_be_read_in_two_ways_is_refused() {
        let texts = "example.com * ftp://a.test https:// https://a.test/v1 https://u:p@a.test https://a*.test https://*.*.test \
                     https://a.test:0 https://a.test: https://a.test:70000 http://2130706433 http://0x7f.1 http://127.1 http://::1";
        for text in texts.split(' ') {
            assert!(text.parse::<OriginGrant>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn the_grant_that_is_suggested_for_an_origin_covers_it(text in r"https?://(\[::[0-9f]\]|[a-cA.1:@é*/\[\]-]{1,8})(:[0-9]{1,5})?") {
            if let Ok(origin) = text.parse::<Origin>() {
                prop_assert_eq!(origin.to_string().parse(), Ok(origin.clone()));
                prop_assert!(origin.to_string().parse::<OriginGrant>().unwrap().covers(&origin));
            }
        }
    }
}
