//! Logs failed sign-ins, and slows them down.

use std::net::SocketAddr;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Failures are counted over this long.
const PERIOD: Duration = Duration::from_secs(60);
/// How many failures of a period are logged one by one.
const MAX_LOGGED: u32 = 20;
/// How much longer each failure of a period is held than the one before, and the longest that one is.
const DELAY_STEP: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(1);

/// One count for the whole server, since behind a proxy all requests have one address. A good credential never waits.
#[derive(Default)]
pub(super) struct FailedSignIns(Mutex<Option<Period>>);

struct Period {
    began: Instant,
    failures: u32,
}

impl FailedSignIns {
    /// Logs one failure, and waits until it may be answered. `why` holds no part of the credential.
    pub async fn report(&self, from: Option<SocketAddr>, why: &str) {
        let failures = self.count();
        let from = from.map(|address| format!(" from {}", address.ip())).unwrap_or_default();
        if failures <= MAX_LOGGED {
            tracing::warn!("a sign-in{from} failed: {why}");
        } else if failures.is_power_of_two() {
            tracing::warn!("{failures} sign-ins have failed within a minute, the latest{from}: {why}");
        }
        tokio::time::sleep(DELAY_STEP.saturating_mul(failures).min(MAX_DELAY)).await;
    }

    fn count(&self) -> u32 {
        let mut current = self.0.lock();
        current.take_if(|period| period.began.elapsed() >= PERIOD);
        let period = current.get_or_insert_with(|| Period { began: Instant::now(), failures: 0 });
        period.failures = period.failures.saturating_add(1);
        period.failures
    }
}
