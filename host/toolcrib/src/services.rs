//! The network and the stores, which all plugins and upstreams share.

use std::sync::Arc;

use toolcrib_core::{Approvals, Egress, KeyValue, Rates, Records, Secret};
use toolcrib_egress::{Gate, Network, OriginGrant, Proxies};
use toolcrib_registry::Web;
use toolcrib_store::{LocalRates, Sqlite};

use crate::config::{Config, ConfigError, ConfigPath, variable};
use crate::home::Home;

/// The pattern that matches every HTTPS origin.
pub const ANY_HTTPS: &str = "https://*:*";
/// The patterns that match every plain HTTP origin on this machine.
pub const LOOPBACK: [&str; 3] = ["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"];

/// The network and the stores. Approvals, values and rates are in Valkey, if the config names one.
#[derive(Clone)]
pub struct SharedServices {
    pub network: Arc<Network>,

    /// Upstreams' saved lists and tokens. They are always in the state folder, since a sign-in is one machine's.
    pub records: Arc<dyn Records>,
    pub approvals: Arc<dyn Approvals>,
    /// Plugins' storage, and the pins of upstreams.
    pub values: Arc<dyn KeyValue>,
    pub rates: Arc<dyn Rates>,
}

impl SharedServices {
    /// Opens no store, and contacts nothing.
    pub fn new(config: &Config, home: &Home) -> Result<Self, ConfigError> {
        let network = Arc::new(build_network(config)?);
        let sqlite = Arc::new(Sqlite::new(&home.state));
        let local = Self {
            network,

            records: sqlite.clone(),
            approvals: sqlite.clone(),
            values: sqlite,
            rates: Arc::new(LocalRates::default()),
        };
        match config.state_url() {
            Some(url) => local.with_valkey(url).map_err(|error| error.about("`state.url`")),
            None => Ok(local),
        }
    }

    #[cfg(feature = "valkey")]
    fn with_valkey(self, url: &Secret) -> Result<Self, ConfigError> {
        let valkey = Arc::new(toolcrib_store::Valkey::new(url).map_err(ConfigError::new)?);
        Ok(Self { approvals: valkey.clone(), values: valkey.clone(), rates: valkey, ..self })
    }

    #[cfg(not(feature = "valkey"))]
    fn with_valkey(self, _url: &Secret) -> Result<Self, ConfigError> {
        Err(ConfigError::new("this program was built without toolcrib's feature `valkey`"))
    }

    /// A way to `origins`. The operator has named them, so they may be on a private network.
    pub fn egress_to<'a>(&self, origins: impl IntoIterator<Item = &'a str>) -> Arc<dyn Egress> {
        Arc::new(self.gate_allowing_private_addresses(origins))
    }

    /// A way to `origins`, which may be on a private network only if the upstream at `upstream_origin` is.
    pub fn egress_for_upstream<'a>(
        &self,
        upstream_origin: &str,
        origins: impl IntoIterator<Item = &'a str>,
    ) -> Arc<dyn Egress> {
        let Ok(upstream_origin) = upstream_origin.parse() else {
            return self.egress_to([]);
        };
        Arc::new(self.gate_allowing_private_addresses(origins).for_upstream(upstream_origin))
    }

    /// An origin that does not parse is left out, and so cannot be reached.
    fn gate_allowing_private_addresses<'a>(&self, origins: impl IntoIterator<Item = &'a str>) -> Gate {
        let mut grants = Vec::new();
        for origin in origins {
            if let Ok(mut grant) = origin.parse::<OriginGrant>() {
                grant.private = true;
                grants.push(grant);
            }
        }
        Gate::new(self.network.clone(), grants, Vec::new())
    }

    /// The client that fetches and publishes components, and fetches a model.
    pub fn web(&self) -> Web {
        Web::new(self.egress_to(LOOPBACK.into_iter().chain([ANY_HTTPS])))
    }
}

fn build_network(config: &Config) -> Result<Network, ConfigError> {
    let network = Network::new(Proxies {
        http: proxy_variable("http_proxy"),
        https: proxy_variable("https_proxy"),
        all: proxy_variable("all_proxy"),
        except: proxy_variable("no_proxy"),
    });
    let Some(ConfigPath(ca_file)) = &config.network.ca_file else {
        return Ok(network);
    };
    network
        .with_extra_roots(ca_file)
        .map_err(|cause| ConfigError::new(format!("`network.ca_file` {} cannot be used: {cause}", ca_file.display())))
}

/// The value of the variable in lower case, or else in upper case, or else an empty string.
fn proxy_variable(name: &str) -> String {
    variable(name).or_else(|| variable(&name.to_uppercase())).unwrap_or_default()
}

/// All of `url` before its path.
pub fn origin_of(url: &str) -> &str {
    // The first two slashes are those after the scheme.
    match url.match_indices('/').nth(2) {
        Some((path_start, _)) => &url[..path_start],
        None => url,
    }
}
