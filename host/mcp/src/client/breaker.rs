//! How long a server that has failed is left alone.

use std::time::Duration;

use tokio::time::Instant;

/// The first restart is at once. Later ones wait from the one to the other, doubling.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));
/// The same for the time that the circuit stays open.
const OPEN: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(60));

/// Counts failures in a row. A few make the next attempt wait. More open the circuit: requests then
/// fail at once, until it is time for one to try again.
#[derive(Debug)]
pub(super) struct Breaker {
    max_retries: u32,
    failures: u32,
    last_failure: Instant,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    TryAfter(Duration),
    OpenFor(Duration),
}

impl Breaker {
    pub fn new(max_retries: u32) -> Self {
        Self { max_retries, failures: 0, last_failure: Instant::now() }
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    pub fn fail(&mut self) {
        (self.failures, self.last_failure) = (self.failures.saturating_add(1), Instant::now());
    }

    /// Requests that were under way together and fail together count once.
    pub fn fail_request(&mut self, began: Instant) {
        if self.failures == 0 || began >= self.last_failure {
            self.fail();
        }
    }

    /// For a failure that took so long that nobody should have to wait for another.
    pub fn trip(&mut self) {
        self.failures = self.failures.max(self.max_retries);
        self.fail();
    }

    pub fn verdict(&self) -> Verdict {
        let left = |(first, last): (Duration, Duration), doublings: u32| {
            first.saturating_mul(1 << doublings.min(16)).min(last).saturating_sub(self.last_failure.elapsed())
        };
        match self.failures {
            count if count > self.max_retries => match left(OPEN, count - self.max_retries - 1) {
                Duration::ZERO => Verdict::TryAfter(Duration::ZERO),
                left => Verdict::OpenFor(left),
            },
            0 | 1 => Verdict::TryAfter(Duration::ZERO),
            count => Verdict::TryAfter(left(BACKOFF, count - 2)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{OpenFor, TryAfter};
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn waits_double_and_then_the_circuit_opens_until_its_time_is_up() {
        let (mut breaker, ms) = (Breaker::new(4), Duration::from_millis);
        for expected in [
            TryAfter(ms(0)),
            TryAfter(ms(250)),
            TryAfter(ms(500)),
            TryAfter(ms(1000)),
            OpenFor(ms(5000)),
            OpenFor(ms(10_000)),
        ] {
            breaker.fail();
            assert_eq!(breaker.verdict(), expected);
        }
        (0..100).for_each(|_| breaker.fail());
        assert_eq!(breaker.verdict(), OpenFor(OPEN.1));
        tokio::time::advance(OPEN.1).await;
        assert_eq!(breaker.verdict(), TryAfter(ms(0)));
    }
}
