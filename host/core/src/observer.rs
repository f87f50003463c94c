//! Watching calls: for the audit log, metrics and traces.

use std::time::{Duration, SystemTime};

use crate::{Caller, ErrorCode, JsonObject, Result, SourceId};

/// A call's place in a trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The same for all the calls of one request.
    pub trace: u128,
    /// The call's own.
    pub id: u64,
    /// Whether whoever began the trace wants it kept.
    pub is_sampled: bool,
    /// Whether a collector hears of it, so that an upstream may name it as a parent.
    pub is_exported: bool,
}

impl Span {
    /// One that is sampled, and that no collector hears of.
    pub fn new(trace: u128, id: u64) -> Self {
        Self { trace, id, is_sampled: true, is_exported: false }
    }

    /// Reads a W3C `traceparent`.
    pub fn remote(traceparent: &str) -> Option<Self> {
        let mut parts = traceparent.trim().split('-');
        let mut hex = |digits| {
            let part = parts.next().filter(|it| it.len() == digits && it.bytes().all(|it| it.is_ascii_hexdigit()))?;
            u128::from_str_radix(part, 16).ok()
        };
        let (version, trace, id, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)?);
        let span = Self { trace, id, is_sampled: flags & 1 == 1, is_exported: true };
        (version != 0xff && trace != 0 && id != 0).then_some(span)
    }

    /// As a W3C `traceparent`.
    pub fn traceparent(&self) -> String {
        format!("00-{:032x}-{:016x}-{:02x}", self.trace, self.id, u8::from(self.is_sampled))
    }
}

/// A call that has ended or was refused, or a script, chain or skill that has.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallRecord<'a> {
    /// Its ID, and its trace.
    pub span: Span,
    /// The ID of the call that made it.
    pub parent: Option<u64>,
    /// For one that has no parent, the client's span that it continues.
    pub remote_parent: Option<u64>,
    /// On whose behalf it was made.
    pub caller: &'a Caller,
    /// The tool's ID as the caller wrote it, or the name of the meta-tool.
    pub tool: &'a str,
    /// The source that it went to, if it got that far.
    pub source: Option<SourceId>,
    /// Its arguments, which may hold anything.
    pub args: &'a JsonObject,
    /// When it began.
    pub started: SystemTime,
    /// How long it took.
    pub duration: Duration,
    /// How it failed, if it did.
    pub error: Option<ErrorCode>,
    /// The ID of the approval that it ran under or waits for, or `client` if that was asked on the spot.
    pub approval: Option<String>,
    /// Whether the result came from the cache.
    pub is_cached: bool,
}

impl<'a> CallRecord<'a> {
    /// That of a call which begins now.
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

    /// `ok`, or the error's code.
    pub fn outcome(&self) -> String {
        self.error.map_or_else(|| "ok".into(), |code| code.to_string())
    }
}

/// Is told of every call, by whatever route. It is on the path of each, so it has to be quick.
pub trait Observer: Send + Sync {
    /// Fails if it could not record a call now. No call then starts.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Takes note of a call, before its caller gets the result. If this fails, the caller gets the error instead.
    fn record(&self, call: &CallRecord<'_>) -> Result<()>;

    /// Whether it sends spans to a collector.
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
        let (trace, id) = ("ab".repeat(16), "cd".repeat(8));
        let zeros = format!("00-{}-{id}-01", "0".repeat(32));
        for text in ["", "00", &format!("ff-{trace}-{id}-01"), &format!("00-{trace}-+{}-01", &id[1..]), &zeros] {
            assert_eq!(Span::remote(text), None, "{text}");
        }
    }
}
