//! What a guest has read from outside itself.

use serde::{Deserialize, Serialize};

/// Something that a guest reads, and that would read differently a second time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadingKind {
    /// The time of day.
    WallClock,
    /// The time since it started.
    MonotonicClock,
    /// Which of its calls ended next.
    Wait,
}

/// Readings in order, each with how often it came in a row.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Tape {
    runs: Vec<(u64, u64)>,
    /// The run that is being read, and how much of it has been.
    #[serde(skip)]
    head: (usize, u64),
}

impl Tape {
    pub fn read(&mut self) -> Option<u64> {
        let (run, used) = self.head;
        let &(reading, count) = self.runs.get(run)?;
        self.head = if used + 1 < count { (run, used + 1) } else { (run + 1, 0) };
        Some(reading)
    }

    /// Gives the bytes that this takes when it is saved.
    pub fn write(&mut self, reading: u64) -> usize {
        let repeated = self.runs.last_mut().filter(|(last, _)| *last == reading).map(|(_, count)| *count += 1);
        self.runs.extend(repeated.is_none().then_some((reading, 1)));
        self.head = (self.runs.len(), 0);
        if repeated.is_some() { 0 } else { 24 }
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
            let (mut saved, mut all) = ("[]".to_owned(), Vec::new());
            for readings in passes.into_iter().take(4) {
                let mut tape: Tape = serde_json::from_str(&saved).unwrap();
                prop_assert_eq!(&std::iter::from_fn(|| tape.read()).collect::<Vec<_>>(), &all);
                for reading in readings.into_iter().map(u64::from) {
                    tape.write(reading);
                    all.push(reading);
                    prop_assert_eq!(tape.read(), None);
                }
                saved = serde_json::to_string(&tape).unwrap();
            }
        }
    }
}
