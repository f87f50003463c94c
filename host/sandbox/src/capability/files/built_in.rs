//! The import `toolcrib:built-in/files`, which `wit/built-in.wit` describes.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use cap_primitives::fs::FollowSymlinks;
use wasmtime::component::{HasSelf, Linker};

use self::bindings::toolcrib::built_in::files::{self, Failure};
use super::capability::Files;
use super::change::{self, Attempt, Change, Entry};
use super::grant::FolderGrant;
use super::links::LINK_CHANGES;
use crate::draft::LOCK_POLL_INTERVAL;
use crate::guest::Guest;

mod bindings {
    wasmtime::component::bindgen!({
        inline: "package toolcrib:host; world built-in { import toolcrib:built-in/files; }",
        path: "wit",
        imports: { default: async },
    });
}

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    files::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        let what = match cause.kind() {
            ErrorKind::NotFound => "does not exist".into(),
            ErrorKind::NotADirectory => "is not a folder, or is below a file".into(),
            ErrorKind::DirectoryNotEmpty => "is a folder that is not empty".into(),
            ErrorKind::StorageFull => "is left as it was, since the disk is full; make room".into(),
            ErrorKind::QuotaExceeded => {
                "is left as it was, since this user's share of the disk is full; make room".into()
            }
            ErrorKind::CrossesDevices => "is on another file system, so nothing can be moved there in one step".into(),
            ErrorKind::PermissionDenied => {
                "is refused: it has a link that is absolute or leads out of the granted folder, or the system denies it"
                    .into()
            }
            ErrorKind::Other => cause.to_string(),
            _ => format!("is left as it was: {cause}"),
        };
        Self { what, is_denied: cause.kind() == ErrorKind::PermissionDenied }
    }
}

/// Runs `work` where it may block. Work that has begun runs to its end, even if the call is stopped.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T, Failure> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(io::Error::other)??)
}

impl Guest {
    /// Repeats `attempt` for as long as it finds a folder locked. The call's own time limit bounds that.
    fn retry_while_locked<T, F>(&self, attempt: F) -> impl Future<Output = Result<T, Failure>> + use<T, F>
    where
        T: Send + 'static,
        F: Fn(&[FolderGrant]) -> io::Result<Attempt<T>> + Send + Sync + 'static,
    {
        // The change is reported before it is tried, since it may be made even if the call is stopped meanwhile.
        self.gate.record_change::<Files>();
        let grants = self.gate.use_capability::<Files>();
        async move {
            let Ok(grants) = grants else {
                return Err(Failure::from(io::Error::from(ErrorKind::PermissionDenied)));
            };
            let attempt = Arc::new(move || attempt(&grants));
            loop {
                let attempt = attempt.clone();
                if let Attempt::Done(value) = run_blocking(move || attempt()).await? {
                    return Ok(value);
                }
                tokio::time::sleep(LOCK_POLL_INTERVAL).await;
            }
        }
    }

    fn take_change(&mut self) -> Result<Change, Failure> {
        self.call.files.change.take().ok_or_else(|| Failure::from(io::Error::other("is not being changed")))
    }
}

impl files::Host for Guest {
    async fn begin(&mut self, path: String, keep_contents: bool) -> Result<(), Failure> {
        // An earlier change that was never committed may hold the lock that this one needs.
        self.call.files.change = None;
        let begin = self.retry_while_locked(move |grants| {
            Change::try_begin(Entry::locate(grants, &path, FollowSymlinks::Yes)?, keep_contents)
        });
        self.call.files.change = Some(begin.await?);
        Ok(())
    }

    async fn write(&mut self, bytes: Vec<u8>) -> Result<(), Failure> {
        let mut change = self.take_change()?;
        let writing = run_blocking(move || {
            change.write(&bytes)?;
            Ok(change)
        });
        self.call.files.change = Some(writing.await?);
        Ok(())
    }

    async fn commit(&mut self) -> Result<bool, Failure> {
        let change = self.take_change()?;
        run_blocking(move || change.commit()).await
    }

    async fn append_in_place(&mut self, bytes: Vec<u8>) -> Result<(), Failure> {
        let change = self.take_change()?;
        run_blocking(move || change.append_in_place(&bytes)).await
    }

    async fn move_(&mut self, source: String, destination: String, overwrite: bool) -> Result<(), Failure> {
        let moving = self.retry_while_locked(move |grants| {
            let _link_changes = LINK_CHANGES.blocking_lock();
            let source = Entry::locate(grants, &source, FollowSymlinks::No)?;
            let destination = Entry::locate(grants, &destination, FollowSymlinks::No)?;
            change::try_move(&source, &destination, overwrite, grants)
        });
        moving.await
    }

    async fn delete(&mut self, path: String, recursive: bool) -> Result<(), Failure> {
        let deleting = self.retry_while_locked(move |grants| {
            let entry = Entry::locate(grants, &path, FollowSymlinks::No)?;
            change::try_delete(&entry, recursive)
        });
        deleting.await
    }

    async fn unlisted(&mut self) -> u32 {
        self.call.files.is_reporting_unlisted = true;
        self.call.files.unlisted
    }
}
