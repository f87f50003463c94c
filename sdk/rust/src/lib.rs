//! Write toolcrib plugins in Rust. A tool is a documented function:
//!
//! ```
//! use toolcrib_sdk::{Result, plugin, tool};
//!
//! /// Greets someone by name.
//! #[tool(read_only, tags("demo"))]
//! #[example(title = "Greet Ada", args = {"name": "Ada"}, result = "Hello, Ada!")]
//! fn greet(
//!     /// Who to greet.
//!     name: &str,
//!     /// The word to greet with.
//!     #[default("Hello")]
//!     greeting: &str,
//! ) -> Result<String> {
//!     if name.is_empty() {
//!         return Err("the name is empty".into());
//!     }
//!     Ok(format!("{greeting}, {name}!"))
//! }
//!
//! plugin! { tools: [greet] }
//!
//! // A tool is still a plain function, so it is tested like one.
//! assert_eq!(greet("Ada", "Hi").unwrap(), "Hi, Ada!");
//! toolcrib_sdk::testing::check_examples::<greet>();
//! ```
//!
//! Give the crate `crate-type = ["cdylib"]`, and build it with `--target wasm32-wasip2`.

mod backend;
mod definition;
mod error;
#[cfg(not(target_family = "wasm"))]
mod event;
mod executor;
mod export;
pub mod files;
#[cfg_attr(target_family = "wasm", path = "host/wasm.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "host/native.rs")]
mod host;
#[cfg(feature = "http")]
pub mod http;
mod json;
pub mod log;
pub mod progress;
mod result;
mod skill;
pub mod storage;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
pub mod tools;

pub use backend::{Backend, Listed};
pub use error::{Error, Result};
pub use executor::Executor;
pub use result::{Content, attach};
pub use serde_json::{Value, json};
pub use skill::{Skill, Step, Steps};
/// Lets a struct or enum be an argument, a result or a config, by deriving serde's and schemars'
/// traits. Its doc comments become descriptions, and `#[serde(…)]` and `#[schemars(…)]` work.
pub use toolcrib_sdk_macros::data;
/// Makes a function a tool. List it in [`plugin!`] to offer it.
///
/// - The doc comment is the description. What follows a heading `# Notes` is shown only on request.
/// - Each parameter is an argument, described by its own doc comment. It is optional if it is an
///   `Option` or has `#[default(VALUE)]`, and it takes `#[schemars(…)]` for bounds.
/// - The return type gives the output schema. With a `Result`, an `Err` fails the call.
/// - `#[tool(…)]` takes `name = "…"`, `title = "…"`, `tags("…", …)`, and MCP's hints `read_only`,
///   `destructive`, `idempotent` and `open_world`, each alone or with `= false`.
/// - `#[example(…)]` may follow any number of times. It takes `title`, `description`, `args` (as
///   JSON), and either the exact `result` (as JSON) or a `hint` in words.
pub use toolcrib_sdk_macros::tool;

/// The settings that the operator wrote under `config`.
pub fn config<T: serde::de::DeserializeOwned>() -> Result<T> {
    json::read(&host::config()).map_err(|cause| Error::new(format!("the plugin's config is not valid: {cause}")))
}

/// What the macros expand to. This module is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use {schemars, serde};

    pub use crate::backend::{call_backend_tool, list_backend_tools};
    pub use crate::definition::{Example, Fallible, Spec, Tool, input_schema, output_schema, read_args};
    pub use crate::executor::{execute, languages};
    pub use crate::export::{ToolEntry, call_tool, list_tools, manifest};
    #[cfg(target_family = "wasm")]
    pub use crate::host::bindings;
    pub use crate::result::write_result;
    pub use crate::skill::{SkillEntry, describe_skills, plan_skill, run_skill};
}
