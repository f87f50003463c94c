//! The network and the stores, which all plugins and upstreams share.

use std::sync::Arc;

use toolcrib_core::{Approvals, Egress, KeyValue, Rates, Records};
use toolcrib_egress::{Gate, Network, OriginGrant, Proxies};
use toolcrib_registry::Web;
use toolcrib_store::{LocalRates, Sqlite, Valkey};

use crate::config::{Config, ConfigError, ConfigPath, variable};
use crate::home::Home;

pub const ANY_HTTPS: &str = "https://*:*";
pub const LOOPBACK: [&str; 3] = ["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"];

#[derive(Clone)]
pub struct Facilities {
    pub network: Arc<Network>,
    /// Always in the state folder, since a sign-in is one machine's.
    pub records: Arc<dyn Records>,
    /// These three are in Valkey, if the config names one.
    pub approvals: Arc<dyn Approvals>,
    pub values: Arc<dyn KeyValue>,
    pub rates: Arc<dyn Rates>,
}

impl Facilities {
    /// It opens and contacts nothing.
    pub fn new(config: &Config, home: &Home) -> Result<Self, ConfigError> {
        let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase())).unwrap_or_default();
        let [http, https, all, except] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"].map(either_case);
        let mut network = Network::new(Proxies { http, https, all, except });
        if let Some(ConfigPath(file)) = &config.network.ca_file {
            let unusable =
                |cause| ConfigError::new(format!("`network.ca_file` {} cannot be used: {cause}", file.display()));
            network = network.trusting(file).map_err(unusable)?;
        }
        let (network, local) = (Arc::new(network), Arc::new(Sqlite::new(&home.state)));
        let Some(url) = config.state_url() else {
            let rates = Arc::new(LocalRates::default());
            return Ok(Self { network, records: local.clone(), approvals: local.clone(), values: local, rates });
        };
        let shared = Arc::new(Valkey::new(url).map_err(|why| ConfigError::new(why).about("`state.url`"))?);
        Ok(Self { network, records: local, approvals: shared.clone(), values: shared.clone(), rates: shared })
    }

    /// A way to origins that the operator has named, who may mean some on a private network.
    pub fn gate<'a>(&self, origins: impl IntoIterator<Item = &'a str>) -> Arc<dyn Egress> {
        Arc::new(self.private_gate(origins))
    }

    /// As [`Self::gate`], but the other `origins` may be private only if the upstream at `own` is.
    pub fn gate_for_upstream<'a>(&self, own: &str, origins: impl IntoIterator<Item = &'a str>) -> Arc<dyn Egress> {
        match own.parse() {
            Ok(own) => Arc::new(self.private_gate(origins).for_upstream(own)),
            Err(_) => self.gate([]),
        }
    }

    fn private_gate<'a>(&self, origins: impl IntoIterator<Item = &'a str>) -> Gate {
        let grant = |origin: &str| {
            let mut grant: OriginGrant = origin.parse().ok()?;
            grant.private = true;
            Some(grant)
        };
        Gate::new(self.network.clone(), origins.into_iter().filter_map(grant).collect(), Vec::new())
    }

    /// For fetching and publishing components, and for fetching a model.
    pub fn web(&self) -> Web {
        Web::new(self.gate(LOOPBACK.into_iter().chain([ANY_HTTPS])))
    }
}

/// All of `url` before its path.
pub fn origin_of(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(at, _)| &url[..at])
}
