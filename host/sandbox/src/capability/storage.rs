//! The `storage` import. Every request is refused.

use super::{Guest, denied};
use crate::bindings::storage::{self, Error};

type Answer<T> = wasmtime::Result<Result<T, Error>>;

impl storage::Host for Guest {
    async fn get(&mut self, _: String) -> Answer<Option<Vec<u8>>> {
        Ok(Err(denied("storage")))
    }

    async fn set(&mut self, _: String, _: Vec<u8>) -> Answer<()> {
        Ok(Err(denied("storage")))
    }

    async fn delete(&mut self, _: String) -> Answer<()> {
        Ok(Err(denied("storage")))
    }

    async fn swap(&mut self, _: String, _: Option<Vec<u8>>, _: Option<Vec<u8>>) -> Answer<bool> {
        Ok(Err(denied("storage")))
    }

    async fn keys(&mut self, _: String, _: Option<String>, _: u32) -> Answer<Vec<String>> {
        Ok(Err(denied("storage")))
    }
}
