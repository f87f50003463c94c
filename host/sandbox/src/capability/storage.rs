//! `allow.storage`.

use std::sync::Arc;

use toolcrib_core::{KeyValue, Result, ToolError, Write, Written};

use super::{Answer, Guest, Profile};
use crate::bindings::storage;
use crate::limits::exceeded;

/// The most bytes in a key.
const MAX_KEY: usize = 1024;
/// The most keys in one answer.
const MAX_KEYS: u32 = 1000;

impl Guest {
    fn store(&self) -> Result<(Arc<dyn KeyValue>, Arc<Profile>)> {
        let store = self.profile.settings.grants.storage.clone();
        store.iter().for_each(|_| self.forbid_replay("the plugin that made the call has used its storage"));
        Ok((store.ok_or_else(|| self.incidents.refuse("storage", "{storage: true}"))?, self.profile.clone()))
    }

    /// Whether the key held what was expected.
    async fn write(&mut self, write: Write) -> Result<bool> {
        let (store, profile) = self.store()?;
        let quota = profile.settings.limits.storage;
        if write.key.len() > MAX_KEY {
            return Err(ToolError::limit("storage", format!("a key in storage has at most {MAX_KEY} bytes")));
        }
        match store.write(&profile.name, write, quota).await? {
            Written::OverQuota => Err(exceeded("storage", quota)),
            written => Ok(written == Written::Done),
        }
    }
}

impl storage::Host for Guest {
    async fn get(&mut self, key: String) -> Answer<Option<Vec<u8>>> {
        let granted = self.store();
        let get = async || {
            let (store, profile) = granted?;
            store.get(&profile.name, &key).await
        };
        Ok(get().await.map_err(Into::into))
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> Answer<()> {
        Ok(self.write(Write { key, value: Some(value), only_if: None }).await.map(drop).map_err(Into::into))
    }

    async fn delete(&mut self, key: String) -> Answer<()> {
        Ok(self.write(Write { key, value: None, only_if: None }).await.map(drop).map_err(Into::into))
    }

    async fn swap(&mut self, key: String, expected: Option<Vec<u8>>, value: Option<Vec<u8>>) -> Answer<bool> {
        Ok(self.write(Write { key, value, only_if: Some(expected) }).await.map_err(Into::into))
    }

    async fn keys(&mut self, prefix: String, after: Option<String>, limit: u32) -> Answer<Vec<String>> {
        let granted = self.store();
        let list = async || {
            let (store, profile) = granted?;
            store.keys(&profile.name, &prefix, after.as_deref(), limit.min(MAX_KEYS)).await
        };
        Ok(list().await.map_err(Into::into))
    }
}
