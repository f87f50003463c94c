//! `allow.storage`: a key-value store that outlasts calls, in which each plugin sees only its own keys.

use toolcrib_core::{KeyValue, Result, ToolError, Write, Written};
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::WasiCtxBuilder;

use super::declaration::{AllowEntry, Capability, Effects, RefusalHint, Replay};
use super::gate::Gate;
use super::grants::Grants;
use crate::bindings::{HostResult, return_to_guest, storage};
use crate::guest::Guest;
use crate::limits::limit_exceeded;

const MAX_KEY_BYTES: usize = 1024;
const MAX_KEYS_PER_LISTING: u32 = 1000;

pub(super) struct Storage;

impl Capability for Storage {
    /// The store that all plugins share. Each of its methods takes the name of the plugin that owns the keys.
    type Grant = dyn KeyValue;

    const KEY: &'static str = "storage";
    const EFFECTS: Effects = Effects::Direct;
    /// Even a read rules a replay out, since the value may have changed by the second run.
    const REPLAY: Replay = Replay::Forbidden { reason: "the plugin that made the call has used its storage" };

    fn grant(grants: &Grants) -> Option<&Self::Grant> {
        grants.storage.as_deref()
    }

    /// The only entry that there can be is `storage: true`.
    fn describe(_entry: &AllowEntry<'_>) -> String {
        "storage".into()
    }

    /// Storage is granted as a whole, so the refusal does not depend on what the guest wanted to reach.
    fn refusal(_target: Option<&str>) -> Option<RefusalHint> {
        Some(RefusalHint { what: "storage".into(), value_to_grant: "true".into() })
    }

    /// WASI has no part in storage.
    fn configure_wasi(_store: &Self::Grant, _wasi: &mut WasiCtxBuilder) -> Result<()> {
        Ok(())
    }
}

/// Adds the host functions below to `linker`. `HasSelf` tells wasmtime that `Guest` itself implements them.
pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    storage::add_to_linker::<Guest, HasSelf<Guest>>(linker, |guest| guest)
}

/// The host functions. wasmtime generates this trait from the interface `storage` in `wit/imports.wit`.
impl storage::Host for Guest {
    async fn get(&mut self, key: String) -> HostResult<Option<Vec<u8>>> {
        return_to_guest(read_value(&self.gate, &key).await)
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> HostResult<()> {
        return_to_guest(overwrite(&self.gate, key, Some(value)).await)
    }

    async fn delete(&mut self, key: String) -> HostResult<()> {
        return_to_guest(overwrite(&self.gate, key, None).await)
    }

    /// Writes `value` only if `key` holds `expected`, and says whether it did. `None` stands for an absent key.
    async fn swap(&mut self, key: String, expected: Option<Vec<u8>>, value: Option<Vec<u8>>) -> HostResult<bool> {
        // `only_if: Some(None)` requires an absent key, whereas `only_if: None` would be no condition at all.
        let write = Write { key, value, only_if: Some(expected) };
        return_to_guest(try_write(&self.gate, write).await)
    }

    async fn keys(&mut self, prefix: String, after: Option<String>, limit: u32) -> HostResult<Vec<String>> {
        return_to_guest(list_keys(&self.gate, &prefix, after.as_deref(), limit).await)
    }
}

async fn read_value(gate: &Gate, key: &str) -> Result<Option<Vec<u8>>> {
    let store = gate.use_capability::<Storage>()?;
    store.get(gate.plugin_name(), key).await
}

/// Lists up to `limit` keys that start with `prefix` and sort after the key `after`.
async fn list_keys(gate: &Gate, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<String>> {
    let store = gate.use_capability::<Storage>()?;
    store.keys(gate.plugin_name(), prefix, after, limit.min(MAX_KEYS_PER_LISTING)).await
}

/// Sets `key` to `value` whatever it holds now, or deletes it if there is no `value`.
async fn overwrite(gate: &Gate, key: String, value: Option<Vec<u8>>) -> Result<()> {
    try_write(gate, Write { key, value, only_if: None }).await?;
    Ok(())
}

/// Applies `write`. The answer is `false`, and nothing changes, if the key does not hold what `write.only_if` expects.
async fn try_write(gate: &Gate, write: Write) -> Result<bool> {
    let store = gate.use_capability::<Storage>()?;
    if write.key.len() > MAX_KEY_BYTES {
        return Err(ToolError::limit("storage", format!("a key in storage has at most {MAX_KEY_BYTES} bytes")));
    }
    let quota_bytes = gate.limits().storage;
    let outcome = store.write(gate.plugin_name(), write, quota_bytes).await?;
    if outcome == Written::OverQuota {
        return Err(limit_exceeded("storage", quota_bytes));
    }
    Ok(outcome == Written::Done)
}
