//! The network and the store, which all plugins and upstreams share.

use std::sync::Arc;

use toolcrib_egress::{Gate, Network, OriginGrant, Proxies};
use toolcrib_registry::Web;
use toolcrib_store::Store;

use crate::config::{Config, ConfigError, ConfigPath, variable};
use crate::home::Home;

#[derive(Clone)]
pub struct Facilities {
    pub network: Arc<Network>,
    pub store: Arc<Store>,
}

impl Facilities {
    pub fn new(config: &Config, home: &Home) -> Result<Self, ConfigError> {
        let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase())).unwrap_or_default();
        let [http, https, all, except] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"].map(either_case);
        let mut network = Network::new(Proxies { http, https, all, except });
        if let Some(ConfigPath(file)) = &config.network.ca_file {
            let unusable =
                |cause| ConfigError::new(format!("`network.ca_file` {} cannot be used: {cause}", file.display()));
            network = network.trusting(file).map_err(unusable)?;
        }
        Ok(Self { network: Arc::new(network), store: Arc::new(Store::new(&home.state)) })
    }

    /// For fetching and publishing components. Whoever names a registry may mean one on a private network.
    pub fn web(&self) -> Web {
        let anywhere = ["https://*:*", "http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"]
            .map(str::parse::<OriginGrant>);
        let grants = anywhere.into_iter().flatten().map(|mut grant| {
            grant.private = true;
            grant
        });
        Web::new(Arc::new(Gate::new(self.network.clone(), grants.collect(), Vec::new())))
    }
}
