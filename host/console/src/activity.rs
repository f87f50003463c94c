//! The latest calls, and how the last ten minutes have gone.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcrib_core::{CallRecord, Caller, ErrorCode, Observer, Result};

const MAX_CALLS: usize = 200;
/// How many periods there are, and the seconds in each.
const PERIODS: u64 = 60;
const STEP: u64 = 10;
/// Durations are counted in bins that grow by a fourth of a doubling, from a microsecond to over an hour.
const BINS_PER_DOUBLING: f64 = 4.0;
const BINS: usize = 128;

/// Its memory is fixed, however many calls there are. It keeps no arguments.
#[derive(Default)]
pub struct Activity(Mutex<State>);

#[derive(Default)]
struct State {
    calls: VecDeque<Call>,
    periods: VecDeque<Period>,
}

struct Call {
    started: SystemTime,
    id: u64,
    parent: Option<u64>,
    caller: Caller,
    /// None if it led nowhere, and so could be any text.
    tool: Option<String>,
    error: Option<ErrorCode>,
    duration: Duration,
}

struct Period {
    number: u64,
    errors: u64,
    durations: [u64; BINS],
}

impl Period {
    fn new(number: u64) -> Self {
        Self { number, errors: 0, durations: [0; BINS] }
    }

    fn calls(&self) -> u64 {
        self.durations.iter().sum()
    }

    /// In milliseconds.
    fn percentile(&self, share: f64) -> Option<f64> {
        let (rank, mut seen) = ((self.calls() as f64 * share).ceil().max(1.0) as u64, 0);
        let bin = self.durations.iter().position(|count| {
            seen += count;
            seen >= rank
        })?;
        Some(((bin as f64 + 0.5) / BINS_PER_DOUBLING).exp2().round() / 1000.0)
    }
}

fn current_period() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / STEP
}

impl Observer for Activity {
    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        let (State { calls, periods }, now) = (&mut *self.0.lock(), current_period());
        calls.truncate(MAX_CALLS - 1);
        calls.push_front(Call {
            started: call.started,
            id: call.span.id,
            parent: call.parent,
            caller: call.caller.clone(),
            tool: (call.source.is_some() || call.approval.is_some()).then(|| call.tool.into()),
            error: call.error,
            duration: call.duration,
        });
        if periods.front().is_none_or(|latest| latest.number != now) {
            periods.truncate(PERIODS as usize - 1);
            periods.push_front(Period::new(now));
        }
        let bin = (call.duration.as_micros().max(1) as f64).log2() * BINS_PER_DOUBLING;
        periods[0].durations[(bin as usize).min(BINS - 1)] += 1;
        periods[0].errors += u64::from(call.error.is_some());
        Ok(())
    }
}

impl Activity {
    pub(crate) fn to_json(&self) -> Value {
        let (State { calls, periods }, now) = (&*self.0.lock(), current_period());
        let (time, hex) = (|time| humantime::format_rfc3339_millis(time).to_string(), |id| format!("{id:016x}"));
        let call = |it: &Call| {
            json!({
                "time": time(it.started), "id": hex(it.id), "parent": it.parent.map(hex), "caller": it.caller.to_string(),
                "tool": it.tool.as_deref().unwrap_or("(no such tool)"), "outcome": it.error.map_or(json!("ok"), |code| json!(code)),
                "duration_ms": it.duration.as_micros() as f64 / 1000.0,
            })
        };
        let period = |number| {
            let quiet = Period::new(number);
            let it = periods.iter().find(|it| it.number == number).unwrap_or(&quiet);
            json!({
                "time": time(UNIX_EPOCH + Duration::from_secs(number * STEP)), "calls": it.calls(), "errors": it.errors,
                "p50_ms": it.percentile(0.5), "p95_ms": it.percentile(0.95),
            })
        };
        let series: Value = ((now + 1).saturating_sub(PERIODS)..=now).map(period).collect();
        json!({"calls": calls.iter().map(call).collect::<Value>(), "step_s": STEP, "series": series})
    }
}
