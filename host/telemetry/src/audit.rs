//! The audit log: one line of JSON for each call.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use toolcrib_core::text::{clip_id, escape_hidden_characters};
use toolcrib_core::{CallRecord, ErrorCode, JsonObject, Observer, Result, Secret, Stage, ToolError, redact};

use crate::audit_file::{AuditFile, write_backlog};
use crate::redact::redact_args;

/// The version of a line's format.
const FORMAT_VERSION: u32 = 1;
/// Arguments that take more bytes than this as JSON are left out.
const MAX_ARGS_BYTES: usize = 64 << 10;
/// After a call that took less than this, the file is taken to be where it was when the call began.
const ROTATION_CHECK_THRESHOLD: Duration = Duration::from_millis(10);

const MICROS_PER_MILLI: f64 = 1000.0;

/// Where the audit log's lines go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AuditTarget {
    /// Lines go to stderr. While nobody reads it, calls wait.
    Stderr,
    /// Lines go to the end of a file, which is made anew once it has been moved away.
    File(PathBuf),
}

/// Writes each call down before its result is given. While the log cannot be written, no call starts.
pub struct Audit {
    target: AuditTarget,
    includes_args: bool,
    secrets: RwLock<Arc<[Secret]>>,
    writer: Mutex<Writer>,
}

#[derive(Default)]
struct Writer {
    file: AuditFile,
    /// What could not be written yet. It holds only the lines of calls that were under way, since no others start.
    backlog: Vec<u8>,
    /// Whether the last write failed, so that a run of failures is logged once.
    is_failing: bool,
}

#[derive(Serialize)]
struct AuditLine<'a> {
    /// The version of the format.
    v: u32,
    time: String,
    id: String,
    parent: Option<String>,
    caller: String,
    tool: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<&'a str>,
    outcome: String,
    duration_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cached: bool,
    trace_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<JsonObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args_omitted_bytes: Option<usize>,
}

impl Audit {
    /// Makes a log that opens nothing until the first call.
    pub fn new(target: AuditTarget, includes_args: bool) -> Self {
        Self { target, includes_args, secrets: RwLock::default(), writer: Mutex::default() }
    }

    /// Replaces the secrets that are redacted from whatever a caller has written.
    pub fn set_secrets(&self, secrets: Vec<Secret>) {
        *self.secrets.write() = secrets.into();
    }

    fn format_line(&self, call: &CallRecord<'_>) -> String {
        let secrets = self.secrets.read().clone();
        // An ID that led to a source is that source's own word. Any other is the caller's, and may hold a secret.
        let tool = if call.source.is_some() { call.tool.into() } else { redact(call.tool, &secrets) };
        let tool = clip_id(&tool);
        let mut line = AuditLine {
            v: FORMAT_VERSION,
            time: humantime::format_rfc3339_millis(call.started).to_string(),
            id: format!("{:016x}", call.span.id),
            parent: call.parent.map(|id| format!("{id:016x}")),
            caller: call.caller.to_string(),
            tool: &tool,
            source: call.source.as_ref().map(|source| &*source.name),
            outcome: call.outcome(),
            duration_ms: call.duration.as_micros() as f64 / MICROS_PER_MILLI,
            approval: call.approval.as_deref(),
            cached: call.is_cached,
            trace_id: format!("{:032x}", call.span.trace),
            args: None,
            args_omitted_bytes: None,
        };
        if self.includes_args {
            let args_bytes = serde_json::to_vec(call.args).map_or(0, |json| json.len());
            if args_bytes > MAX_ARGS_BYTES {
                line.args_omitted_bytes = Some(args_bytes);
            } else {
                line.args = Some(redact_args(call.args, &secrets));
            }
        }
        escape_hidden_characters(serde_json::to_string(&line).unwrap_or_default()) + "\n"
    }

    /// Closes the file if it has been moved away or removed.
    fn follow_rotation(&self) {
        let AuditTarget::File(path) = &self.target else {
            return;
        };
        // The path is looked at before the lock is taken, so that other calls go on meanwhile.
        let at_path = path.metadata().ok();
        self.writer.lock().file.close_if_rotated(at_path.as_ref());
    }

    /// Writes the backlog, and then `line`.
    ///
    /// An error tells the caller the `consequence` for its call. Since a caller sees the error, it names no path.
    fn append(&self, line: &[u8], consequence: &str) -> Result<()> {
        let mut guard = self.writer.lock();
        let writer = &mut *guard;
        writer.backlog.extend_from_slice(line);
        let outcome = match &self.target {
            AuditTarget::Stderr => write_backlog(&mut writer.backlog, &mut io::stderr().lock()),
            AuditTarget::File(path) => writer.file.append(path, &mut writer.backlog),
        };

        let was_failing = writer.is_failing;
        writer.is_failing = outcome.is_err();
        match outcome {
            Ok(()) => {
                if was_failing {
                    tracing::warn!("the audit log can be written again");
                }
                Ok(())
            }
            Err(cause) => {
                if !was_failing {
                    tracing::error!("the audit log cannot be written, so no tool runs: {cause}");
                }
                writer.file.close();
                let message = format!("the audit log cannot be written ({cause}), so {consequence}; tell the operator");
                Err(ToolError::new(ErrorCode::Internal, message).at_stage(Stage::Audit))
            }
        }
    }
}

impl Observer for Audit {
    fn check(&self) -> Result<()> {
        self.follow_rotation();
        self.append(&[], "nothing ran").map_err(ToolError::before_start)
    }

    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        if call.duration >= ROTATION_CHECK_THRESHOLD {
            self.follow_rotation();
        }
        let line = self.format_line(call);
        self.append(line.as_bytes(), "the result is withheld, though the call may have had effects")
    }
}
