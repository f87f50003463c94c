//! Counts durations in fixed memory, and estimates their percentiles.

use std::time::Duration;

/// Each bin is a fourth of a doubling wider than the last, so the bins reach from a microsecond to over an hour.
const BINS_PER_DOUBLING: f64 = 4.0;
const BIN_COUNT: usize = 128;

pub(crate) const MICROS_PER_MILLI: f64 = 1000.0;

pub(crate) struct DurationHistogram {
    counts: [u64; BIN_COUNT],
}

impl DurationHistogram {
    pub fn new() -> Self {
        Self { counts: [0; BIN_COUNT] }
    }

    pub fn record(&mut self, duration: Duration) {
        let micros = duration.as_micros().max(1) as f64;
        let bin = (micros.log2() * BINS_PER_DOUBLING) as usize;
        self.counts[bin.min(BIN_COUNT - 1)] += 1;
    }

    /// How many durations have been recorded.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The milliseconds within which `share` (from 0 to 1) of the durations lie, or `None` if none has been recorded.
    pub fn percentile_ms(&self, share: f64) -> Option<f64> {
        let rank = (self.count() as f64 * share).ceil().max(1.0) as u64;
        let mut seen = 0;
        for (bin, &count) in self.counts.iter().enumerate() {
            seen += count;
            if seen >= rank {
                let middle_of_bin = bin as f64 + 0.5;
                let micros = (middle_of_bin / BINS_PER_DOUBLING).exp2().round();
                return Some(micros / MICROS_PER_MILLI);
            }
        }
        None
    }
}
