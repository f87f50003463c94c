//! Spans for an OpenTelemetry collector, sent over OTLP in batches.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceFlags};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};
use tokio::runtime::Handle;
use toolcrib_core::{CallRecord, Egress, Observer, Result, async_trait};

/// How long one batch may take, and how long the last may hold up the exit.
const SEND_LIMIT: Duration = Duration::from_secs(10);
const FLUSH_LIMIT: Duration = Duration::from_secs(2);

/// Sends a span for each call. A collector that is slow or down costs spans, and never holds a call up.
#[derive(Debug)]
pub struct Traces {
    processor: BatchSpanProcessor,
    scope: InstrumentationScope,
}

impl Traces {
    /// Posts to `url` through `egress`, as `service` and in JSON if asked. It has to be made within a runtime.
    pub fn new(url: &str, is_json: bool, service: &str, egress: Arc<dyn Egress>) -> Result<Self, String> {
        let client = Courier { egress, runtime: Handle::current(), is_failing: AtomicBool::new(false) };
        let protocol = if is_json { Protocol::HttpJson } else { Protocol::HttpBinary };
        let exporter = SpanExporter::builder().with_http().with_http_client(client).with_protocol(protocol);
        let exporter =
            exporter.with_endpoint(url).build().map_err(|_| "its URL or an OTEL_EXPORTER_… variable is not valid")?;
        let mut processor = BatchSpanProcessor::builder(exporter).build();
        processor.set_resource(&Resource::builder().with_service_name(service.to_owned()).build());
        let scope = InstrumentationScope::builder("toolcrib").with_version(env!("CARGO_PKG_VERSION")).build();
        Ok(Self { processor, scope })
    }

    /// Sends what still waits.
    pub async fn close(self: Arc<Self>) {
        let _ = tokio::task::spawn_blocking(move || self.processor.shutdown_with_timeout(FLUSH_LIMIT)).await;
    }
}

impl Observer for Traces {
    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        if !call.span.is_sampled {
            return Ok(());
        }
        // An ID that led nowhere is any text at all.
        let tool = if call.source.is_some() { call.tool } else { "unknown" };
        let attributes = [
            ("gen_ai.operation.name", Some("execute_tool".into())),
            ("gen_ai.tool.name", Some(tool.into())),
            ("enduser.id", Some(call.caller.to_string())),
            ("error.type", call.error.map(|code| code.to_string())),
            ("toolcrib.source", call.source.as_ref().map(|source| source.name.to_string())),
        ];
        let (trace, id) = (call.span.trace.into(), call.span.id.into());
        self.processor.on_end(SpanData {
            span_context: SpanContext::new(trace, id, TraceFlags::SAMPLED, false, Default::default()),
            parent_span_id: call.parent.or(call.remote_parent).unwrap_or(0).into(),
            parent_span_is_remote: call.remote_parent.is_some(),
            span_kind: if call.parent.is_some() { SpanKind::Internal } else { SpanKind::Server },
            name: format!("execute_tool {tool}").into(),
            start_time: call.started,
            end_time: call.started + call.duration,
            attributes: attributes.into_iter().filter_map(|(key, it)| Some(KeyValue::new(key, it?))).collect(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: call.error.map_or(Status::Unset, |code| Status::error(code.to_string())),
            instrumentation_scope: self.scope.clone(),
        });
        Ok(())
    }

    fn exports_spans(&self) -> bool {
        true
    }
}

/// Carries a batch from the exporter's own thread, which has no runtime.
struct Courier {
    egress: Arc<dyn Egress>,
    runtime: Handle,
    is_failing: AtomicBool,
}

#[async_trait]
impl HttpClient for Courier {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (egress, request) =
            (self.egress.clone(), request.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync()));
        let send =
            async move { Ok(tokio::time::timeout(SEND_LIMIT, egress.send(request)).await??.map(|_| Bytes::new())) };
        let answer: Result<_, HttpError> = self.runtime.spawn(send).await?;
        let fault = match &answer {
            Ok(response) => (!response.status().is_success()).then(|| format!("it answered {}", response.status())),
            Err(cause) => Some(cause.to_string()),
        };
        if let (false, Some(fault)) = (self.is_failing.swap(fault.is_some(), Ordering::Relaxed), fault) {
            tracing::warn!("spans cannot be sent to the collector: {fault}");
        }
        answer
    }
}

impl fmt::Debug for Courier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Courier").finish_non_exhaustive()
    }
}
