//! What a guest has read from outside itself.

use serde::{Deserialize, Serialize};

/// Something that a guest reads, and that would read differently a second time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadingKind {
    /// The time of day.
    WallClock,
    /// The time since the guest started.
    MonotonicClock,
    /// Which of the guest's started calls ended next.
    NextFinishedCall,
}

/// About how many bytes one value and its count take when they are saved.
const BYTES_PER_RUN: usize = 24;

/// Readings of one kind, in order.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Readings {
    /// Each value, and how many times in a row it was read.
    runs: Vec<(u64, u64)>,
    /// The index of the run that is being replayed.
    #[serde(skip)]
    current_run: usize,
    /// How many readings of that run have been replayed.
    #[serde(skip)]
    replayed: u64,
}

impl Readings {
    /// The next reading of an earlier pass, while there are any.
    pub fn replay_next(&mut self) -> Option<u64> {
        let &(reading, count) = self.runs.get(self.current_run)?;
        self.replayed += 1;
        if self.replayed >= count {
            self.current_run += 1;
            self.replayed = 0;
        }
        Some(reading)
    }

    /// Adds a new reading, and gives the bytes that this adds to the saved journal.
    pub fn record(&mut self, reading: u64) -> usize {
        let bytes = match self.runs.last_mut() {
            Some((last, count)) if *last == reading => {
                *count += 1;
                0
            }
            _ => {
                self.runs.push((reading, 1));
                BYTES_PER_RUN
            }
        };
        self.current_run = self.runs.len();
        self.replayed = 0;
        bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_pass_reads_all_that_the_ones_before_it_wrote(passes: Vec<Vec<bool>>) {
            let mut saved = "[]".to_owned();
            let mut all = Vec::new();
            for pass in passes.into_iter().take(4) {
                let mut readings: Readings = serde_json::from_str(&saved).unwrap();
                prop_assert_eq!(&std::iter::from_fn(|| readings.replay_next()).collect::<Vec<_>>(), &all);
                for reading in pass.into_iter().map(u64::from) {
                    readings.record(reading);
                    all.push(reading);
                    prop_assert_eq!(readings.replay_next(), None);
                }
                saved = serde_json::to_string(&readings).unwrap();
            }
        }
    }
}
