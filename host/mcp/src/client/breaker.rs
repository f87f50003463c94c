//! How long a server that has failed is left alone.

use std::time::Duration;

use tokio::time::Instant;

/// The wait before a restart. The first restart has none.
const RESTART_BACKOFF: Backoff = Backoff { initial: Duration::from_millis(250), max: Duration::from_secs(2) };
/// How long the circuit stays open.
const OPEN_BACKOFF: Backoff = Backoff { initial: Duration::from_secs(5), max: Duration::from_secs(60) };
/// Keeps the factor of a backoff from overflowing.
const MAX_DOUBLINGS: u32 = 16;

/// A wait that doubles with each failure, up to a limit.
struct Backoff {
    initial: Duration,
    max: Duration,
}

impl Backoff {
    fn after_doublings(&self, doublings: u32) -> Duration {
        self.initial.saturating_mul(1 << doublings.min(MAX_DOUBLINGS)).min(self.max)
    }
}

/// Counts failures in a row. A few make the next attempt wait. More open the circuit: requests then
/// fail at once, until it is time for one to try again.
#[derive(Debug)]
pub(super) struct CircuitBreaker {
    max_retries: u32,
    failures: u32,
    last_failure: Instant,
}

#[derive(Debug, PartialEq)]
pub(super) enum Circuit {
    /// The server may be tried, once `backoff` has passed.
    Closed { backoff: Duration },
    /// Requests fail at once for the time that remains.
    Open { remaining: Duration },
}

impl CircuitBreaker {
    pub fn new(max_retries: u32) -> Self {
        Self { max_retries, failures: 0, last_failure: Instant::now() }
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    pub fn count_failure(&mut self) {
        self.failures = self.failures.saturating_add(1);
        self.last_failure = Instant::now();
    }

    /// Requests that were under way together and fail together count once.
    pub fn count_failed_request(&mut self, began: Instant) {
        if self.failures == 0 || began >= self.last_failure {
            self.count_failure();
        }
    }

    /// Opens the circuit at once, after a failure that took so long that nobody should have to wait for another.
    pub fn trip(&mut self) {
        self.failures = self.failures.max(self.max_retries);
        self.count_failure();
    }

    pub fn circuit(&self) -> Circuit {
        if self.failures > self.max_retries {
            let remaining = self.time_left(OPEN_BACKOFF.after_doublings(self.failures - self.max_retries - 1));
            if remaining.is_zero() {
                return Circuit::Closed { backoff: Duration::ZERO };
            }
            return Circuit::Open { remaining };
        }
        if self.failures <= 1 {
            return Circuit::Closed { backoff: Duration::ZERO };
        }
        Circuit::Closed { backoff: self.time_left(RESTART_BACKOFF.after_doublings(self.failures - 2)) }
    }

    /// What is left of a `wait` that began at the last failure.
    fn time_left(&self, wait: Duration) -> Duration {
        wait.saturating_sub(self.last_failure.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn waits_double_and_then_the_circuit_opens_until_its_time_is_up() {
        let mut breaker = CircuitBreaker::new(4);
        for expected in [
            Circuit::Closed { backoff: Duration::ZERO },
            Circuit::Closed { backoff: Duration::from_millis(250) },
            Circuit::Closed { backoff: Duration::from_millis(500) },
            Circuit::Closed { backoff: Duration::from_secs(1) },
            Circuit::Open { remaining: Duration::from_secs(5) },
            Circuit::Open { remaining: Duration::from_secs(10) },
        ] {
            breaker.count_failure();
            assert_eq!(breaker.circuit(), expected);
        }
        for _ in 0..100 {
            breaker.count_failure();
        }
        assert_eq!(breaker.circuit(), Circuit::Open { remaining: OPEN_BACKOFF.max });
        tokio::time::advance(OPEN_BACKOFF.max).await;
        assert_eq!(breaker.circuit(), Circuit::Closed { backoff: Duration::ZERO });
    }
}
