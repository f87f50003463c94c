//! The import `toolcrib:built-in/files`, which `wit/built-in.wit` describes.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use cap_primitives::fs::FollowSymlinks;
use wasmtime::component::{HasSelf, Linker};

use self::bindings::toolcrib::built_in::files::{self, Failure};
use super::change::{self, Change, Entry};
use super::{HAS_WRITTEN, LINK_CHANGES};
use crate::capability::Guest;
use crate::draft::LOCK_POLL;
use crate::settings::FolderGrant;

mod bindings {
    wasmtime::component::bindgen!({
        inline: "package toolcrib:host; world built-in { import toolcrib:built-in/files; }",
        path: "wit",
        imports: { default: async },
    });
}

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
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

/// Runs `work` where it may block. Once it has begun it ends, even if the call is stopped.
async fn unblock<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T, Failure> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(io::Error::other)??)
}

impl Guest {
    /// Repeats `attempt` for as long as it finds a folder locked. The call's own time limit bounds that.
    fn when_unlocked<T: Send + 'static, F>(&self, attempt: F) -> impl Future<Output = Result<T, Failure>> + use<T, F>
    where
        F: Fn(&[FolderGrant]) -> io::Result<Option<T>> + Send + Sync + 'static,
    {
        self.forbid_replay(HAS_WRITTEN);
        let profile = self.profile.clone();
        let attempt = Arc::new(move || attempt(&profile.settings.grants.files));
        async move {
            loop {
                let attempt = attempt.clone();
                if let Some(done) = unblock(move || attempt()).await? {
                    return Ok(done);
                }
                tokio::time::sleep(LOCK_POLL).await;
            }
        }
    }

    fn take_change(&mut self) -> Result<Change, Failure> {
        Ok(self.call.files.change.take().ok_or_else(|| io::Error::other("is not being changed"))?)
    }
}

impl files::Host for Guest {
    async fn begin(&mut self, path: String, keep_contents: bool) -> Result<(), Failure> {
        self.call.files.change = None;
        let begin = self.when_unlocked(move |grants| {
            Change::try_begin(Entry::locate(grants, &path, FollowSymlinks::Yes)?, keep_contents)
        });
        self.call.files.change = Some(begin.await?);
        Ok(())
    }

    async fn write(&mut self, bytes: Vec<u8>) -> Result<(), Failure> {
        let mut change = self.take_change()?;
        self.call.files.change = Some(unblock(move || change.write(&bytes).map(|()| change)).await?);
        Ok(())
    }

    async fn commit(&mut self) -> Result<bool, Failure> {
        let change = self.take_change()?;
        unblock(move || change.commit()).await
    }

    async fn append_in_place(&mut self, bytes: Vec<u8>) -> Result<(), Failure> {
        let change = self.take_change()?;
        unblock(move || change.append_in_place(&bytes)).await
    }

    async fn move_(&mut self, source: String, destination: String, overwrite: bool) -> Result<(), Failure> {
        let moving = self.when_unlocked(move |grants| {
            let _alone = LINK_CHANGES.blocking_lock();
            let source = Entry::locate(grants, &source, FollowSymlinks::No)?;
            let destination = Entry::locate(grants, &destination, FollowSymlinks::No)?;
            Ok(if change::try_move(&source, &destination, overwrite, grants)? { Some(()) } else { None })
        });
        moving.await
    }

    async fn delete(&mut self, path: String, recursive: bool) -> Result<(), Failure> {
        let deleting = self.when_unlocked(move |grants| {
            let entry = Entry::locate(grants, &path, FollowSymlinks::No)?;
            Ok(if change::try_delete(&entry, recursive)? { Some(()) } else { None })
        });
        deleting.await
    }

    async fn unlisted(&mut self) -> u32 {
        self.call.files.is_reporting_unlisted = true;
        self.call.files.unlisted
    }
}
