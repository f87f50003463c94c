//! The latest calls, and how the last ten minutes have gone.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcrib_core::{CallRecord, Caller, ErrorCode, Observer, Result};

use crate::histogram::{DurationHistogram, MICROS_PER_MILLI};

/// How many of the latest calls are kept.
const MAX_CALLS: usize = 200;
/// How many periods the chart shows.
const PERIOD_COUNT: u64 = 60;
const SECONDS_PER_PERIOD: u64 = 10;

/// Records calls for the console to show. Its memory is fixed, however many calls there are, and it keeps no arguments.
#[derive(Default)]
pub struct Activity {
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// The latest calls, newest first.
    calls: VecDeque<CallSummary>,
    /// The latest periods in which a call ended, newest first.
    periods: VecDeque<Period>,
}

impl Observer for Activity {
    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        let mut history = self.history.lock();
        let current = current_period_number();

        history.calls.truncate(MAX_CALLS - 1);
        history.calls.push_front(CallSummary::new(call));

        if history.periods.front().is_none_or(|latest| latest.number != current) {
            history.periods.truncate(PERIOD_COUNT as usize - 1);
            history.periods.push_front(Period::new(current));
        }
        history.periods[0].record(call);
        Ok(())
    }
}

impl Activity {
    pub(crate) fn to_json(&self) -> Value {
        let history = self.history.lock();
        let current = current_period_number();
        let oldest = (current + 1).saturating_sub(PERIOD_COUNT);

        let mut series = Vec::new();
        for number in oldest..=current {
            match history.periods.iter().find(|period| period.number == number) {
                Some(period) => series.push(period.to_json()),
                None => series.push(Period::new(number).to_json()),
            }
        }
        let calls: Value = history.calls.iter().map(CallSummary::to_json).collect();
        json!({"calls": calls, "step_s": SECONDS_PER_PERIOD, "series": series})
    }
}

struct CallSummary {
    started: SystemTime,
    id: u64,
    parent: Option<u64>,
    caller: Caller,
    /// The tool's ID, or `None` if the ID led to no tool and so could be any text.
    tool: Option<String>,
    error: Option<ErrorCode>,
    duration: Duration,
}

impl CallSummary {
    fn new(call: &CallRecord<'_>) -> Self {
        let is_known_tool = call.source.is_some() || call.approval.is_some();
        Self {
            started: call.started,
            id: call.span.id,
            parent: call.parent,
            caller: call.caller.clone(),
            tool: if is_known_tool { Some(call.tool.into()) } else { None },
            error: call.error,
            duration: call.duration,
        }
    }

    fn to_json(&self) -> Value {
        let outcome = match self.error {
            Some(code) => json!(code),
            None => json!("ok"),
        };
        json!({
            "time": format_time(self.started),
            "id": format_id(self.id),
            "parent": self.parent.map(format_id),
            "caller": self.caller.to_string(),
            "tool": self.tool.as_deref().unwrap_or("(no such tool)"),
            "outcome": outcome,
            "duration_ms": self.duration.as_micros() as f64 / MICROS_PER_MILLI,
        })
    }
}

/// The calls that ended within one period, which is one point of the chart.
struct Period {
    /// How many periods lie between the Unix epoch and this one.
    number: u64,
    errors: u64,
    durations: DurationHistogram,
}

impl Period {
    fn new(number: u64) -> Self {
        Self { number, errors: 0, durations: DurationHistogram::new() }
    }

    fn record(&mut self, call: &CallRecord<'_>) {
        self.durations.record(call.duration);
        if call.error.is_some() {
            self.errors += 1;
        }
    }

    fn to_json(&self) -> Value {
        let start = UNIX_EPOCH + Duration::from_secs(self.number * SECONDS_PER_PERIOD);
        json!({
            "time": format_time(start),
            "calls": self.durations.count(),
            "errors": self.errors,
            "p50_ms": self.durations.percentile_ms(0.5),
            "p95_ms": self.durations.percentile_ms(0.95),
        })
    }
}

fn current_period_number() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / SECONDS_PER_PERIOD
}

fn format_time(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

fn format_id(id: u64) -> String {
    format!("{id:016x}")
}
