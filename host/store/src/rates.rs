//! Rate limits for one process.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcrib_core::{Bucket, Rates, Result, async_trait};

/// The most buckets that are not full. Past this number a new bucket has to wait, since forgetting another would lift
/// that one's limit.
const MAX_BUCKETS: usize = 100_000;
/// How often the buckets that have filled up are forgotten.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Token buckets in this process's memory.
#[derive(Default)]
pub struct LocalRates {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The time at which each bucket will be full again, by its key. A bucket that is missing is full.
    full_at: HashMap<String, Instant>,
    last_sweep: Option<Instant>,
}

#[async_trait]
impl Rates for LocalRates {
    async fn take(&self, buckets: &[Bucket]) -> Result<Option<Duration>> {
        let mut state = self.state.lock();
        let now = Instant::now();
        state.sweep_if_due(now);

        let longest_wait = buckets.iter().map(|bucket| state.wait_for(bucket, now)).max().unwrap_or_default();
        if !longest_wait.is_zero() {
            return Ok(Some(longest_wait));
        }
        for bucket in buckets {
            state.take_call(bucket, now);
        }
        Ok(None)
    }
}

impl State {
    fn sweep_if_due(&mut self, now: Instant) {
        if self.last_sweep.is_none_or(|last_sweep| now - last_sweep >= SWEEP_INTERVAL) {
            self.full_at.retain(|_, full_at| *full_at > now);
            self.last_sweep = Some(now);
        }
    }

    /// How long it takes until `bucket` holds a call. The time is zero if it holds one now.
    fn wait_for(&self, bucket: &Bucket, now: Instant) -> Duration {
        let time_to_fill = match self.full_at.get(&bucket.key) {
            Some(&full_at) => full_at - now,
            None if self.full_at.len() >= MAX_BUCKETS => return SWEEP_INTERVAL,
            None => Duration::ZERO,
        };
        let time_to_fill_after_call = time_to_fill + bucket.interval;
        let time_to_fill_from_empty = bucket.interval.saturating_mul(bucket.burst);
        time_to_fill_after_call.saturating_sub(time_to_fill_from_empty)
    }

    fn take_call(&mut self, bucket: &Bucket, now: Instant) {
        if let Some(full_at) = self.full_at.get_mut(&bucket.key) {
            *full_at = now.max(*full_at) + bucket.interval;
            return;
        }
        self.full_at.insert(bucket.key.clone(), now + bucket.interval);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn past_the_most_buckets_a_new_one_waits_and_the_others_keep_their_limits() {
        let bucket = |key: usize| [Bucket { key: key.to_string(), interval: Duration::from_hours(1), burst: 2 }];
        let rates = LocalRates::default();
        for key in 0..MAX_BUCKETS {
            assert_eq!(rates.take(&bucket(key)).await, Ok(None));
        }
        assert_eq!(rates.take(&bucket(MAX_BUCKETS)).await, Ok(Some(SWEEP_INTERVAL)));
        assert_eq!(rates.take(&bucket(0)).await, Ok(None));
        assert!(rates.take(&bucket(0)).await.unwrap() > Some(Duration::from_mins(50)));
    }
}
