//! The audit log and the traces, which observe every call, whether a server or a command makes it.

use std::sync::Arc;

use toolcrib_core::{Observer, Secret};
use toolcrib_telemetry::Audit;
#[cfg(feature = "traces")]
use toolcrib_telemetry::Traces;

use crate::config::{Config, ConfigError, redactable_secrets, variable};
use crate::plugins::Plan;
use crate::services::{SharedServices, origin_of};
use crate::setup::Setup;
use crate::upstreams::UpstreamPlan;

/// The audit log and the exporter of traces, each if it is switched on.
pub struct Telemetry {
    audit: Option<Arc<Audit>>,
    #[cfg(feature = "traces")]
    traces: Option<Arc<Traces>>,
}

impl Telemetry {
    /// `server_name` is the service's name in traces, unless `OTEL_SERVICE_NAME` is set.
    #[cfg_attr(not(feature = "traces"), expect(unused_variables, reason = "only traces need them"))]
    pub fn new(
        setup: &Setup,
        config: &Config,
        services: &SharedServices,
        server_name: &str,
    ) -> Result<Self, ConfigError> {
        let audit_target = config.audit_target(setup.config_file())?;
        let audit = audit_target.map(|target| Arc::new(Audit::new(target, config.audit.include_args)));
        #[cfg(not(feature = "traces"))]
        if collector_url().is_some() {
            tracing::warn!("no traces are sent: this program was built without toolcrib's feature `traces`");
        }
        Ok(Self {
            audit,
            #[cfg(feature = "traces")]
            traces: traces_from_environment(server_name, services).map(Arc::new),
        })
    }

    /// Sends the last spans to the collector. The future does not borrow `self`.
    pub fn flush_traces(&self) -> impl Future<Output = ()> + use<> {
        #[cfg(feature = "traces")]
        let traces = self.traces.clone();
        async move {
            #[cfg(feature = "traces")]
            if let Some(traces) = traces {
                traces.close().await;
            }
        }
    }

    /// The observers that the gateway has to tell of each call.
    pub fn observers(&self) -> Vec<Arc<dyn Observer>> {
        let mut observers: Vec<Arc<dyn Observer>> = Vec::new();
        if let Some(audit) = &self.audit {
            observers.push(audit.clone());
        }
        #[cfg(feature = "traces")]
        if let Some(traces) = &self.traces {
            observers.push(traces.clone());
        }
        observers
    }

    /// Keeps every secret that the operator has given us out of the audit log.
    pub fn redact_secrets(&self, config: &Config, plan: &Plan, upstream_plan: &UpstreamPlan) {
        let Some(audit) = &self.audit else { return };
        let config_secrets = config.used.values.iter().chain(config.state_url()).chain(config.credentials());
        let launches = upstream_plan.upstreams.values().filter_map(|entry| entry.launch.as_ref().ok());
        let upstream_secrets = launches.flat_map(|launch| &launch.secrets);
        let plugin_secrets = plan.plugins.values().flat_map(|plugin| plugin.settings.secrets());
        audit.set_secrets(redactable_secrets(
            config_secrets.chain(upstream_secrets).map(Secret::expose).chain(plugin_secrets),
        ));
    }
}

/// Sets up traces as OpenTelemetry's standard variables say. Its library reads those for headers and batches itself.
///
/// The variables may be meant for another program, so one that cannot be used is no reason not to start.
#[cfg(feature = "traces")]
fn traces_from_environment(server_name: &str, services: &SharedServices) -> Option<Traces> {
    let is_disabled = nonblank_variable("OTEL_SDK_DISABLED").as_deref() == Some("true")
        || nonblank_variable("OTEL_TRACES_EXPORTER").as_deref() == Some("none");
    if is_disabled {
        return None;
    }
    let url = collector_url()?;
    let protocol = nonblank_variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
        .or_else(|| nonblank_variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
    if protocol.as_deref() == Some("grpc") {
        tracing::warn!(
            "no traces are sent, since OTLP goes only over HTTP; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
        );
        return None;
    }
    let is_json = protocol.as_deref() == Some("http/json");
    let service_name = nonblank_variable("OTEL_SERVICE_NAME").unwrap_or(server_name.into());
    match Traces::new(&url, is_json, &service_name, services.egress_to([origin_of(&url)])) {
        Ok(traces) => Some(traces),
        Err(reason) => {
            tracing::warn!("no traces are sent to the collector: {reason}");
            None
        }
    }
}

fn collector_url() -> Option<String> {
    if let Some(url) = nonblank_variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return Some(url);
    }
    let base_url = nonblank_variable("OTEL_EXPORTER_OTLP_ENDPOINT")?;
    Some(format!("{}/v1/traces", base_url.trim_end_matches('/')))
}

fn nonblank_variable(name: &str) -> Option<String> {
    variable(name).filter(|value| !value.trim().is_empty())
}
