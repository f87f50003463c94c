//! Watching calls: for the audit log, metrics and traces.

use std::time::{Duration, SystemTime};

use crate::{Caller, ErrorCode, JsonObject, Result, SourceId};

/// The version that W3C Trace Context forbids in a `traceparent`.
const INVALID_VERSION: u128 = 0xff;
/// The bit of a `traceparent`'s flags that says that the trace is sampled.
const SAMPLED_FLAG: u128 = 1;

/// Identifies a call within a trace, as W3C Trace Context does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The trace's ID, which all the calls of one request share.
    pub trace: u128,
    /// The ID of this span.
    pub id: u64,
    /// Whether whoever began the trace wants the trace kept.
    pub is_sampled: bool,
    /// Whether the span is sent to a collector, so that an upstream may name it as a parent.
    pub is_exported: bool,
}

impl Span {
    /// Creates a span that is sampled but not exported.
    pub fn new(trace: u128, id: u64) -> Self {
        Self { trace, id, is_sampled: true, is_exported: false }
    }

    /// Parses a W3C `traceparent` header. Returns `None` if the header is malformed.
    pub fn remote(traceparent: &str) -> Option<Self> {
        let mut parts = traceparent.trim().split('-');
        let version = parse_hex(parts.next()?, size_of::<u8>())?;
        let trace = parse_hex(parts.next()?, size_of::<u128>())?;
        let id = parse_hex(parts.next()?, size_of::<u64>())? as u64;
        let flags = parse_hex(parts.next()?, size_of::<u8>())?;
        if version == INVALID_VERSION || trace == 0 || id == 0 {
            return None;
        }
        Some(Self { trace, id, is_sampled: flags & SAMPLED_FLAG != 0, is_exported: true })
    }

    /// Formats the span as a W3C `traceparent` header.
    pub fn traceparent(&self) -> String {
        format!("00-{:032x}-{:016x}-{:02x}", self.trace, self.id, u8::from(self.is_sampled))
    }
}

/// Parses a field of a `traceparent`, which has exactly two hexadecimal digits for each of its `bytes`.
fn parse_hex(field: &str, bytes: usize) -> Option<u128> {
    // `from_str_radix` alone would accept a leading `+`.
    if field.len() != 2 * bytes || !field.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    u128::from_str_radix(field, 16).ok()
}

/// What an [`Observer`] is told about a tool call, script, chain or skill that has ended or was refused.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallRecord<'a> {
    /// The call's span, which has its ID and its trace's ID.
    pub span: Span,
    /// The span ID of the call that made this one, if this is a nested call.
    pub parent: Option<u64>,
    /// The ID of the client's span that the call continues, if the call has no `parent`.
    pub remote_parent: Option<u64>,
    /// The caller on whose behalf the call was made.
    pub caller: &'a Caller,
    /// The tool's ID as the caller wrote it, or the name of the meta-tool.
    pub tool: &'a str,
    /// The source that the call went to, if it got that far.
    pub source: Option<SourceId>,
    /// The call's arguments, which may hold anything.
    pub args: &'a JsonObject,
    /// When the call began.
    pub started: SystemTime,
    /// How long the call took.
    pub duration: Duration,
    /// The error's code, if the call failed.
    pub error: Option<ErrorCode>,
    /// The ID of the approval that the call ran under or waits for, or `client` if the client was asked on the spot.
    pub approval: Option<String>,
    /// Whether the result came from the cache.
    pub is_cached: bool,
}

impl<'a> CallRecord<'a> {
    /// Creates the record of a call that begins now.
    pub fn new(span: Span, caller: &'a Caller, tool: &'a str, args: &'a JsonObject) -> Self {
        Self {
            span,
            parent: None,
            remote_parent: None,
            caller,
            tool,
            source: None,
            args,
            started: SystemTime::now(),
            duration: Duration::ZERO,
            error: None,
            approval: None,
            is_cached: false,
        }
    }

    /// How the call ended: `ok`, or the error's code.
    pub fn outcome(&self) -> String {
        match self.error {
            Some(code) => code.to_string(),
            None => "ok".into(),
        }
    }
}

/// Records every call, whichever route the call came by. An observer runs on the path of each call, so it has to be
/// quick.
pub trait Observer: Send + Sync {
    /// Fails if the observer could not record a call now. While this check fails, no call starts.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Records a call, before its caller gets the result. If recording fails, the caller gets that error instead.
    fn record(&self, call: &CallRecord<'_>) -> Result<()>;

    /// Whether the observer sends spans to a collector.
    fn exports_spans(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_traceparent_reads_as_it_was_written(trace in 1_u128.., id in 1_u64.., is_sampled: bool) {
            let span = Span { trace, id, is_sampled, is_exported: true };
            prop_assert_eq!(Span::remote(&span.traceparent()), Some(span));
        }
    }

    #[test]
    fn a_malformed_traceparent_is_no_parent() {
        let trace = "ab".repeat(16);
        let id = "cd".repeat(8);
        let zeros = format!("00-{}-{id}-01", "0".repeat(32));
        for text in ["", "00", &format!("ff-{trace}-{id}-01"), &format!("00-{trace}-+{}-01", &id[1..]), &zeros] {
            assert_eq!(Span::remote(text), None, "{text}");
        }
    }
}
