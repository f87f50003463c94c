//! A key-value store that outlives calls and restarts. It needs the grant `allow.storage`.
//!
//! Values are kept as JSON. All callers of the plugin share the store, and calls run at the same
//! time, so change a value with [`update`].

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, host, json};

/// The value under `key`, if there is one.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    parse_stored(host::storage_get(key)?.as_deref())
}

/// Puts `value` under `key`. Past the quota it fails with `limit_exceeded`, and changes nothing.
pub fn set<T: Serialize + ?Sized>(key: &str, value: &T) -> Result<()> {
    host::storage_set(key, json::write(value)?.as_bytes())
}

/// Removes `key`, if it is there.
pub fn delete(key: &str) -> Result<()> {
    host::storage_delete(key)
}

/// Replaces the value under `key` with what `change` makes of it, and gives the new one. If another
/// call gets in between, `change` runs again on that call's value, so no update is lost.
pub fn update<T: Serialize + DeserializeOwned>(key: &str, mut change: impl FnMut(Option<T>) -> T) -> Result<T> {
    loop {
        let old = host::storage_get(key)?;
        let new = change(parse_stored(old.as_deref())?);
        if host::storage_swap(key, old.as_deref(), json::write(&new)?.as_bytes())? {
            return Ok(new);
        }
    }
}

/// All the keys that start with `prefix`, sorted.
pub fn keys(prefix: &str) -> Result<Vec<String>> {
    let mut keys: Vec<String> = Vec::new();
    loop {
        let last_key = keys.last().map(String::as_str);
        let page = host::storage_keys(prefix, last_key)?;
        if page.is_empty() {
            return Ok(keys);
        }
        keys.extend(page);
    }
}

fn parse_stored<T: DeserializeOwned>(bytes: Option<&[u8]>) -> Result<Option<T>> {
    bytes.map(json::read_bytes).transpose()
}
