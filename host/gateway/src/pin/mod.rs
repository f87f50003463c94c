//! Holding a source to the definitions that an operator has accepted.

mod backend;
mod difference;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_core::{KeyValue, Result, Tool, ToolError, Write, Written};

pub use self::backend::Pinned;
pub use self::difference::{Difference, DifferenceKind};

/// The owner of the pins in the store. No plugin has this name, since no file can.
const OWNER: &str = "/pins";
/// How much the pins of all sources may take together.
const QUOTA_MIB: usize = 512;
const QUOTA: usize = QUOTA_MIB << 20;
/// The version of the stored format.
const FORMAT: u32 = 1;

/// The accepted definitions of one source's tools.
#[derive(Clone)]
pub struct Pins {
    store: Arc<dyn KeyValue>,
    source: String,
}

/// One source's pins, as they are stored.
#[derive(Serialize, Deserialize, PartialEq)]
struct Accepted {
    format: u32,
    /// The definitions by name. Each is JSON as text, so that this record adds nothing to its depth.
    tools: BTreeMap<String, String>,
}

impl Accepted {
    fn of(tools: &[Tool]) -> Self {
        let tools = tools.iter().map(|tool| (tool.name().into(), canonical_definition(tool))).collect();
        Self { format: FORMAT, tools }
    }

    /// Whether `tool` has been accepted exactly as it is now.
    fn contains(&self, tool: &Tool) -> bool {
        self.tools.get(tool.name()).is_some_and(|accepted| *accepted == canonical_definition(tool))
    }
}

/// All that a model can be shown of a tool, as JSON text that is the same in whatever order its keys come.
fn canonical_definition(tool: &Tool) -> String {
    let mut definition = Value::from(tool.definition());
    let docs = tool.docs();
    let documentation = [
        ("tags", json!(tool.tags())),
        ("notes", json!(docs.notes)),
        ("examples", json!(docs.examples)),
        ("externalRefs", json!(docs.external_refs)),
    ];
    for (key, value) in documentation {
        let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        if !is_empty {
            definition[format!("_meta.toolcrib/{key}")] = value;
        }
    }
    definition.sort_all_objects();
    // The stored format has every number but a 64-bit integer as the nearest double.
    toolcrib_core::number::round_to_doubles(&mut definition);
    definition.to_string()
}

/// When a source's pins are written.
enum WriteMode {
    Replace,
    OnlyIfAbsent,
}

impl Pins {
    /// The pins of the source called `source`, whatever else its entry in the config says.
    pub fn new(store: Arc<dyn KeyValue>, source: &str) -> Self {
        Self { store, source: source.into() }
    }

    /// How `tools` differ from what was accepted. If nothing ever was, they are accepted now.
    pub async fn review(&self, tools: &[Tool]) -> Result<Vec<Difference>> {
        let accepted = self.read_or_accept(tools).await?;
        let current = Accepted::of(tools);
        Ok(difference::between(&accepted.tools, &current.tools))
    }

    /// Accepts exactly these tools.
    pub async fn trust(&self, tools: &[Tool]) -> Result<()> {
        self.write(tools, WriteMode::Replace).await
    }

    /// Reads the pins. A source that has none yet is pinned to `tools`.
    async fn read_or_accept(&self, tools: &[Tool]) -> Result<Accepted> {
        if let Some(accepted) = self.read().await? {
            return Ok(accepted);
        }
        // Of several servers that see a new source at once, the first decides.
        self.write(tools, WriteMode::OnlyIfAbsent).await?;
        self.read().await?.ok_or_else(|| ToolError::internal("pins that have gone"))
    }

    async fn read(&self) -> Result<Option<Accepted>> {
        let Some(saved) = self.store.get(OWNER, &self.source).await? else {
            return Ok(None);
        };
        match serde_json::from_slice::<Accepted>(&saved) {
            Ok(accepted) if accepted.format == FORMAT => Ok(Some(accepted)),
            _ => Err(ToolError::failed("its pins are damaged, or from a newer toolcrib")),
        }
    }

    async fn write(&self, tools: &[Tool], mode: WriteMode) -> Result<()> {
        let value = serde_json::to_vec(&Accepted::of(tools)).map_err(ToolError::internal)?;
        let only_if = match mode {
            WriteMode::Replace => None,
            WriteMode::OnlyIfAbsent => Some(None),
        };
        let write = Write { key: self.source.clone(), value: Some(value), only_if };
        match self.store.write(OWNER, write, QUOTA).await? {
            Written::OverQuota => Err(ToolError::limit("pins", format!("all pins may take {QUOTA_MIB} MiB"))),
            Written::Done | Written::NotAsExpected => Ok(()),
        }
    }
}
