//! An upstream's `sandbox` and `allow`: how far its process is kept from the rest of the machine.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use toolcrib_confine::Level;
use toolcrib_egress::OriginGrant;
use toolcrib_sandbox::{AllowEntry, describe_grant};

use super::allow::{FileRule, HttpRule, VariableName, deserialize_shorthand_list, shorthand_list_schema};
use super::error::ConfigError;
use super::expand::resolve_path;
use super::values::from_text;

/// The sandbox that an entry asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum ServerSandbox {
    Off,
    Guarded,
    Confined(ServerAllow),
}

impl ServerSandbox {
    /// `switch` is the value of `sandbox`.
    pub(super) fn new(switch: Option<bool>, allow: Option<&ServerAllow>) -> Result<Self, ConfigError> {
        let is_off = switch == Some(false);
        let Some(allow) = allow else {
            return Ok(if is_off { Self::Off } else { Self::Guarded });
        };
        if is_off {
            let error = ConfigError::new("it has both `allow` and `sandbox: off`");
            return Err(error.hint("remove `sandbox` to confine it, or `allow` to give it everything"));
        }
        if allow.files.iter().any(|rule| rule.mount.is_some()) {
            let error = ConfigError::new("a server sees a granted folder at its own path, so `mount` cannot apply");
            return Err(error.hint("remove `mount`"));
        }
        Ok(Self::Confined(allow.clone()))
    }

    pub fn level(&self) -> Option<Level> {
        match self {
            Self::Off => None,
            Self::Guarded => Some(Level::Guarded),
            Self::Confined(_) => Some(Level::Confined),
        }
    }
}

/// Reads an `allow` that is there. One with nothing under it still confines its server.
pub(super) fn deserialize_allow<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<ServerAllow>, D::Error> {
    Ok(Some(Option::deserialize(reader)?.unwrap_or_default()))
}

/// What a confined server is granted.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerAllow {
    #[serde(deserialize_with = "deserialize_shorthand_list")]
    #[schemars(schema_with = "shorthand_list_schema::<FileRule>")]
    pub files: Vec<FileRule>,
    #[serde(deserialize_with = "deserialize_shorthand_list")]
    #[schemars(schema_with = "shorthand_list_schema::<HttpRule>")]
    http: Vec<HttpRule>,
    pub env: Vec<VariableName>,
    #[serde(deserialize_with = "deserialize_shorthand_list")]
    #[schemars(schema_with = "shorthand_list_schema::<SocketRule>")]
    pub sockets: Vec<SocketRule>,
}

impl ServerAllow {
    pub fn origins(&self) -> Vec<OriginGrant> {
        self.http.iter().map(HttpRule::to_grant).collect()
    }

    /// Describes each grant, for a person to read.
    pub fn describe(&self) -> Vec<String> {
        let mut grants: Vec<String> = self.files.iter().map(FileRule::describe).collect();
        for origin in self.origins() {
            grants.push(describe_grant("http", &AllowEntry::new(&origin.to_string())));
        }
        for name in &self.env {
            grants.push(describe_grant("env", &AllowEntry::new(name.as_str())));
        }
        for rule in &self.sockets {
            grants.push(format!("connecting to {}", rule.address));
        }
        grants
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct SocketRule {
    #[serde(deserialize_with = "from_text")]
    #[schemars(with = "String")]
    pub address: SocketAddress,
    #[serde(default)]
    pub exposes_host: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum SocketAddress {
    /// An absolute path.
    Unix(PathBuf),
    /// The host is a name or an IP address, without brackets.
    Tcp { host: String, port: u16 },
}

impl FromStr for SocketAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let expected = "expected the absolute path of a Unix socket, or a host and a port, like `127.0.0.1:5432`";
        let text = text.trim();
        let path = text.strip_prefix("unix://").unwrap_or(text);
        if path.starts_with('/') || path.starts_with("~/") {
            return resolve_path(path, "/".as_ref()).map(Self::Unix).map_err(|_| expected);
        }
        // An origin's parser knows which hosts could be read in two ways.
        let is_host_and_port =
            !text.ends_with('/') && format!("http://{text}").parse::<toolcrib_egress::Origin>().is_ok();
        match text.rsplit_once(':') {
            Some((host, port)) if is_host_and_port => Ok(Self::Tcp {
                host: host.trim_matches(['[', ']']).to_lowercase(),
                port: port.parse().map_err(|_| expected)?,
            }),
            _ => Err(expected),
        }
    }
}

impl fmt::Display for SocketAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(f, "{}", path.display()),
            Self::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(f, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn a_socket_reads_back_as_it_is_shown(text in r"(\[::1\]|[aB1.*/@]{0,6})(:[0-9+]{0,6})?") {
            if let Ok(address) = text.parse::<SocketAddress>() {
                prop_assert_eq!(address.to_string().parse(), Ok(address));
            }
        }
    }
}
