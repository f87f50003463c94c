//! The `tools` import. Every request is refused.

use super::{Guest, denied};
use crate::bindings::tools::{self, Error, Finished};

type Answer<T> = wasmtime::Result<Result<T, Error>>;

impl tools::Host for Guest {
    async fn search(&mut self, _: String, _: u32) -> Answer<String> {
        Ok(Err(denied("other tools")))
    }

    async fn namespaces(&mut self) -> Answer<Vec<String>> {
        Ok(Err(denied("other tools")))
    }

    async fn describe(&mut self, _: String) -> Answer<String> {
        Ok(Err(denied("other tools")))
    }

    async fn call(&mut self, _: String, _: String) -> Answer<String> {
        Ok(Err(denied("other tools")))
    }

    async fn start(&mut self, _: String, _: String) -> wasmtime::Result<u32> {
        Err(toolcrib_core::ToolError::from(denied("other tools")).into())
    }

    async fn wait(&mut self, _: Option<u32>) -> wasmtime::Result<Option<Finished>> {
        Ok(None)
    }

    async fn cancel(&mut self, _: u32) -> wasmtime::Result<()> {
        Ok(())
    }
}
