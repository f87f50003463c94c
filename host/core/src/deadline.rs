//! Time limits that stand still while a call waits for something that is not its own work.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How many times its limit a deadline can last, however often it is renewed.
const MAX_STRETCH: u32 = 10;

/// The time that a call has left. A deadline never outlasts the deadline that it is nested in.
#[derive(Debug, Clone)]
pub struct Deadline(Arc<Timer>);

#[derive(Debug)]
struct Timer {
    limit: Duration,
    outer: Option<Deadline>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    /// The time that was left at `since`.
    left: Duration,
    since: Instant,
    /// How many [`Pause`] guards exist. The clock runs only while there are none.
    pauses: usize,
    /// The time that renewals can still add.
    reserve: Duration,
}

impl State {
    fn left(&self) -> Duration {
        if self.pauses > 0 { self.left } else { self.left.saturating_sub(self.since.elapsed()) }
    }

    /// Deducts the time that has run so far, and measures from now on.
    fn deduct_elapsed(&mut self) {
        self.left = self.left();
        self.since = Instant::now();
    }
}

impl Deadline {
    /// Creates a deadline that expires `limit` from now, or when `outer` does if that is sooner.
    pub fn new(limit: Duration, outer: Option<&Deadline>) -> Self {
        let reserve = limit.saturating_mul(MAX_STRETCH - 1);
        let state = Mutex::new(State { left: limit, since: Instant::now(), pauses: 0, reserve });
        Self(Arc::new(Timer { limit, outer: outer.cloned(), state }))
    }

    /// Waits until time has run out, and returns the limit that ran out: this deadline's or an enclosing one's.
    pub async fn expired(&self) -> Duration {
        loop {
            let (left, limit) = self.first_to_expire();
            if left.is_zero() {
                return limit;
            }
            // A pause or a renewal only ever moves the end later, so it is enough to look again on waking.
            tokio::time::sleep(left).await;
        }
    }

    /// How long it is until time runs out.
    pub fn left(&self) -> Duration {
        let (left, _limit) = self.first_to_expire();
        left
    }

    /// The limit that has run out, if this deadline or an enclosing one has expired.
    pub fn expired_limit(&self) -> Option<Duration> {
        let (left, limit) = self.first_to_expire();
        if left.is_zero() { Some(limit) } else { None }
    }

    /// The time left on the timer that expires first, and that timer's limit.
    fn first_to_expire(&self) -> (Duration, Duration) {
        self.timers().map(|timer| (timer.state.lock().left(), timer.limit)).min().unwrap_or_default()
    }

    /// Stops this deadline's clock, and those of the enclosing deadlines, until the guard is dropped.
    pub fn pause(&self) -> Pause {
        for timer in self.timers() {
            let mut state = timer.state.lock();
            state.deduct_elapsed();
            state.pauses += 1;
        }
        Pause(self.clone())
    }

    /// Gives this deadline its full limit again, up to ten times the limit in all. Enclosing deadlines are not renewed.
    pub fn renew(&self) {
        let mut state = self.0.state.lock();
        state.deduct_elapsed();
        let added = (self.0.limit - state.left).min(state.reserve);
        state.left += added;
        state.reserve -= added;
    }

    /// This deadline's timer, followed by those of the enclosing deadlines.
    fn timers(&self) -> impl Iterator<Item = &Timer> {
        iter::successors(Some(&*self.0), |timer| timer.outer.as_ref().map(|outer| &*outer.0))
    }
}

/// A guard that keeps a [`Deadline`]'s clock stopped.
#[derive(Debug)]
#[must_use = "the clock runs again as soon as this is dropped"]
pub struct Pause(Deadline);

impl Drop for Pause {
    fn drop(&mut self) {
        for timer in self.0.timers() {
            let mut state = timer.state.lock();
            state.deduct_elapsed();
            state.pauses -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_nested_deadline_cannot_outlast_its_parent() {
        let outer = Deadline::new(SECOND, None);
        assert_eq!(Deadline::new(60 * SECOND, Some(&outer)).expired().await, SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn renewals_stretch_a_deadline_to_ten_times_its_limit_and_no_further() {
        let start = Instant::now();
        let deadline = Deadline::new(2 * SECOND, None);
        while tokio::time::timeout(SECOND, deadline.expired()).await.is_err() {
            deadline.renew();
        }
        assert_eq!(start.elapsed(), 20 * SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn paused_time_counts_against_no_enclosing_deadline() {
        let start = Instant::now();
        let outer = Deadline::new(2 * SECOND, None);
        let pause = Deadline::new(SECOND, Some(&outer)).pause();
        let resume = async {
            tokio::time::sleep(10 * SECOND).await;
            drop(pause);
        };
        tokio::join!(resume, outer.expired());
        assert_eq!(start.elapsed(), 12 * SECOND);
    }
}
