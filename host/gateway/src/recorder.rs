//! Telling observers of each call, however it ends.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use toolcrib_core::json::text;
use toolcrib_core::{CallContext, CallRecord, ErrorCode, JsonObject, Observer, Result, Span, ToolError};

#[derive(Clone)]
pub(crate) struct Observers(pub Arc<[Arc<dyn Observer>]>);

/// A call under way. If this is dropped, the call is recorded as stopped.
pub(crate) struct Witness<'a> {
    observers: &'a Observers,
    /// What the call runs in.
    pub context: CallContext,
    /// It is taken when the call ends.
    record: Mutex<Option<CallRecord<'a>>>,
    since: Instant,
}

impl Observers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails if the call could not be recorded, and so must not start.
    pub fn begin<'a>(&'a self, tool: &'a str, args: &'a JsonObject, context: &'a CallContext) -> Result<Witness<'a>> {
        self.0.iter().try_for_each(|observer| observer.check())?;
        let parent = context.span();
        let remote =
            context.peer().filter(|_| parent.is_none()).and_then(|it| Span::remote(text(it.trace(), "traceparent")));
        let mut random = [[0; 8]; 3];
        getrandom::fill(random.as_flattened_mut()).map_err(ToolError::internal)?;
        let [id, high, low] = random.map(|bytes| u64::from_le_bytes(bytes).max(1));
        let mut span = parent.or(remote).unwrap_or(Span::new(u128::from(high) << 64 | u128::from(low), id));
        (span.id, span.is_exported) = (id, self.0.iter().any(|it| it.exports_spans()));
        let mut record = CallRecord::new(span, context.caller(), tool, args);
        (record.parent, record.remote_parent) = (parent.map(|it| it.id), remote.map(|it| it.id));
        let (context, record) = (context.clone().with_span(span), Mutex::new(Some(record)));
        Ok(Witness { observers: self, context, record, since: Instant::now() })
    }
}

impl<'a> Witness<'a> {
    pub fn note(&self, change: impl FnOnce(&mut CallRecord<'a>)) {
        self.record.lock().as_mut().map(change);
    }

    /// Records the call. If that fails, its result has to be withheld.
    pub fn end(&self, error: Option<&ToolError>) -> Result<()> {
        let Some(mut record) = self.record.lock().take() else { return Ok(()) };
        (record.duration, record.error) = (self.since.elapsed(), error.map(|error| error.code));
        let is_about_a_question = |error: &&ToolError| error.op == Some("confirm");
        let waits_for =
            error.filter(is_about_a_question).and_then(|it| it.details.as_ref()?.get("approval_id")?.as_str());
        record.approval = record.approval.or(waits_for.map(String::from));
        // Each is told, whatever the others say.
        self.observers.0.iter().map(|observer| observer.record(&record)).fold(Ok(()), Result::and)
    }

    /// Leaves the call to be recorded by someone who knows more.
    pub fn hand_over(&self) {
        self.record.lock().take();
    }
}

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        if self.record.get_mut().is_some() {
            let error = self.context.timeout_error().unwrap_or_else(|| ToolError::new(ErrorCode::Cancelled, ""));
            // There is no result to withhold.
            let _ = self.end(Some(&error));
        }
    }
}
