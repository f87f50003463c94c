//! The backend role.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::result::{begin_call, write_result};
use crate::{Error, Result, json};

/// A source of tools that depend on the plugin's config or on the world outside. Name the type
/// after `backend:` in [`plugin!`](crate::plugin).
pub trait Backend {
    /// What a call needs to know about its tool. A call usually has a fresh instance, so the host keeps
    /// this from the listing and hands it back.
    type Data: Serialize + DeserializeOwned;

    /// The tools as they are now.
    fn list_tools() -> Result<Vec<Listed<Self::Data>>>;

    /// Runs the tool `name`. `args` have passed its input schema.
    fn call(name: &str, data: Self::Data, args: Map<String, Value>) -> Result<Value>;

    /// Succeeds if calls can be expected to work.
    fn health() -> Result<()> {
        Ok(())
    }
}

/// One of a [`Backend`]'s tools.
#[derive(Debug, Clone)]
pub struct Listed<Data> {
    definition: String,
    data: Vec<u8>,
    data_type: PhantomData<Data>,
}

impl<Data: Serialize> Listed<Data> {
    /// `definition` is an MCP tool definition: `name`, `description`, `inputSchema` and so on.
    pub fn new(definition: &impl Serialize, data: &Data) -> Result<Self> {
        Ok(Self {
            definition: serde_json::to_string(definition)?,
            data: json::write(data)?.into_bytes(),
            data_type: PhantomData,
        })
    }
}

/// The export `backend.list-tools`. Each pair is a tool's definition and its data, both as JSON.
pub fn list_backend_tools<B: Backend>() -> Result<Vec<(String, Vec<u8>)>> {
    Ok(B::list_tools()?.into_iter().map(|tool| (tool.definition, tool.data)).collect())
}

/// The export `backend.call-tool`.
pub fn call_backend_tool<B: Backend>(name: &str, data: &[u8], args: &str) -> Result<String> {
    begin_call();
    let args = json::read(args).map_err(Error::invalid_input)?;
    let data = serde_json::from_slice(data)?;
    let value = B::call(name, data, args)?;
    write_result(&value)
}
