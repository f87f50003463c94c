//! Where guests run.
//!
//! Most calls take microseconds, and handing one to another thread would cost more than running it.
//! So a guest starts on its caller's thread. If it is still computing after two ticks, it moves to
//! background threads, where it takes turns with others of its kind and holds up no client.

use std::future::poll_fn;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::{self, Runtime};
use tokio_util::task::AbortOnDropHandle;
use toolcrib_core::{Result, ToolError};
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::system;

/// How long a guest computes before it lets others run and can be stopped.
const TICK: Duration = Duration::from_millis(2);
/// The ticks before a guest first yields. The first may come at once, so one would be no measure.
const FIRST_SLICE: u64 = 2;
/// The ticks with no guest running after which the ticker sleeps. Waking it takes a system call,
/// which a steady run of calls should not pay each time.
const LINGER: u32 = 25;

pub(crate) struct Scheduler {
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
    pub fn new(engine: Engine) -> io::Result<Self> {
        let clock = Arc::<Clock>::default();
        let weak = Arc::downgrade(&clock);
        let ticker = thread::Builder::new().name("ticker".into()).spawn(move || tick(&engine, &weak))?;
        Ok(Self { clock, ticker: ticker.thread().clone(), background: OnceLock::new() })
    }

    /// Makes the guest in `store` yield on every tick, from now on.
    pub fn begin_slice<T>(store: &mut Store<T>) {
        store.set_epoch_deadline(FIRST_SLICE);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
    }

    /// Runs `work`, which drives a guest. Dropping the future stops the guest within a tick.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        let mut work = Box::pin(work);
        let mut spent = 0;
        let quick = poll_fn(|cx| {
            let before = self.clock.ticks.load(SeqCst);
            let poll = self.clock.while_running(&self.ticker, || work.as_mut().poll(cx));
            spent += self.clock.ticks.load(SeqCst) - before;
            if poll.is_pending() && spent >= FIRST_SLICE { Poll::Ready(None) } else { poll.map(Some) }
        });
        if let Some(result) = quick.await {
            return result;
        }
        let (clock, ticker) = (self.clock.clone(), self.ticker.clone());
        let slow = poll_fn(move |cx| clock.while_running(&ticker, || work.as_mut().poll(cx)));
        AbortOnDropHandle::new(self.background()?.spawn(slow)).await.map_err(ToolError::internal)?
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
fn tick(engine: &Engine, clock: &Weak<Clock>) {
    let mut idle = LINGER;
    loop {
        if idle >= LINGER {
            thread::park();
        }
        thread::sleep(TICK);
        let Some(clock) = clock.upgrade() else { return };
        clock.ticks.fetch_add(1, SeqCst);
        engine.increment_epoch();
        let is_busy = clock.has_run.swap(false, SeqCst) || clock.running.load(SeqCst) > 0;
        idle = if is_busy { 0 } else { idle.saturating_add(1) };
    }
}
