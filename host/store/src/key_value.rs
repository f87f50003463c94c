//! Plugins' storage.

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use toolcrib_core::{KeyValue, Result, Write, Written, async_trait};

use crate::Store;

/// What an entry costs beside its key and value, so that empty ones are not free.
const ENTRY_OVERHEAD: usize = 32;

#[async_trait]
impl KeyValue for Store {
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
        // No UTF-8 has the byte 0xff, and nothing sorts between a key and that key with a zero byte.
        let from = after.map(|after| [after.as_bytes(), &[0]].concat()).unwrap_or_default().max(prefix.into());
        let (owner, until) = (owner.to_owned(), [prefix.as_bytes(), &[0xff]].concat());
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

#[cfg(test)]
mod tests {
    use super::*;

    fn put(key: &str, bytes: usize) -> Write {
        Write { key: key.into(), value: Some(vec![0; bytes]), only_if: None }
    }

    #[tokio::test]
    async fn keys_are_listed_by_prefix_in_byte_order_and_in_pages() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        for key in ["b", "a%", "a", "a\0", "až", "A", ""] {
            store.write("p", put(key, 0), 1000).await.unwrap();
        }
        assert_eq!(store.keys("p", "a", None, 9).await.unwrap(), ["a", "a\0", "a%", "až"]);
        assert_eq!(store.keys("p", "a", Some("a"), 2).await.unwrap(), ["a\0", "a%"]);
        assert_eq!(store.keys("p", "", None, 2).await.unwrap(), ["", "A"]);
        assert!(store.keys("other", "", None, 9).await.unwrap().is_empty());
    }

    #[tokio::test]
    async fn a_write_past_the_quota_changes_nothing_and_shrinking_always_works() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let exact = 100 - 1 - ENTRY_OVERHEAD;
        assert_eq!(store.write("p", put("k", exact), 100).await, Ok(Written::Done));
        assert_eq!(store.write("p", put("k", exact + 1), 100).await, Ok(Written::OverQuota));
        assert_eq!(store.get("p", "k").await.unwrap().unwrap().len(), exact);
        assert_eq!(store.write("p", put("k", 1), 5).await, Ok(Written::Done));
        assert_eq!(store.write("p", put("k", exact), 100).await, Ok(Written::Done));
    }

    #[tokio::test]
    async fn state_from_a_newer_version_is_refused_and_left_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("state.db");
        Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let before = std::fs::read(&file).unwrap();
        let error = Store::new(folder.path()).write("p", put("k", 1), 100).await.unwrap_err();
        assert!(error.message.contains("format version 99"), "{error}");
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
}
