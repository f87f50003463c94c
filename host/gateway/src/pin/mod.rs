//! Holding a source to the definitions that an operator has accepted.

mod backend;
mod difference;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_core::{KeyValue, Result, Tool, ToolError, Write, Written};

pub use self::backend::Pinned;
pub use self::difference::Difference;

/// No plugin has this name, since no file can.
const OWNER: &str = "/pins";
/// The most bytes in the pins of all sources.
const QUOTA: usize = 512 << 20;
const FORMAT: u32 = 1;

/// The accepted definitions of one source's tools.
#[derive(Clone)]
pub struct Pins {
    store: Arc<dyn KeyValue>,
    source: String,
}

#[derive(Serialize, Deserialize, PartialEq)]
struct Accepted {
    format: u32,
    /// By name. Each is JSON as text, so that its depth is its own.
    tools: BTreeMap<String, String>,
}

impl Accepted {
    fn of(tools: &[Tool]) -> Self {
        Self { format: FORMAT, tools: tools.iter().map(|tool| (tool.name().into(), likeness(tool))).collect() }
    }

    fn holds(&self, tool: &Tool) -> bool {
        self.tools.get(tool.name()).is_some_and(|accepted| *accepted == likeness(tool))
    }
}

/// All that a model can be shown of a tool, the same in whatever order its keys come.
fn likeness(tool: &Tool) -> String {
    let (mut all, docs) = (Value::from(tool.definition()), tool.docs());
    let more = json!({"tags": tool.tags(), "notes": docs.notes, "examples": docs.examples, "externalRefs": docs.external_refs});
    for (key, value) in
        toolcrib_core::json::fields(more).into_iter().filter(|(_, it)| !it.is_null() && *it != json!([]))
    {
        all[format!("_meta.toolcrib/{key}")] = value;
    }
    all.sort_all_objects();
    // The stored format has every number but a 64-bit integer as the nearest double.
    toolcrib_core::number::round_to_doubles(&mut all);
    all.to_string()
}

impl Pins {
    /// Those of the source called `source`, whatever else its entry says.
    pub fn new(store: Arc<dyn KeyValue>, source: &str) -> Self {
        Self { store, source: source.into() }
    }

    /// How `tools` differ from what was accepted. If nothing ever was, they are accepted now.
    pub async fn review(&self, tools: &[Tool]) -> Result<Vec<Difference>> {
        Ok(difference::between(&self.read_or_accept(tools).await?.tools, &Accepted::of(tools).tools))
    }

    /// Accepts exactly these.
    pub async fn trust(&self, tools: &[Tool]) -> Result<()> {
        self.write(tools, None).await
    }

    async fn read_or_accept(&self, tools: &[Tool]) -> Result<Accepted> {
        if let Some(accepted) = self.read().await? {
            return Ok(accepted);
        }
        // Of several servers that see it at once, the first decides.
        self.write(tools, Some(None)).await?;
        self.read().await?.ok_or_else(|| ToolError::internal("pins that have gone"))
    }

    async fn read(&self) -> Result<Option<Accepted>> {
        let Some(saved) = self.store.get(OWNER, &self.source).await? else { return Ok(None) };
        let accepted = serde_json::from_slice(&saved).ok().filter(|it: &Accepted| it.format == FORMAT);
        accepted.map(Some).ok_or_else(|| ToolError::failed("its pins are damaged, or from a newer toolcrib"))
    }

    async fn write(&self, tools: &[Tool], only_if: Option<Option<Vec<u8>>>) -> Result<()> {
        let value = Some(serde_json::to_vec(&Accepted::of(tools)).map_err(ToolError::internal)?);
        match self.store.write(OWNER, Write { key: self.source.clone(), value, only_if }, QUOTA).await? {
            Written::OverQuota => Err(ToolError::limit("pins", format!("all pins may take {} MiB", QUOTA >> 20))),
            Written::Done | Written::NotAsExpected => Ok(()),
        }
    }
}
