//! Clocks and random numbers that a guest reads the same when it is run again from a journal.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use toolcrib_core::{JournalEntry, ReadingKind};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// In nanoseconds. Coarse, so that a guest which polls a clock does not fill the journal.
const TICK: u64 = 100_000;

pub(super) fn attach(wasi: &mut WasiCtxBuilder, entry: &JournalEntry) {
    let mut seeds = StdRng::from_seed(entry.allow_replay(rand::random()));
    wasi.secure_random(StdRng::from_rng(&mut seeds)).insecure_random(StdRng::from_rng(&mut seeds));
    wasi.insecure_random_seed(seeds.random());
    wasi.wall_clock(Wall(entry.clone()));
    wasi.monotonic_clock(Monotonic { entry: entry.clone(), mark: Cell::new((0, Instant::now())) });
}

struct Wall(JournalEntry);

impl HostWallClock for Wall {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK)
    }

    fn now(&self) -> Duration {
        let now = || {
            note(
                &self.0,
                ReadingKind::WallClock,
                ticks(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()),
            )
        };
        Duration::from_nanos(self.0.replay_reading(ReadingKind::WallClock).unwrap_or_else(now).saturating_mul(TICK))
    }
}

/// It goes on from its last reading, and so stands still while a person is asked.
struct Monotonic {
    entry: JournalEntry,
    /// The last reading that was recalled, and when.
    mark: Cell<(u64, Instant)>,
}

impl HostMonotonicClock for Monotonic {
    fn resolution(&self) -> u64 {
        TICK
    }

    fn now(&self) -> u64 {
        let recalled =
            self.entry.replay_reading(ReadingKind::MonotonicClock).inspect(|&it| self.mark.set((it, Instant::now())));
        let (reading, since) = self.mark.get();
        let now = || note(&self.entry, ReadingKind::MonotonicClock, reading + ticks(since.elapsed()));
        recalled.unwrap_or_else(now).saturating_mul(TICK)
    }
}

fn ticks(time: Duration) -> u64 {
    (time.as_nanos() / u128::from(TICK)) as u64
}

fn note(entry: &JournalEntry, kind: ReadingKind, reading: u64) -> u64 {
    entry.record_reading(kind, reading);
    reading
}
