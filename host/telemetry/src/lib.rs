//! The audit log, metrics and traces of toolcrib's calls. Each of the three is an
//! [`Observer`](toolcrib_core::Observer).
//!
//! This crate owns Prometheus and OpenTelemetry. It writes the audit file, and reaches a collector
//! through an [`Egress`](toolcrib_core::Egress). It never sees a result or an error's message.

mod audit;
mod audit_file;
mod metrics;
mod redact;
#[cfg(feature = "traces")]
mod traces;

pub use audit::{Audit, AuditTarget};
pub use metrics::Metrics;
#[cfg(feature = "traces")]
pub use traces::Traces;
