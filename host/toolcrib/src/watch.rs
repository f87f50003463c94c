//! Notices changes to files, at no cost while there are none.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};
use std::{io, thread};

use notify::event::ModifyKind;
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// How long files must be left alone before they are read, so that a copy can finish.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// The longest that a run of changes can put off a reload.
const MAX_DEBOUNCE: Duration = Duration::from_secs(1);
/// How often files are looked at where the system cannot report changes.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long the first reload waits, so as not to hold up a client's first call.
const FIRST_RELOAD_DELAY: Duration = Duration::from_millis(100);

/// Watches files on a thread of its own, until it is dropped.
pub struct FileWatcher {
    is_stopped: Arc<AtomicBool>,
    wake: SyncSender<()>,
}

impl FileWatcher {
    /// Calls `reload` shortly, and then after every change. `reload` returns the files and folders to watch next,
    /// which need not exist.
    pub fn spawn(reload: impl FnMut() -> BTreeSet<PathBuf> + Send + 'static) -> io::Result<Self> {
        let (wake, wakeups) = mpsc::sync_channel(1);
        let is_stopped = Arc::new(AtomicBool::new(false));
        let watcher = Self { is_stopped: is_stopped.clone(), wake: wake.clone() };
        thread::Builder::new().name("watcher".into()).spawn(move || {
            let _ = wakeups.recv_timeout(FIRST_RELOAD_DELAY);
            reload_until_stopped(reload, &wake, &wakeups, &is_stopped);
        })?;
        Ok(watcher)
    }
}

impl Drop for FileWatcher {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let _ = self.wake.try_send(());
    }
}

/// Calls `reload` now and after every change, on this thread and for as long as the process lives. `reload` returns
/// the files and folders to watch next, which need not exist.
pub fn watch_forever(reload: impl FnMut() -> BTreeSet<PathBuf>) {
    let (wake, wakeups) = mpsc::sync_channel(1);
    let never_stopped = AtomicBool::new(false);
    reload_until_stopped(reload, &wake, &wakeups, &never_stopped);
}

fn reload_until_stopped(
    mut reload: impl FnMut() -> BTreeSet<PathBuf>,
    wake: &SyncSender<()>,
    wakeups: &Receiver<()>,
    is_stopped: &AtomicBool,
) {
    let mut watched_paths = BTreeSet::new();
    let mut has_warned = false;
    while !is_stopped.load(Ordering::Relaxed) {
        // Watching comes before reading, so that no change falls between the two. The watches are
        // made anew each time, since one on a folder that was replaced is dead.
        let watcher = start_watching(&watched_paths, wake.clone());
        let next_paths = reload();
        if next_paths != watched_paths {
            watched_paths = next_paths;
            continue;
        }
        match &watcher {
            Ok(_) => {
                let _ = wakeups.recv();
            }
            Err(cause) => {
                if !has_warned {
                    has_warned = true;
                    tracing::warn!("files cannot be watched, so they are looked at every second: {cause}");
                }
                thread::sleep(POLL_INTERVAL);
            }
        }
        wait_for_changes_to_stop(wakeups);
    }
}

fn wait_for_changes_to_stop(wakeups: &Receiver<()>) {
    let started = Instant::now();
    while started.elapsed() < MAX_DEBOUNCE {
        if wakeups.recv_timeout(DEBOUNCE).is_err() {
            return;
        }
    }
}

/// Sends to `wake` when one of `paths` may have changed, until the watcher is dropped.
fn start_watching(paths: &BTreeSet<PathBuf>, wake: SyncSender<()>) -> notify::Result<RecommendedWatcher> {
    // A link can change, and so can what it leads to.
    let mut targets = paths.clone();
    targets.extend(paths.iter().filter_map(|path| path.canonicalize().ok()));
    // A file is watched through its folder, because editors replace it. What is not there yet is
    // watched through the nearest folder that is.
    let folders: BTreeSet<_> = targets.iter().filter_map(|path| nearest_folder(path)).collect();

    let on_event = move |event: notify::Result<Event>| {
        let needs_reload = match &event {
            Ok(event) => is_relevant(event, &targets),
            Err(_) => true,
        };
        if needs_reload {
            // If the channel is full, a reload is due already.
            let _ = wake.try_send(());
        }
    };
    let mut watcher = RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(event_kinds()))?;
    for folder in &folders {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}

/// `path` itself if it is a folder, or else the nearest folder above it that exists.
fn nearest_folder(path: &Path) -> Option<PathBuf> {
    let folder = path.ancestors().find(|ancestor| ancestor.is_dir())?;
    folder.canonicalize().ok()
}

/// A log beside the config file is written to all the time, so only the end of writing is asked for where possible.
fn event_kinds() -> EventKindMask {
    if cfg!(target_os = "linux") {
        (EventKindMask::CORE - EventKindMask::MODIFY_DATA) | EventKindMask::ACCESS_CLOSE
    } else {
        EventKindMask::CORE
    }
}

/// Writing matters only to a file that is watched. Any other event, such as a new file, matters anywhere in a folder.
fn is_relevant(event: &Event, targets: &BTreeSet<PathBuf>) -> bool {
    match event.kind {
        EventKind::Access(_) | EventKind::Modify(ModifyKind::Data(_)) => {
            event.paths.iter().any(|path| targets.contains(path))
        }
        _ => true,
    }
}
