//! The one connection to the database, and how work is run on it.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, ErrorCode};
use tokio::sync::Mutex;
use toolcrib_core::{Result, ToolError};

use super::open::open_database;

/// The store in the state folder. Nothing is created or opened until the store is first used, and several processes
/// may share it.
pub struct Sqlite {
    pub(super) file: PathBuf,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Sqlite {
    /// The store in `folder`.
    pub fn new(folder: &Path) -> Self {
        Self { file: folder.join("state.db"), connection: Arc::default() }
    }

    /// Runs `work` off the async threads. Once `work` has begun it runs to its end, even if the future is dropped.
    pub(super) async fn with_connection<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.file.clone();
        let mut slot = self.connection.clone().lock_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            let connection = match &mut *slot {
                Some(connection) => connection,
                None => {
                    let opened = open_database(&file).map_err(|cause| unusable_state_error(&file, &*cause))?;
                    slot.insert(opened)
                }
            };
            work(connection).map_err(|cause| unusable_state_error(&file, &cause))
        });
        task.await.map_err(ToolError::internal)?
    }
}

fn unusable_state_error(file: &Path, cause: &(dyn Error + 'static)) -> ToolError {
    let advice = advice_for(cause);
    ToolError::failed(format!("the state in {} cannot be used: {cause}{advice}", file.display()))
}

/// What the operator can do about `cause`, as the end of a message. The text is empty if nothing is known to help.
fn advice_for(cause: &(dyn Error + 'static)) -> &'static str {
    const CHECK_PERMISSIONS: &str = "; this user has to be able to write to that folder and to each file in it";

    if cause.is::<io::Error>() {
        return CHECK_PERMISSIONS;
    }
    match cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "; see that its disk has room",
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => CHECK_PERMISSIONS,
        Some(ErrorCode::DatabaseBusy) => "; another program holds it, so try again",
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "; restore it from a backup, or move it away to start afresh"
        }
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use toolcrib_core::KeyValue;

    use super::*;

    #[tokio::test]
    async fn state_from_a_newer_version_is_refused_and_left_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("state.db");
        Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let before = std::fs::read(&file).unwrap();
        let error = Sqlite::new(folder.path()).get("p", "k").await.unwrap_err();
        assert!(error.message.contains("format version 99"), "{error}");
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
}
