//! Plugins' storage, in SQLite.

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use toolcrib_core::{KeyValue, Result, Write, Written, async_trait};

use super::database::Sqlite;
use crate::encoding::KeyRange;
use crate::limits::ENTRY_OVERHEAD;

#[async_trait]
impl KeyValue for Sqlite {
    async fn get(&self, owner: &str, key: &str) -> Result<Option<Vec<u8>>> {
        let owner = owner.to_owned();
        let key = key.to_owned();
        self.with_connection(move |connection| read_value(connection, &owner, &key)).await
    }

    async fn write(&self, owner: &str, write: Write, quota: usize) -> Result<Written> {
        let owner = owner.to_owned();
        self.with_connection(move |connection| write_value(connection, &owner, write, quota)).await
    }

    async fn keys(&self, owner: &str, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<String>> {
        let owner = owner.to_owned();
        let range = KeyRange::new(prefix, after);
        self.with_connection(move |connection| {
            let select = "SELECT key FROM plugin_values WHERE plugin = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?";
            let mut query = connection.prepare_cached(select)?;
            query.query_map(params![owner, range.start, range.end, limit], read_key)?.collect()
        })
        .await
    }
}

fn read_key(row: &Row<'_>) -> rusqlite::Result<String> {
    let bytes: Vec<u8> = row.get(0)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn read_value(connection: &Connection, owner: &str, key: &str) -> rusqlite::Result<Option<Vec<u8>>> {
    let mut query = connection.prepare_cached("SELECT value FROM plugin_values WHERE plugin = ? AND key = ?")?;
    query.query_one(params![owner, key.as_bytes()], |row| row.get(0)).optional()
}

/// Makes `write` in one transaction, which every early return rolls back.
fn write_value(connection: &mut Connection, owner: &str, write: Write, quota: usize) -> rusqlite::Result<Written> {
    let Write { key, value, only_if } = write;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let old_value = read_value(&transaction, owner, &key)?;
    if only_if.is_some_and(|expected| expected != old_value) {
        return Ok(Written::NotAsExpected);
    }

    let growth = entry_cost(&key, value.as_deref()) - entry_cost(&key, old_value.as_deref());
    let used_bytes = add_to_usage(&transaction, owner, growth)?;
    // Only growth is refused, so that a plugin which is over a quota that was lowered can still make room.
    if growth > 0 && used_bytes as usize > quota {
        return Ok(Written::OverQuota);
    }

    match value {
        Some(value) => {
            let mut put = transaction.prepare_cached("REPLACE INTO plugin_values VALUES (?, ?, ?)")?;
            put.execute(params![owner, key.as_bytes(), value])?;
        }
        None => {
            let mut delete = transaction.prepare_cached("DELETE FROM plugin_values WHERE plugin = ? AND key = ?")?;
            delete.execute(params![owner, key.as_bytes()])?;
        }
    }
    transaction.commit()?;
    Ok(Written::Done)
}

/// The bytes that an entry counts towards its owner's quota. An entry that is absent counts nothing.
fn entry_cost(key: &str, value: Option<&[u8]>) -> i64 {
    match value {
        Some(value) => (key.len() + value.len() + ENTRY_OVERHEAD) as i64,
        None => 0,
    }
}

/// Adds `growth`, which may be negative, to the bytes that `owner` uses, and gives the new total.
fn add_to_usage(connection: &Connection, owner: &str, growth: i64) -> rusqlite::Result<i64> {
    let upsert =
        "INSERT INTO plugin_usage VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2 RETURNING bytes";
    let mut query = connection.prepare_cached(upsert)?;
    query.query_one(params![owner, growth], |row| row.get(0))
}
