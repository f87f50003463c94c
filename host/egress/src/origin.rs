//! Origins: a scheme, a host and a port.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use http::Uri;

/// The most bytes in a name that DNS can hold.
const MAX_NAME_LENGTH: usize = 253;

/// A scheme, a host and a port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub(crate) scheme: Scheme,
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Origin {
    /// The origin of `uri`. A URI that has a user name or password has no origin here.
    pub(crate) fn from_uri(uri: &Uri) -> Option<Self> {
        Self::parse(&format!("{}://{}", uri.scheme_str()?, uri.authority()?))
    }

    fn parse(text: &str) -> Option<Self> {
        let parts = OriginParts::split(text)?;
        Some(Self { scheme: parts.scheme, host: Host::parse(parts.host)?, port: parts.parse_port()? })
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("expected one origin, with no wildcard and no path, like `https://api.example.com`")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scheme {
            Scheme::Http => f.write_str("http://")?,
            Scheme::Https => f.write_str("https://")?,
        }
        match &self.host {
            Host::Name(name) => f.write_str(name)?,
            Host::Address(IpAddr::V4(address)) => write!(f, "{address}")?,
            Host::Address(IpAddr::V6(address)) => write!(f, "[{address}]")?,
        }
        if self.port != self.scheme.default_port() {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
}

impl Scheme {
    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("https") {
            Some(Self::Https)
        } else if text.eq_ignore_ascii_case("http") {
            Some(Self::Http)
        } else {
            None
        }
    }

    fn default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Host {
    /// A name in lower case, with no dot at its end.
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(after_bracket) = text.strip_prefix('[') {
            let v6 = after_bracket.strip_suffix(']')?.parse().ok()?;
            return Some(Self::Address(IpAddr::V6(v6).to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if let Ok(v4) = name.parse() {
            return Some(Self::Address(IpAddr::V4(v4)));
        }
        if name.len() > MAX_NAME_LENGTH || !name.split('.').all(is_valid_label) || could_be_read_as_address(&name) {
            return None;
        }
        Some(Self::Name(name))
    }

    /// Whether this is the name `localhost`.
    pub fn is_localhost(&self) -> bool {
        matches!(self, Self::Name(name) if name == "localhost")
    }

    /// Whether this is the name `localhost` or a loopback address.
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => toolcrib_core::is_loopback(name),
            Self::Address(address) => address.is_loopback(),
        }
    }
}

fn is_valid_label(label: &str) -> bool {
    !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

/// Whether `name` ends in a number. Resolvers and proxies read `0x7f.1` and `2130706433` as addresses, each in its own
/// way.
fn could_be_read_as_address(name: &str) -> bool {
    let last_label = name.rsplit('.').next().unwrap_or(name);
    last_label.starts_with("0x") || last_label.bytes().all(|byte| byte.is_ascii_digit())
}

/// The parts of `scheme://host[:port][/]`. The host and the port are still text, since a grant may have wildcards.
pub(crate) struct OriginParts<'a> {
    pub scheme: Scheme,
    pub host: &'a str,
    pub port: Option<&'a str>,
}

impl<'a> OriginParts<'a> {
    pub fn split(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.trim().split_once("://")?;
        let scheme = Scheme::parse(scheme)?;
        let authority = rest.strip_suffix('/').unwrap_or(rest);
        match authority.rsplit_once(':') {
            // A colon before a closing bracket is part of an IPv6 address.
            Some((host, port)) if !port.ends_with(']') => Some(Self { scheme, host, port: Some(port) }),
            _ => Some(Self { scheme, host: authority, port: None }),
        }
    }

    /// The port that is written, or else the scheme's default. A port that is not valid gives `None`.
    pub fn parse_port(&self) -> Option<u16> {
        let Some(digits) = self.port else {
            return Some(self.scheme.default_port());
        };
        let port: u16 = digits.parse().ok()?;
        // Rust's parser accepts a plus sign, which a URL does not.
        if port == 0 || digits.starts_with('+') {
            return None;
        }
        Some(port)
    }
}
