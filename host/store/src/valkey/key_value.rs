//! Plugins' storage.

use std::sync::LazyLock;

use redis::{Script, ScriptInvocation};
use toolcrib_core::{KeyValue, Result, Write, Written, async_trait};

use super::Valkey;
use crate::terms::{ENTRY_OVERHEAD, key_range};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("key_value.lua")));

fn operation(name: &str, owner: &str) -> ScriptInvocation<'static> {
    let mut script = SCRIPT.arg(name);
    script.key(&["values", "keys", "usage"].map(|part| format!("toolcrib:{part}:{owner}")));
    script
}

#[async_trait]
impl KeyValue for Valkey {
    async fn get(&self, owner: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.run(operation("get", owner).arg(key)).await
    }

    async fn write(&self, owner: &str, Write { key, value, only_if }: Write, quota: usize) -> Result<Written> {
        let change = (if value.is_some() { "put" } else { "delete" }, value.unwrap_or_default());
        let condition = match only_if {
            None => ("any", Vec::new()),
            Some(None) => ("absent", Vec::new()),
            Some(Some(expected)) => ("equal", expected),
        };
        let mut script = operation("write", owner);
        Ok(match &*self.run::<String>(script.arg((key, change, condition, ENTRY_OVERHEAD, quota))).await? {
            "done" => Written::Done,
            "over quota" => Written::OverQuota,
            _ => Written::NotAsExpected,
        })
    }

    async fn keys(&self, owner: &str, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<String>> {
        self.run(operation("keys", owner).arg(key_range(prefix, after)).arg(limit)).await
    }
}
