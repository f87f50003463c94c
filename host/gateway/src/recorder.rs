//! Tells the observers, such as the audit log, of each call, however it ends. Every record begins in this file.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use toolcrib_core::json::text;
use toolcrib_core::{
    CallContext, CallRecord, ErrorCode, JsonObject, Observer, Question, Result, SourceId, Span, ToolError,
};

/// All the observers of a gateway. Clones share them.
#[derive(Clone)]
pub(crate) struct Observers(Arc<[Arc<dyn Observer>]>);

/// The record of a call that is under way. If it is dropped before its end, the call is recorded as cancelled or timed
/// out. With no observers, it does nothing.
pub(crate) struct CallRecorder<'a> {
    observers: &'a Observers,
    context: Cow<'a, CallContext>,
    /// There is none once the call has been recorded, or if it is not to be.
    unfinished: Mutex<Option<UnfinishedRecord<'a>>>,
}

struct UnfinishedRecord<'a> {
    record: CallRecord<'a>,
    started: Instant,
}

impl Observers {
    pub fn new(observers: Vec<Arc<dyn Observer>>) -> Self {
        Self(observers.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Begins the record of a call to `tool`. Fails if the call could not be recorded, and so must not start.
    pub fn begin<'a>(
        &'a self,
        tool: &'a str,
        args: &'a JsonObject,
        context: &'a CallContext,
    ) -> Result<CallRecorder<'a>> {
        if self.is_empty() {
            return Ok(CallRecorder { observers: self, context: Cow::Borrowed(context), unfinished: Mutex::new(None) });
        }
        for observer in self.0.iter() {
            observer.check()?;
        }
        let parent = context.span();
        let client_span = match context.peer() {
            Some(client) if parent.is_none() => Span::remote(text(client.trace(), "traceparent")),
            _ => None,
        };
        let span = self.new_span(parent.or(client_span))?;

        let mut record = CallRecord::new(span, context.caller(), tool, args);
        record.parent = parent.map(|span| span.id);
        record.remote_parent = client_span.map(|span| span.id);
        Ok(CallRecorder {
            observers: self,
            context: Cow::Owned(context.clone().with_span(span)),
            unfinished: Mutex::new(Some(UnfinishedRecord { record, started: Instant::now() })),
        })
    }

    /// Records a call that has not run, because it needs a confirmation that it does not have.
    pub fn record_stopped_call(
        &self,
        call: &Question,
        error: &ToolError,
        approval_id: Option<&str>,
        context: &CallContext,
    ) -> Result<()> {
        let recorder = self.begin(&call.tool_id, &call.args, context)?;
        if let Some(id) = approval_id {
            recorder.set_approval(id.into());
        }
        recorder.end(Some(error.code))
    }

    /// A span with a random ID, in the trace of `parent` or else in a new one. W3C allows no ID to be zero.
    fn new_span(&self, parent: Option<Span>) -> Result<Span> {
        let mut random = [[0; 8]; 3];
        getrandom::fill(random.as_flattened_mut()).map_err(ToolError::internal)?;
        let [span_id, trace_high, trace_low] = random.map(|bytes| u64::from_le_bytes(bytes).max(1));
        let new_trace = u128::from(trace_high) << 64 | u128::from(trace_low);

        let mut span = parent.unwrap_or(Span::new(new_trace, span_id));
        span.id = span_id;
        span.is_exported = self.0.iter().any(|observer| observer.exports_spans());
        Ok(span)
    }
}

impl<'a> CallRecorder<'a> {
    /// The context to run the call in. Calls that are made in it are recorded as this one's children.
    pub fn context(&self) -> &CallContext {
        &self.context
    }

    pub fn set_source(&self, source: &SourceId) {
        self.update(|record| record.source = Some(source.clone()));
    }

    /// Names the approval that the call runs under or waits for.
    pub fn set_approval(&self, approval: String) {
        self.update(|record| record.approval = Some(approval));
    }

    pub fn set_cached(&self) {
        self.update(|record| record.is_cached = true);
    }

    fn update(&self, change: impl FnOnce(&mut CallRecord<'a>)) {
        if let Some(unfinished) = self.unfinished.lock().as_mut() {
            change(&mut unfinished.record);
        }
    }

    /// Records the call, which has failed with `error` or else succeeded. If this fails, the call's result has to be
    /// withheld from the caller.
    pub fn end(&self, error: Option<ErrorCode>) -> Result<()> {
        let Some(UnfinishedRecord { mut record, started }) = self.unfinished.lock().take() else {
            return Ok(());
        };
        record.duration = started.elapsed();
        record.error = error;
        // Every observer is told, even after one has failed. The first failure is the result.
        let mut result = Ok(());
        for observer in self.observers.0.iter() {
            let recorded = observer.record(&record);
            result = result.and(recorded);
        }
        result
    }

    /// Drops the record of a call that has stopped for confirmation. Its request records it later, with the approval's
    /// ID, by [`Observers::record_stopped_call`]; or, once it is confirmed, the replay makes the call again.
    pub fn leave_recording_to_confirmer(&self) {
        *self.unfinished.lock() = None;
    }
}

impl Drop for CallRecorder<'_> {
    fn drop(&mut self) {
        if self.unfinished.get_mut().is_none() {
            return;
        }
        let code = if self.context.timeout_error().is_some() { ErrorCode::Timeout } else { ErrorCode::Cancelled };
        // A failure to record is ignored, since there is no result to withhold.
        let _ = self.end(Some(code));
    }
}
