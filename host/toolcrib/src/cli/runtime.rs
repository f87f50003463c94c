//! The Tokio runtime that a command runs on, and the signals that stop it.

use std::io;

use tokio::runtime::Builder;
use toolcrib_core::CancellationToken;

use super::failure::Result;

/// Runs `work` on this thread, so that a call never waits for another thread to wake. Long work moves off the thread
/// by itself.
pub fn block_on(work: impl Future<Output = Result>) -> Result {
    run_on(Builder::new_current_thread(), work)
}

/// Runs `work` with a thread for each core. Only a server of many clients needs that.
pub fn block_on_all_cores(work: impl Future<Output = Result>) -> Result {
    run_on(Builder::new_multi_thread(), work)
}

fn run_on(mut builder: Builder, work: impl Future<Output = Result>) -> Result {
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(work);
    // What still blocks a thread, such as a name lookup, is not worth waiting for.
    runtime.shutdown_background();
    outcome
}

/// A token that SIGTERM or SIGINT cancels. From now on these signals do not end the process.
#[cfg(unix)]
pub fn cancel_on_signal() -> io::Result<CancellationToken> {
    use tokio::signal::unix::{SignalKind, signal};

    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// A token that Ctrl-C cancels.
#[cfg(not(unix))]
pub fn cancel_on_signal() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    let stop_in_task = stop.clone();
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            stop_in_task.cancel();
        }
    });
    Ok(stop)
}
