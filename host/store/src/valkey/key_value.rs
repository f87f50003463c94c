//! Plugins' storage, in Valkey. The work is done in `key_value.lua`.

use std::sync::LazyLock;

use redis::{Script, ScriptInvocation};
use toolcrib_core::{KeyValue, Result, Write, Written, async_trait};

use super::client::Valkey;
use crate::encoding::KeyRange;
use crate::limits::ENTRY_OVERHEAD;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("key_value.lua")));

/// Begins a call of the script's function `operations.NAME` on the entries of `owner`. Its arguments come next.
fn operation(name: &str, owner: &str) -> ScriptInvocation<'static> {
    let mut script = SCRIPT.arg(name);
    for part in ["values", "keys", "usage"] {
        script.key(format!("toolcrib:{part}:{owner}"));
    }
    script
}

#[async_trait]
impl KeyValue for Valkey {
    async fn get(&self, owner: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.run_script(operation("get", owner).arg(key)).await
    }

    async fn write(&self, owner: &str, write: Write, quota: usize) -> Result<Written> {
        let mut script = operation("write", owner);
        script.arg(write.key);
        match write.value {
            Some(value) => script.arg("put").arg(value),
            None => script.arg("delete").arg(""),
        };
        match write.only_if {
            None => script.arg("any").arg(""),
            Some(None) => script.arg("absent").arg(""),
            Some(Some(expected)) => script.arg("equal").arg(expected),
        };
        script.arg(ENTRY_OVERHEAD).arg(quota);

        let outcome: String = self.run_script(&script).await?;
        match outcome.as_str() {
            "done" => Ok(Written::Done),
            "over quota" => Ok(Written::OverQuota),
            _ => Ok(Written::NotAsExpected),
        }
    }

    async fn keys(&self, owner: &str, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<String>> {
        let range = KeyRange::new(prefix, after);
        self.run_script(operation("keys", owner).arg(range.start).arg(range.end).arg(limit)).await
    }
}
