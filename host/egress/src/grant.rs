//! The patterns in `allow.http`, which grant origins.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use crate::address::AddressClass;
use crate::origin::{Host, Origin, OriginParts, Scheme};

const INVALID_GRANT: &str = "expected an origin with no path, like `https://api.example.com`, `https://*.example.org`, \
                             `https://*` or `http://127.0.0.1:8099`";

/// The origins that one entry of `allow.http` opens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OriginGrant {
    /// Whether a name may lead to this machine or to a private network.
    pub private: bool,
    /// The entry as the operator wrote it.
    text: String,
    scheme: Scheme,
    hosts: HostPattern,
    /// The one port that is granted, or `None` for any.
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum HostPattern {
    Any,
    /// The names that end in this suffix, which starts with a dot.
    Subdomains(String),
    Exact(Host),
}

impl HostPattern {
    fn parse(text: &str) -> Option<Self> {
        if text == "*" {
            return Some(Self::Any);
        }
        let Some(domain) = text.strip_prefix("*.") else {
            return Host::parse(text).map(Self::Exact);
        };
        match Host::parse(domain)? {
            Host::Name(domain) => Some(Self::Subdomains(format!(".{domain}"))),
            Host::Address(_) => None,
        }
    }

    fn matches(&self, host: &Host) -> bool {
        match self {
            Self::Any => true,
            Self::Subdomains(suffix) => matches!(host, Host::Name(name) if name.ends_with(suffix)),
            Self::Exact(granted) => granted == host,
        }
    }
}

impl OriginGrant {
    pub(crate) fn covers(&self, origin: &Origin) -> bool {
        let port_matches = self.port.is_none_or(|port| port == origin.port);
        self.scheme == origin.scheme && self.hosts.matches(&origin.host) && port_matches
    }

    /// Whether an origin that this grant covers may be reached at `address`.
    pub(crate) fn admits(&self, address: IpAddr) -> bool {
        if let HostPattern::Exact(Host::Address(granted)) = &self.hosts {
            return *granted == address;
        }
        let names_localhost = matches!(&self.hosts, HostPattern::Exact(host) if host.is_localhost());
        match AddressClass::of(address) {
            AddressClass::Public => true,
            AddressClass::Loopback => self.private || names_localhost,
            AddressClass::Private => self.private,
            AddressClass::Special => false,
        }
    }

    /// Whether a name that this grant covers may go to a proxy with its addresses unknown. The operator has to have
    /// spelt the name or its domain out, or to have allowed private addresses.
    pub(crate) fn allows_unresolved_names(&self) -> bool {
        self.hosts != HostPattern::Any || self.private
    }
}

impl FromStr for OriginGrant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = OriginParts::split(text).ok_or(INVALID_GRANT)?;
        let hosts = HostPattern::parse(parts.host).ok_or(INVALID_GRANT)?;
        let port = match parts.port {
            Some("*") => None,
            _ => Some(parts.parse_port().ok_or(INVALID_GRANT)?),
        };
        Ok(Self { private: false, text: text.trim().into(), scheme: parts.scheme, hosts, port })
    }
}

impl fmt::Display for OriginGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        if self.private {
            f.write_str(" (private addresses too)")?;
        }
        Ok(())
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
            let grant: OriginGrant = grant.parse().unwrap();
            for origin in inside.split(' ') {
                assert!(grant.covers(&origin.parse().unwrap()), "{grant} should cover {origin}");
            }
            for origin in outside.split(' ') {
                assert!(!grant.covers(&origin.parse().unwrap()), "{grant} should not cover {origin}");
            }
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
            for address in admitted.split(' ') {
                assert!(grant.admits(address.parse().unwrap()), "{grant} should admit {address}");
            }
            for address in refused.split(' ') {
                assert!(!grant.admits(address.parse().unwrap()), "{grant} should refuse {address}");
            }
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
