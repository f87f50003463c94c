//! Upstreams' saved lists and tokens.

use std::fs::TryLockError;
use std::io;
use std::time::Duration;

use rusqlite::{OptionalExtension, params};
use toolcrib_core::{RecordKind, Records, Result, ToolError, async_trait};

use super::{Sqlite, private_file};

/// How many saved lists are kept. Each edit of an entry leaves its old ones behind.
const MAX_LISTINGS: u32 = 4096;
/// How often a lock that another process holds is tried.
const LOCK_POLL: Duration = Duration::from_millis(20);

fn column(kind: RecordKind) -> &'static str {
    match kind {
        RecordKind::Listing => "listing",
        RecordKind::SignIn => "sign-in",
    }
}

#[async_trait]
impl Records for Sqlite {
    async fn read(&self, kind: RecordKind, key: &str) -> Result<Option<Vec<u8>>> {
        let (kind, key) = (column(kind), key.to_owned());
        if !self.file.exists() {
            return Ok(None);
        }
        self.with(move |connection| {
            let mut query = connection.prepare_cached("SELECT value FROM records WHERE kind = ? AND key = ?")?;
            query.query_one([kind, &key], |row| row.get(0)).optional()
        })
        .await
    }

    async fn save(&self, kind: RecordKind, key: &str, record: Option<Vec<u8>>) -> Result<()> {
        let (kind, key) = (column(kind), key.to_owned());
        self.with(move |connection| {
            let Some(record) = record else {
                connection.execute("DELETE FROM records WHERE kind = ? AND key = ?", [kind, &key])?;
                // The log would otherwise keep what was erased.
                return connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            };
            connection.execute("REPLACE INTO records VALUES (?, ?, ?)", params![kind, key, record])?;
            let prune = "DELETE FROM records WHERE rowid IN
                (SELECT rowid FROM records WHERE kind = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)";
            connection.execute(prune, params![column(RecordKind::Listing), MAX_LISTINGS]).map(drop)
        })
        .await
    }

    async fn lock(&self, key: &str) -> Result<Box<dyn Send + Sync>> {
        let name: String = key.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        let path = self.file.with_file_name("locks").join(name + ".lock");
        let failed = |cause: io::Error| ToolError::failed(format!("{} cannot be locked: {cause}", path.display()));
        let file = private_file(&path).map_err(failed)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Box::new(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            }
        }
    }
}
