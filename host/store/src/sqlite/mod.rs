//! The database in the state folder: opening it, and bringing it up to date.

mod approvals;
mod key_value;
mod records;

use std::fs::{DirBuilder, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use tokio::sync::Mutex;
use toolcrib_core::{Result, ToolError};

/// Each brings the database from the format version that is its index to the next. The version is
/// SQLite's `user_version`. Once released, an entry never changes.
const MIGRATIONS: [&str; 2] = [
    "
    CREATE TABLE plugin_values (
        plugin TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (plugin, key)
    ) STRICT;
    CREATE TABLE plugin_usage (plugin TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
    CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (kind, key)) STRICT;
",
    "
    CREATE TABLE approvals (
        id TEXT PRIMARY KEY, caller TEXT NOT NULL, realm TEXT NOT NULL, request TEXT NOT NULL, state TEXT NOT NULL,
        created INTEGER NOT NULL, expires INTEGER NOT NULL,
        tool_id TEXT NOT NULL, calls_made TEXT NOT NULL, args TEXT, run BLOB
    ) STRICT;
    CREATE INDEX approvals_by_request ON approvals (caller, request);
",
];

/// How long to wait for another process that is writing.
const BUSY_LIMIT: Duration = Duration::from_secs(5);

/// The state folder. Nothing is created or opened until it is first used, and several processes
/// may share it.
pub struct Sqlite {
    file: PathBuf,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Sqlite {
    /// The store in `folder`.
    pub fn new(folder: &Path) -> Self {
        Self { file: folder.join("state.db"), connection: Arc::default() }
    }

    /// Runs `work` off the async threads. Once it has begun it ends, even if the future is dropped.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (file, mut slot) = (self.file.clone(), self.connection.clone().lock_owned().await);
        let task = tokio::task::spawn_blocking(move || {
            let result = match &mut *slot {
                Some(connection) => work(connection).map_err(Into::into),
                None => open(&file).and_then(|connection| Ok(work(slot.insert(connection))?)),
            };
            result.map_err(|cause| {
                let advice = advice(&*cause);
                ToolError::failed(format!("the state in {} cannot be used: {cause}{advice}", file.display()))
            })
        });
        task.await.map_err(ToolError::internal)?
    }
}

fn advice(cause: &(dyn std::error::Error + 'static)) -> &'static str {
    use rusqlite::ErrorCode::{
        CannotOpen, DatabaseBusy, DatabaseCorrupt, DiskFull, NotADatabase, ReadOnly, SystemIoFailure,
    };

    let unwritable = "; this user has to be able to write to that folder and to each file in it";
    match cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(DiskFull | SystemIoFailure) => "; see that its disk has room",
        Some(CannotOpen | ReadOnly) => unwritable,
        Some(DatabaseBusy) => "; another program holds it, so try again",
        Some(DatabaseCorrupt | NotADatabase) => "; restore it from a backup, or move it away to start afresh",
        _ if cause.is::<io::Error>() => unwritable,
        _ => "",
    }
}

/// Opens `file`. If it or its folder is missing, it is created for the user's eyes only.
fn private_file(file: &Path) -> io::Result<File> {
    let (mut folder, mut options) = (DirBuilder::new(), File::options());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    folder.recursive(true).create(file.parent().unwrap_or(file))?;
    options.create(true).append(true).open(file)
}

fn open(file: &Path) -> Result<Connection, Box<dyn std::error::Error>> {
    // SQLite gives its log the same permissions. Closing a file that it has open would drop its locks.
    if !file.exists() {
        private_file(file)?;
    }
    let mut connection = Connection::open(file)?;
    connection.busy_timeout(BUSY_LIMIT)?;
    // Asked before anything is written, so that a newer version's state is left as it is.
    known_version(&connection)?;
    use_write_ahead_log(&connection)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    connection.pragma_update(None, "secure_delete", true)?;

    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (migration, version) in MIGRATIONS.iter().zip(1..).skip(known_version(&transaction)?) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    transaction.commit()?;
    Ok(connection)
}

fn known_version(connection: &Connection) -> Result<usize, Box<dyn std::error::Error>> {
    match connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize {
        version if version <= MIGRATIONS.len() => Ok(version),
        version => Err(crate::terms::too_new(version).into()),
    }
}

/// SQLite does not wait for this switch as it does for a write, so two first starts can collide.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let start = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(cause)
                if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && start.elapsed() < BUSY_LIMIT =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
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
