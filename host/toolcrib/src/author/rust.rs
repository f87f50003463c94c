//! Builds a plugin in Rust, with cargo.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Deserializer, Value};

use super::error::{Result, io_error_at};
use super::project::Project;
use super::steps::{command_in, run};
use super::toolchain::{self, TARGET};

const INSTALL_HINT: &str = "install Rust from https://rustup.rs";

/// Returns the component's bytes.
pub fn build(project: &Project) -> Result<Vec<u8>> {
    let has_rustc = toolchain::output_of("rustc", &["--version"]).is_some();
    if has_rustc && !toolchain::has_rust_target("rustc") {
        return Err(format!("Rust's target for components is missing; run `rustup target add {TARGET}`"));
    }
    let mut cargo = command_in(project, "cargo");
    cargo.args(["build", "--release", "--lib", "--target", TARGET, "--message-format=json-render-diagnostics"]);
    let messages = run(cargo.stdout(Stdio::piped()), INSTALL_HINT)?;
    let Some(file) = last_wasm_file(&messages) else {
        return Err("cargo made no component; put `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml".into());
    };
    fs::read(&file).map_err(io_error_at(Path::new(&file)))
}

/// The last `.wasm` file that cargo's JSON messages name. Dependencies are built first, so that one is the plugin.
fn last_wasm_file(messages: &[u8]) -> Option<String> {
    let mut last = None;
    for message in Deserializer::from_slice(messages).into_iter::<Value>() {
        let Ok(mut message) = message else { break };
        let files: Vec<String> = serde_json::from_value(message["filenames"].take()).unwrap_or_default();
        for file in files {
            if file.ends_with(".wasm") {
                last = Some(file);
            }
        }
    }
    last
}
