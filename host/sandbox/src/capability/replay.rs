//! Clocks and random numbers that a guest reads the same when it is run again from a journal.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use toolcrib_core::{JournalEntry, ReadingKind};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// The clocks' resolution. It is coarse, so that a guest which polls a clock does not fill the journal.
const NANOS_PER_TICK: u64 = 100_000;

/// Marks `entry` as replayable, and gives the guest clocks and random numbers that depend on nothing but `entry`.
pub(super) fn journal_clocks_and_randomness(wasi: &mut WasiCtxBuilder, entry: &JournalEntry) {
    let mut seeds = StdRng::from_seed(entry.allow_replay(rand::random()));
    wasi.secure_random(StdRng::from_rng(&mut seeds));
    wasi.insecure_random(StdRng::from_rng(&mut seeds));
    wasi.insecure_random_seed(seeds.random());
    wasi.wall_clock(JournaledWallClock { entry: entry.clone() });
    wasi.monotonic_clock(JournaledMonotonicClock {
        entry: entry.clone(),
        last_replayed: Cell::new(Reading { ticks: 0, at: Instant::now() }),
    });
}

struct JournaledWallClock {
    entry: JournalEntry,
}

impl JournaledWallClock {
    fn read_ticks(&self) -> u64 {
        if let Some(ticks) = self.entry.replay_reading(ReadingKind::WallClock) {
            return ticks;
        }
        let ticks = to_ticks(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        self.entry.record_reading(ReadingKind::WallClock, ticks);
        ticks
    }
}

impl HostWallClock for JournaledWallClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(NANOS_PER_TICK)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.read_ticks().saturating_mul(NANOS_PER_TICK))
    }
}

/// A clock that goes on from its last replayed reading, and so stands still while a person is asked.
struct JournaledMonotonicClock {
    entry: JournalEntry,
    last_replayed: Cell<Reading>,
}

/// What the guest's clock showed, and when that was on the host's.
#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    at: Instant,
}

impl JournaledMonotonicClock {
    fn read_ticks(&self) -> u64 {
        if let Some(ticks) = self.entry.replay_reading(ReadingKind::MonotonicClock) {
            self.last_replayed.set(Reading { ticks, at: Instant::now() });
            return ticks;
        }
        let last_replayed = self.last_replayed.get();
        let ticks = last_replayed.ticks + to_ticks(last_replayed.at.elapsed());
        self.entry.record_reading(ReadingKind::MonotonicClock, ticks);
        ticks
    }
}

impl HostMonotonicClock for JournaledMonotonicClock {
    fn resolution(&self) -> u64 {
        NANOS_PER_TICK
    }

    fn now(&self) -> u64 {
        self.read_ticks().saturating_mul(NANOS_PER_TICK)
    }
}

fn to_ticks(time: Duration) -> u64 {
    (time.as_nanos() / u128::from(NANOS_PER_TICK)) as u64
}
