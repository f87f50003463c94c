//! What stands around every call, by whichever command it is made: rate limits, the audit log and traces.

use std::sync::Arc;

use toolcrib_core::Secret;
use toolcrib_gateway::GatewayOptions;
use toolcrib_telemetry::{Audit, Traces};

use crate::config::{Config, ConfigError, sift, variable};
use crate::facilities::{Facilities, origin_of};
use crate::plugins::Plan;
use crate::setup::Setup;
use crate::upstreams::Roster;

pub struct Oversight {
    audit: Option<Arc<Audit>>,
    pub traces: Option<Arc<Traces>>,
}

impl Oversight {
    /// Puts its parts into `options`.
    pub fn new(
        setup: &Setup,
        config: &Config,
        facilities: &Facilities,
        options: &mut GatewayOptions,
    ) -> Result<Self, ConfigError> {
        let audit =
            config.audit_target(setup.config_file())?.map(|it| Arc::new(Audit::new(it, config.audit.include_args)));
        let traces = traces(&options.name, facilities).map(Arc::new);
        options.observers.extend(audit.clone().map(|it| it as _));
        options.observers.extend(traces.clone().map(|it| it as _));
        options.rate_limit = config.rate_limit(facilities.rates.clone()).map(Arc::new);
        Ok(Self { audit, traces })
    }

    /// Keeps every secret that the operator has given us out of the audit log.
    pub fn conceal(&self, config: &Config, plan: &Plan, roster: &Roster) {
        let Some(audit) = &self.audit else { return };
        let of_upstreams = roster.upstreams.values().flat_map(|entry| &entry.launch).flat_map(|launch| &launch.secrets);
        let given = config.used.values.iter().chain(config.state_url()).chain(config.credentials()).chain(of_upstreams);
        let of_plugins = plan.plugins.values().flat_map(|plugin| plugin.settings.secrets());
        audit.conceal(sift(given.map(Secret::expose).chain(of_plugins)));
    }
}

/// By OpenTelemetry's own variables. Its library reads those for headers and batches itself.
fn traces(name: &str, facilities: &Facilities) -> Option<Traces> {
    let given = |name: &str| variable(&format!("OTEL_{name}")).filter(|value| !value.trim().is_empty());
    let is_off =
        given("SDK_DISABLED").as_deref() == Some("true") || given("TRACES_EXPORTER").as_deref() == Some("none");
    let shared = || Some(format!("{}/v1/traces", given("EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/')));
    let url = given("EXPORTER_OTLP_TRACES_ENDPOINT").or_else(shared).filter(|_| !is_off)?;
    let protocol = given("EXPORTER_OTLP_TRACES_PROTOCOL").or_else(|| given("EXPORTER_OTLP_PROTOCOL"));
    // The variables may be meant for another program, so they are no reason not to start.
    if protocol.as_deref() == Some("grpc") {
        tracing::warn!(
            "no traces are sent, since OTLP goes only over HTTP; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
        );
        return None;
    }
    let (is_json, service) = (protocol.as_deref() == Some("http/json"), given("SERVICE_NAME").unwrap_or(name.into()));
    let traces = Traces::new(&url, is_json, &service, facilities.gate([origin_of(&url)]));
    traces.inspect_err(|why| tracing::warn!("no traces are sent to the collector: {why}")).ok()
}
