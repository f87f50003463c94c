//! Upstreams' saved lists and tokens, in SQLite.

use std::fs::TryLockError;
use std::io;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use toolcrib_core::{RecordKind, Records, Result, ToolError, async_trait};

use super::database::Sqlite;
use super::open::open_private_file;

/// How many saved lists are kept. Each edit of an upstream's entry in the config leaves its old lists behind.
const MAX_LISTINGS: u32 = 4096;
/// How often a lock that another process holds is tried.
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// The most characters of a key that go into the name of its lock file.
const MAX_LOCK_NAME_LENGTH: usize = 64;

#[async_trait]
impl Records for Sqlite {
    async fn read(&self, kind: RecordKind, key: &str) -> Result<Option<Vec<u8>>> {
        if !self.file.exists() {
            return Ok(None);
        }
        let key = key.to_owned();
        self.with_connection(move |connection| {
            let mut query = connection.prepare_cached("SELECT value FROM records WHERE kind = ? AND key = ?")?;
            query.query_one(params![kind_name(kind), key], |row| row.get(0)).optional()
        })
        .await
    }

    async fn save(&self, kind: RecordKind, key: &str, record: Option<Vec<u8>>) -> Result<()> {
        let key = key.to_owned();
        self.with_connection(move |connection| match record {
            Some(record) => put_record(connection, kind, &key, &record),
            None => erase_record(connection, kind, &key),
        })
        .await
    }

    async fn lock(&self, key: &str) -> Result<Box<dyn Send + Sync>> {
        let name: String = key.chars().filter(char::is_ascii_alphanumeric).take(MAX_LOCK_NAME_LENGTH).collect();
        let path = self.file.with_file_name("locks").join(name + ".lock");
        let file = open_private_file(&path).map_err(|cause| lock_error(&path, &cause))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Box::new(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY_INTERVAL).await,
                Err(TryLockError::Error(cause)) => return Err(lock_error(&path, &cause)),
            }
        }
    }
}

/// What the `kind` column holds for records of this kind.
fn kind_name(kind: RecordKind) -> &'static str {
    match kind {
        RecordKind::Listing => "listing",
        RecordKind::SignIn => "sign-in",
    }
}

fn put_record(connection: &Connection, kind: RecordKind, key: &str, record: &[u8]) -> rusqlite::Result<()> {
    connection.execute("REPLACE INTO records VALUES (?, ?, ?)", params![kind_name(kind), key, record])?;
    let delete_oldest = "DELETE FROM records WHERE rowid IN
        (SELECT rowid FROM records WHERE kind = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)";
    connection.execute(delete_oldest, params![kind_name(RecordKind::Listing), MAX_LISTINGS])?;
    Ok(())
}

fn erase_record(connection: &Connection, kind: RecordKind, key: &str) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM records WHERE kind = ? AND key = ?", params![kind_name(kind), key])?;
    // The write-ahead log would otherwise keep what was erased.
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
}

fn lock_error(path: &Path, cause: &io::Error) -> ToolError {
    ToolError::failed(format!("{} cannot be locked: {cause}", path.display()))
}
