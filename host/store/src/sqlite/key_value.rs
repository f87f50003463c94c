//! Plugins' storage.

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use toolcrib_core::{KeyValue, Result, Write, Written, async_trait};

use super::Sqlite;
use crate::terms::{ENTRY_OVERHEAD, key_range};

#[async_trait]
impl KeyValue for Sqlite {
    async fn get(&self, owner: &str, key: &str) -> Result<Option<Vec<u8>>> {
        let (owner, key) = (owner.to_owned(), key.to_owned());
        self.with(move |connection| get(connection, &owner, &key)).await
    }

    async fn write(&self, owner: &str, write: Write, quota: usize) -> Result<Written> {
        let owner = owner.to_owned();
        self.with(move |connection| {
            let Write { key, value, only_if } = write;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let old = get(&transaction, &owner, &key)?;
            if only_if.is_some_and(|expected| expected != old) {
                return Ok(Written::NotAsExpected);
            }

            let cost = |value: &Option<Vec<u8>>| value.as_ref().map_or(0, |it| key.len() + it.len() + ENTRY_OVERHEAD);
            let growth = cost(&value) as i64 - cost(&old) as i64;
            let count =
                "INSERT INTO plugin_usage VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2 RETURNING bytes";
            let used: i64 = transaction.prepare_cached(count)?.query_one(params![owner, growth], |row| row.get(0))?;
            // A plugin that is over a quota which was lowered can still make room.
            if growth > 0 && used as usize > quota {
                return Ok(Written::OverQuota);
            }

            let (put, delete) = (
                "REPLACE INTO plugin_values VALUES (?, ?, ?)",
                "DELETE FROM plugin_values WHERE plugin = ? AND key = ?",
            );
            match value {
                Some(value) => transaction.prepare_cached(put)?.execute(params![owner, key.as_bytes(), value])?,
                None => transaction.prepare_cached(delete)?.execute(params![owner, key.as_bytes()])?,
            };
            transaction.commit().map(|()| Written::Done)
        })
        .await
    }

    async fn keys(&self, owner: &str, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<String>> {
        let (owner, (from, until)) = (owner.to_owned(), key_range(prefix, after));
        self.with(move |connection| {
            let query = "SELECT key FROM plugin_values WHERE plugin = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?";
            let text = |row: &rusqlite::Row<'_>| Ok(String::from_utf8_lossy(&row.get::<_, Vec<u8>>(0)?).into_owned());
            connection.prepare_cached(query)?.query_map(params![owner, from, until, limit], text)?.collect()
        })
        .await
    }
}

fn get(connection: &Connection, owner: &str, key: &str) -> rusqlite::Result<Option<Vec<u8>>> {
    let mut query = connection.prepare_cached("SELECT value FROM plugin_values WHERE plugin = ? AND key = ?")?;
    query.query_one(params![owner, key.as_bytes()], |row| row.get(0)).optional()
}
