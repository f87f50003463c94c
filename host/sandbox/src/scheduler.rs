//! Where guests run.
//!
//! Most calls take microseconds, and handing one to another thread would cost more than running it.
//! So a guest starts on its caller's thread. If it is still computing after two ticks, it moves to
//! background threads, where it takes turns with others of its kind and holds up no client.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{self, Runtime};
use tokio_util::task::AbortOnDropHandle;
use toolcrib_core::{Result, ToolError};
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::starting::Starting;
use crate::system;

/// How long a guest computes before it lets others run and can be stopped.
const TICK: Duration = Duration::from_millis(2);
/// The ticks before a guest first yields. The first may come at once, so one would be no measure.
const FIRST_SLICE: u64 = 2;
/// The ticks with no guest running after which the ticker sleeps. Waking it takes a system call,
/// which a steady run of calls should not pay each time.
const LINGER: u32 = 25;

/// How long a guest that computes in the background still counts as starting.
const STARTING: Duration = Duration::from_millis(100);
/// How long no guest has to run before the sandbox counts as idle.
const IDLE_AFTER: Duration = Duration::from_secs(5);

thread_local! {
    /// Whether the guest that this thread is running has asked to go on in the background.
    static WANTS_BACKGROUND: Cell<bool> = const { Cell::new(false) };
    /// Whether it has stopped only to let others run, and not to wait for something.
    static HAS_YIELDED: Cell<bool> = const { Cell::new(false) };
}

/// For a host function, when its guest is about to do something long that cannot be interrupted.
pub(crate) async fn move_to_background() {
    WANTS_BACKGROUND.set(true);
    let_others_run().await;
}

async fn let_others_run() {
    HAS_YIELDED.set(true);
    tokio::task::yield_now().await;
}

pub(crate) struct Scheduler {
    /// How many calls of one plugin are worth starting at once.
    pub max_starting: usize,
    clock: Arc<Clock>,
    ticker: Thread,
    background: OnceLock<io::Result<Runtime>>,
}

#[derive(Default)]
struct Clock {
    ticks: AtomicU64,
    /// How many guests are on a thread right now. One that sleeps or waits is not.
    running: AtomicUsize,
    /// Whether one has been since the last tick.
    has_run: AtomicBool,
}

impl Scheduler {
    /// `when_idle` is called each time that no guest has run for a few seconds. It must not block.
    pub fn new(engine: Engine, when_idle: impl Fn() + Send + 'static) -> io::Result<Self> {
        let clock = Arc::<Clock>::default();
        let weak = Arc::downgrade(&clock);
        let ticker = thread::Builder::new().name("ticker".into()).spawn(move || tick(&engine, &weak, when_idle))?;
        let max_starting = thread::available_parallelism().map_or(2, |count| count.get() + 1);
        Ok(Self { max_starting, clock, ticker: ticker.thread().clone(), background: OnceLock::new() })
    }

    /// Makes the guest in `store` yield on every tick, from now on.
    pub fn begin_slice<T>(store: &mut Store<T>) {
        store.set_epoch_deadline(FIRST_SLICE);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(let_others_run()))));
    }

    /// Runs `work`, which drives a guest. Dropping the future stops the guest within a tick.
    ///
    /// In the background it counts in `starting`, until it ends, waits for something, or has computed for a while.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        starting: Option<&Arc<Starting>>,
    ) -> Result<T> {
        let mut work = Box::pin(work);
        let mut spent = 0;
        let quick = poll_fn(|cx| {
            let before = self.clock.ticks.load(SeqCst);
            WANTS_BACKGROUND.set(false);
            let poll = self.clock.while_running(&self.ticker, || work.as_mut().poll(cx));
            spent += self.clock.ticks.load(SeqCst) - before;
            if poll.is_pending() && (spent >= FIRST_SLICE || WANTS_BACKGROUND.get()) {
                return Poll::Ready(None);
            }
            poll.map(Some)
        });
        if let Some(result) = quick.await {
            return result;
        }
        let (clock, ticker) = (self.clock.clone(), self.ticker.clone());
        let moved_at = Instant::now();
        let mut start = starting.cloned().map(Starting::add);
        let slow = poll_fn(move |cx| {
            HAS_YIELDED.set(false);
            let poll = clock.while_running(&ticker, || work.as_mut().poll(cx));
            if poll.is_pending() && (!HAS_YIELDED.get() || moved_at.elapsed() > STARTING) {
                start = None;
            }
            // If it still counts, that ends only with the result, so that the answer is counted before the next call starts.
            poll.map(|result| (result, start.take()))
        });
        let task = AbortOnDropHandle::new(self.background()?.spawn(slow));
        let (result, _start) = task.await.map_err(ToolError::internal)?;
        result
    }

    fn background(&self) -> Result<&Runtime> {
        let start = || {
            let mut builder = runtime::Builder::new_multi_thread();
            builder.thread_name("guest").on_thread_start(system::lower_thread_priority).enable_all().build()
        };
        self.background.get_or_init(start).as_ref().map_err(ToolError::internal)
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        if let Some(Ok(background)) = self.background.take() {
            background.shutdown_background();
        }
        // The ticker ends once it finds the clock gone.
        self.clock = Arc::default();
        self.ticker.unpark();
    }
}

impl Clock {
    fn while_running<T>(&self, ticker: &Thread, poll: impl FnOnce() -> T) -> T {
        struct Running<'a>(&'a AtomicUsize);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }

        self.running.fetch_add(1, SeqCst);
        let _running = Running(&self.running);
        self.has_run.store(true, SeqCst);
        // This is only an atomic swap unless the ticker really is parked.
        ticker.unpark();
        poll()
    }
}

/// An OS thread, because a timer on the runtime would wait behind the guest that it is to stop.
fn tick(engine: &Engine, clock: &Weak<Clock>, when_idle: impl Fn()) {
    let mut idle = 0;
    thread::park();
    loop {
        if idle >= LINGER {
            let parked_at = Instant::now();
            thread::park_timeout(IDLE_AFTER);
            let has_guest = |clock: Arc<Clock>| clock.has_run.load(SeqCst) || clock.running.load(SeqCst) > 0;
            if parked_at.elapsed() >= IDLE_AFTER && clock.upgrade().is_some_and(|clock| !has_guest(clock)) {
                when_idle();
                thread::park();
            }
        }
        thread::sleep(TICK);
        let Some(clock) = clock.upgrade() else { return };
        clock.ticks.fetch_add(1, SeqCst);
        engine.increment_epoch();
        let is_busy = clock.has_run.swap(false, SeqCst) || clock.running.load(SeqCst) > 0;
        idle = if is_busy { 0 } else { idle.saturating_add(1) };
    }
}
