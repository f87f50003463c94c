//! Where guests run.
//!
//! Most calls take microseconds, and handing one to another thread would cost more than running it.
//! So a guest starts on its caller's thread. If it is still computing after two ticks, it moves to
//! background threads, where it takes turns with others of its kind and holds up no client.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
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

use crate::start_limiter::StartLimiter;
use crate::system;

/// How long a guest computes before it lets others run and can be stopped.
const TICK: Duration = Duration::from_millis(2);
/// The ticks before a guest first yields. The first may come at once, so one would be no measure.
const FIRST_SLICE: u64 = 2;
/// The ticks with no guest running after which the ticker sleeps. Waking it takes a system call,
/// which a steady run of calls should not pay each time.
const IDLE_TICKS_BEFORE_SLEEP: u32 = 25;

/// How long a guest that computes in the background still counts as starting.
const STARTING_PERIOD: Duration = Duration::from_millis(100);
/// How long no guest has to run before the sandbox counts as idle.
const IDLE_AFTER: Duration = Duration::from_secs(5);

thread_local! {
    /// Whether the guest that this thread is running has asked to go on in the background.
    static WANTS_BACKGROUND: Cell<bool> = const { Cell::new(false) };
    /// Whether the guest that this thread is running has stopped only to let others run, and not to wait for something.
    static HAS_YIELDED: Cell<bool> = const { Cell::new(false) };
}

/// Moves the guest to the background. A host function calls this when its guest is about to do something long
/// that cannot be interrupted.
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

/// What the scheduler and the ticker thread share.
#[derive(Default)]
struct Clock {
    ticks: AtomicU64,
    /// How many guests are on a thread right now. One that sleeps or waits is not.
    running: AtomicUsize,
    /// Whether any guest has been on a thread since the last tick.
    has_run: AtomicBool,
}

impl Scheduler {
    /// `when_idle` is called each time that no guest has run for a few seconds. It must not block.
    pub fn new(engine: Engine, when_idle: impl Fn() + Send + 'static) -> io::Result<Self> {
        let clock = Arc::<Clock>::default();
        let weak_clock = Arc::downgrade(&clock);
        let ticker =
            thread::Builder::new().name("ticker".into()).spawn(move || run_ticker(&engine, &weak_clock, when_idle))?;
        let processors = thread::available_parallelism().map_or(1, |count| count.get());
        let max_starting = processors + 1;
        Ok(Self { max_starting, clock, ticker: ticker.thread().clone(), background: OnceLock::new() })
    }

    /// Makes the guest in `store` yield on every tick, from now on.
    pub fn begin_slice<T>(store: &mut Store<T>) {
        store.set_epoch_deadline(FIRST_SLICE);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(let_others_run()))));
    }

    /// Runs `work`, which drives a guest. Dropping the future stops the guest within a tick.
    ///
    /// In the background the guest counts in `start_limiter`, until it ends, waits for something, or has computed for a
    /// while.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        start_limiter: Option<&Arc<StartLimiter>>,
    ) -> Result<T> {
        let mut work = Box::pin(work);
        let mut ticks_spent = 0;
        let on_this_thread = poll_fn(|cx| {
            let ticks_before = self.clock.ticks.load(SeqCst);
            WANTS_BACKGROUND.set(false);
            let poll = self.clock.while_running(&self.ticker, || work.as_mut().poll(cx));
            ticks_spent += self.clock.ticks.load(SeqCst) - ticks_before;
            if poll.is_pending() && (ticks_spent >= FIRST_SLICE || WANTS_BACKGROUND.get()) {
                return Poll::Ready(FirstSlice::NeedsBackground);
            }
            poll.map(FirstSlice::Finished)
        });
        if let FirstSlice::Finished(result) = on_this_thread.await {
            return result;
        }
        self.run_in_background(work, start_limiter).await
    }

    async fn run_in_background<T: Send + 'static>(
        &self,
        mut work: Pin<Box<impl Future<Output = Result<T>> + Send + 'static>>,
        start_limiter: Option<&Arc<StartLimiter>>,
    ) -> Result<T> {
        let clock = self.clock.clone();
        let ticker = self.ticker.clone();
        let moved_at = Instant::now();
        let mut starting_call = start_limiter.cloned().map(StartLimiter::count_call);
        let in_background = poll_fn(move |cx| {
            HAS_YIELDED.set(false);
            let poll = clock.while_running(&ticker, || work.as_mut().poll(cx));
            let is_waiting = !HAS_YIELDED.get();
            if poll.is_pending() && (is_waiting || moved_at.elapsed() > STARTING_PERIOD) {
                starting_call = None;
            }
            // A call that still counts as starting does so until its result has been taken, so that the answer is
            // counted before the next call starts.
            poll.map(|result| (result, starting_call.take()))
        });
        let task = AbortOnDropHandle::new(self.background()?.spawn(in_background));
        let (result, _starting_call) = task.await.map_err(ToolError::internal)?;
        result
    }

    /// The background threads, which are started when they are first needed.
    fn background(&self) -> Result<&Runtime> {
        self.background.get_or_init(start_background_threads).as_ref().map_err(ToolError::internal)
    }
}

/// How a guest's time on its caller's thread ended.
enum FirstSlice<T> {
    Finished(T),
    NeedsBackground,
}

fn start_background_threads() -> io::Result<Runtime> {
    let mut builder = runtime::Builder::new_multi_thread();
    builder.thread_name("guest").on_thread_start(system::lower_thread_priority).enable_all().build()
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
    /// Counts a guest as running while `poll` runs, and wakes the ticker for it.
    fn while_running<T>(&self, ticker: &Thread, poll: impl FnOnce() -> T) -> T {
        self.running.fetch_add(1, SeqCst);
        let _running = DecrementOnDrop { count: &self.running };
        self.has_run.store(true, SeqCst);
        // This is only an atomic swap unless the ticker really is parked.
        ticker.unpark();
        poll()
    }

    fn is_idle(&self) -> bool {
        !self.has_run.load(SeqCst) && self.running.load(SeqCst) == 0
    }
}

struct DecrementOnDrop<'a> {
    count: &'a AtomicUsize,
}

impl Drop for DecrementOnDrop<'_> {
    fn drop(&mut self) {
        self.count.fetch_sub(1, SeqCst);
    }
}

/// Advances wasmtime's epoch at each tick while guests run. The ticker is an OS thread, because a timer on the async
/// runtime would wait behind the guest that it is to stop.
fn run_ticker(engine: &Engine, clock: &Weak<Clock>, when_idle: impl Fn()) {
    let mut idle_ticks = 0;
    thread::park();
    loop {
        if idle_ticks >= IDLE_TICKS_BEFORE_SLEEP {
            let parked_at = Instant::now();
            thread::park_timeout(IDLE_AFTER);
            if parked_at.elapsed() >= IDLE_AFTER && clock.upgrade().is_some_and(|clock| clock.is_idle()) {
                when_idle();
                thread::park();
            }
        }
        thread::sleep(TICK);
        let Some(clock) = clock.upgrade() else { return };
        clock.ticks.fetch_add(1, SeqCst);
        engine.increment_epoch();
        let is_busy = clock.has_run.swap(false, SeqCst) || clock.running.load(SeqCst) > 0;
        idle_ticks = if is_busy { 0 } else { idle_ticks.saturating_add(1) };
    }
}
