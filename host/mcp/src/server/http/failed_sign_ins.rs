//! Logs failed sign-ins, and slows them down.

use std::net::SocketAddr;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Failures are counted over this long.
const PERIOD: Duration = Duration::from_secs(60);
/// How many failures of a period are logged one by one.
const MAX_LOGGED: u32 = 20;
/// How much longer each failure of a period is delayed than the one before.
const DELAY_STEP: Duration = Duration::from_millis(100);
/// The longest that a failure is delayed.
const MAX_DELAY: Duration = Duration::from_secs(1);

/// There is one count for the whole server, since behind a proxy all requests have one address. A good credential never
/// waits.
#[derive(Default)]
pub(super) struct FailedSignIns {
    current_period: Mutex<Option<Period>>,
}

struct Period {
    began: Instant,
    failures: u32,
}

impl FailedSignIns {
    /// Logs one failure, and waits until it may be answered. `reason` holds no part of the credential.
    pub async fn log_and_delay(&self, peer_address: Option<SocketAddr>, reason: &str) {
        let failures = self.count_failure();
        let from = match peer_address {
            Some(address) => format!(" from {}", address.ip()),
            None => String::new(),
        };
        if failures <= MAX_LOGGED {
            tracing::warn!("a sign-in{from} failed: {reason}");
        } else if failures.is_power_of_two() {
            tracing::warn!("{failures} sign-ins have failed within a minute, the latest{from}: {reason}");
        }
        tokio::time::sleep(DELAY_STEP.saturating_mul(failures).min(MAX_DELAY)).await;
    }

    /// Adds a failure, and returns how many the current period has had.
    fn count_failure(&self) -> u32 {
        let mut current = self.current_period.lock();
        if current.as_ref().is_some_and(|period| period.began.elapsed() >= PERIOD) {
            *current = None;
        }
        let period = current.get_or_insert_with(|| Period { began: Instant::now(), failures: 0 });
        period.failures = period.failures.saturating_add(1);
        period.failures
    }
}
