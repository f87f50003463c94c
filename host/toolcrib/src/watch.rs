//! Notices changes to files, at no cost while there are none.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use notify::event::ModifyKind;
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// How long files must be left alone before they are read, so that a copy can finish.
const QUIET: Duration = Duration::from_millis(100);
/// The longest that a run of changes can put that off. It is also how often files are looked at
/// where the system cannot report changes.
const PATIENCE: Duration = Duration::from_secs(1);

/// Follows files on a thread of its own, until it is dropped.
pub struct Follower {
    is_stopped: Arc<AtomicBool>,
    notifier: SyncSender<()>,
}

impl Follower {
    /// Calls `reload` shortly, so as not to hold up a client's first call, and after every change. It gives the files and folders to watch next, which need not exist.
    pub fn spawn(reload: impl FnMut() -> BTreeSet<PathBuf> + Send + 'static) -> std::io::Result<Self> {
        let ((notifier, changes), is_stopped) = (mpsc::sync_channel(1), Arc::<AtomicBool>::default());
        let follower = Self { is_stopped: is_stopped.clone(), notifier: notifier.clone() };
        std::thread::Builder::new().name("watcher".into()).spawn(move || {
            let _ = changes.recv_timeout(QUIET);
            follow(reload, &notifier, &changes, &is_stopped);
        })?;
        Ok(follower)
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let _ = self.notifier.try_send(());
    }
}

/// Does what a [`Follower`] does, on this thread and for as long as the process lives.
pub fn follow_here(reload: impl FnMut() -> BTreeSet<PathBuf>) {
    let (notifier, changes) = mpsc::sync_channel(1);
    follow(reload, &notifier, &changes, &AtomicBool::new(false));
}

fn follow(
    mut reload: impl FnMut() -> BTreeSet<PathBuf>,
    notifier: &SyncSender<()>,
    changes: &Receiver<()>,
    is_stopped: &AtomicBool,
) {
    let (mut inputs, mut has_warned) = (BTreeSet::new(), false);
    while !is_stopped.load(Ordering::Relaxed) {
        // Watching comes before reading, so that no change falls between the two. The watches are
        // made anew each time, since one on a folder that was replaced is dead.
        let watcher = watch(&inputs, notifier.clone());
        let next = reload();
        if next != inputs {
            inputs = next;
            continue;
        }
        match &watcher {
            Ok(_) => drop(changes.recv()),
            Err(cause) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("files cannot be watched, so they are looked at every second: {cause}");
                }
                std::thread::sleep(PATIENCE);
            }
        }
        let first = Instant::now();
        while first.elapsed() < PATIENCE && changes.recv_timeout(QUIET).is_ok() {}
    }
}

fn watch(inputs: &BTreeSet<PathBuf>, notifier: SyncSender<()>) -> notify::Result<impl Watcher + use<>> {
    let targets: BTreeSet<_> =
        inputs.iter().flat_map(|it| [Some(it.clone()), it.canonicalize().ok()]).flatten().collect();
    // A file is watched through its folder, because editors replace it. What is not there yet is
    // watched through the nearest folder that is.
    let folder = |path: &PathBuf| path.ancestors().find(|it| it.is_dir()).and_then(|it| Path::canonicalize(it).ok());
    let folders: BTreeSet<_> = targets.iter().filter_map(folder).collect();

    // A log beside the config file is written to all the time. Where the system can, it reports only the end of writing.
    let ends_only = (EventKindMask::CORE - EventKindMask::MODIFY_DATA) | EventKindMask::ACCESS_CLOSE;
    let kinds = if cfg!(target_os = "linux") { ends_only } else { EventKindMask::CORE };
    let handle = move |event: notify::Result<Event>| {
        let matters = event.as_ref().map_or(true, |event| match event.kind {
            EventKind::Access(_) | EventKind::Modify(ModifyKind::Data(_)) => {
                event.paths.iter().any(|path| targets.contains(path))
            }
            _ => true,
        });
        if matters {
            // If one is waiting already, that will do.
            let _ = notifier.try_send(());
        }
    };
    let mut watcher = RecommendedWatcher::new(handle, notify::Config::default().with_event_kinds(kinds))?;
    folders.iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive))?;
    Ok(watcher)
}
