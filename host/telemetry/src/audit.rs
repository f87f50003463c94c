//! The audit log: one line of JSON for each call.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use toolcrib_core::text::{clip_id, escape_hidden_characters};
use toolcrib_core::{CallRecord, ErrorCode, JsonObject, Observer, Result, Secret, ToolError, redact};

/// The version of a line's format.
const FORMAT: u32 = 1;
/// Longer arguments are left out.
const MAX_ARGS: usize = 64 << 10;
/// After a call that took less, the file is taken to be where it was when the call began.
const MOMENT: Duration = Duration::from_millis(10);

/// Where the lines go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AuditTarget {
    /// To stderr. While nobody reads it, calls wait.
    Stderr,
    /// To the end of a file, which is made anew once it has been moved away.
    File(PathBuf),
}

/// Writes each call down before its result is given. While it cannot, no call starts.
pub struct Audit {
    target: AuditTarget,
    includes_args: bool,
    secrets: RwLock<Arc<[Secret]>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    file: Option<(File, Metadata)>,
    /// What could not be written yet. It is only of calls that were under way, since no others start.
    backlog: Vec<u8>,
    is_failing: bool,
    /// Whether this process has tried to write before.
    has_begun: bool,
}

#[derive(Serialize)]
struct Line<'a> {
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
    /// Nothing is opened until the first call.
    pub fn new(target: AuditTarget, includes_args: bool) -> Self {
        Self { target, includes_args, secrets: RwLock::default(), state: Mutex::default() }
    }

    /// From now on these are struck out of whatever a caller has written.
    pub fn conceal(&self, secrets: Vec<Secret>) {
        *self.secrets.write() = secrets.into();
    }

    fn line(&self, call: &CallRecord<'_>) -> String {
        let secrets = self.secrets.read().clone();
        let size = self.includes_args.then(|| serde_json::to_vec(call.args).map_or(0, |json| json.len()));
        // An ID that led to a source is the source's own word.
        let tool = if call.source.is_some() { call.tool.into() } else { redact(call.tool, &secrets) };
        let line = Line {
            v: FORMAT,
            time: humantime::format_rfc3339_millis(call.started).to_string(),
            id: format!("{:016x}", call.span.id),
            parent: call.parent.map(|id| format!("{id:016x}")),
            caller: call.caller.to_string(),
            tool: &clip_id(&tool),
            source: call.source.as_ref().map(|source| &*source.name),
            outcome: call.outcome(),
            duration_ms: call.duration.as_micros() as f64 / 1000.0,
            approval: call.approval.as_deref(),
            cached: call.is_cached,
            trace_id: format!("{:032x}", call.span.trace),
            args: size.filter(|&size| size <= MAX_ARGS).map(|_| crate::redact::fields(call.args, &secrets)),
            args_omitted_bytes: size.filter(|&size| size > MAX_ARGS),
        };
        escape_hidden_characters(serde_json::to_string(&line).unwrap_or_default()) + "\n"
    }

    /// Lets go of the file if it has been moved away or removed. Other calls go on while it looks.
    fn follow_rotation(&self) {
        let AuditTarget::File(path) = &self.target else { return };
        let found = path.metadata();
        self.state.lock().file.take_if(|(_, own)| !found.is_ok_and(|found| is_same_file(own, &found)));
    }

    /// Writes what waits, and then `line`. The error has no path, since a caller sees it.
    fn append(&self, line: &[u8], consequence: &str) -> Result<()> {
        let state = &mut *self.state.lock();
        state.backlog.extend_from_slice(line);
        let written = match &self.target {
            AuditTarget::Stderr => drain(&mut state.backlog, &mut io::stderr().lock()),
            AuditTarget::File(path) => {
                if !std::mem::replace(&mut state.has_begun, true) && ends_within_a_line(path).unwrap_or(false) {
                    state.backlog.insert(0, b'\n');
                }
                open(path, &mut state.file).and_then(|it| drain(&mut state.backlog, it))
            }
        };
        match (&written, std::mem::replace(&mut state.is_failing, written.is_err())) {
            (Err(cause), false) => tracing::error!("the audit log cannot be written, so no tool runs: {cause}"),
            (Ok(()), true) => tracing::warn!("the audit log can be written again"),
            _ => {}
        }
        written.map_err(|cause| {
            state.file = None;
            let message = format!("the audit log cannot be written ({cause}), so {consequence}; tell the operator");
            ToolError::new(ErrorCode::Internal, message).during("audit")
        })
    }
}

impl Observer for Audit {
    fn check(&self) -> Result<()> {
        self.follow_rotation();
        self.append(&[], "nothing ran").map_err(ToolError::before_start)
    }

    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        if call.duration >= MOMENT {
            self.follow_rotation();
        }
        self.append(self.line(call).as_bytes(), "the result is withheld, though the call may have had effects")
    }
}

/// What was written is taken out, so that a line which a full disk has cut short is finished later.
fn drain(bytes: &mut Vec<u8>, output: &mut impl Write) -> io::Result<()> {
    while !bytes.is_empty() {
        match output.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => drop(bytes.drain(..written)),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

fn open<'a>(path: &Path, held: &'a mut Option<(File, Metadata)>) -> io::Result<&'a mut File> {
    if let Some((file, _)) = held {
        return Ok(file);
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.create(true).append(true).open(path)?;
    // A device that takes nothing says so even to this, before a call has run.
    let metadata = file.write(&[]).and_then(|_| file.metadata())?;
    Ok(&mut held.insert((file, metadata)).0)
}

/// Whether an earlier process has left half a line, as one does that ends while the disk is full.
fn ends_within_a_line(path: &Path) -> io::Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let mut file = File::open(path)?;
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last != *b"\n")
}

fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (a.dev(), a.ino()) == (b.dev(), b.ino())
    }
    #[cfg(not(unix))]
    (a.created().ok() == b.created().ok())
}
