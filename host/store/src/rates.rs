//! Rate limits for one process.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcrib_core::{Bucket, Rates, Result, async_trait};

/// The most buckets that are not full. Past it a new one has to wait, since forgetting another would lift its limit.
const MAX_BUCKETS: usize = 100_000;
/// How often those that have filled up are forgotten.
const SWEEP: Duration = Duration::from_secs(1);

/// Buckets in memory. Each is known by the time at which it will be full again.
#[derive(Default)]
pub struct LocalRates(Mutex<State>);

#[derive(Default)]
struct State {
    full_at: HashMap<String, Instant>,
    swept: Option<Instant>,
}

#[async_trait]
impl Rates for LocalRates {
    async fn take(&self, buckets: &[Bucket]) -> Result<Option<Duration>> {
        let (State { full_at, swept }, now) = (&mut *self.0.lock(), Instant::now());
        if swept.is_none_or(|last| now - last >= SWEEP) {
            full_at.retain(|_, at| *at > now);
            *swept = Some(now);
        }
        // How long it would take to fill, with this call taken out.
        let debt = |it: &Bucket| full_at.get(&it.key).map_or(Duration::ZERO, |&at| at - now) + it.interval;
        let wait = |it: &Bucket| match debt(it).saturating_sub(it.interval.saturating_mul(it.burst)) {
            _ if full_at.len() >= MAX_BUCKETS && !full_at.contains_key(&it.key) => SWEEP,
            wait => wait,
        };
        if let Some(wait) = buckets.iter().map(wait).max().filter(|wait| !wait.is_zero()) {
            return Ok(Some(wait));
        }
        for Bucket { key, interval, .. } in buckets {
            match full_at.get_mut(key) {
                Some(at) => *at = now.max(*at) + *interval,
                None => drop(full_at.insert(key.clone(), now + *interval)),
            }
        }
        Ok(None)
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
        assert_eq!(rates.take(&bucket(MAX_BUCKETS)).await, Ok(Some(SWEEP)));
        assert_eq!(rates.take(&bucket(0)).await, Ok(None));
        assert!(rates.take(&bucket(0)).await.unwrap() > Some(Duration::from_mins(50)));
    }
}
