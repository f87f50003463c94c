//! A home to run the binary in, and a client to talk to it.

mod client;
mod guests;
mod home;
mod registry;
mod services;
mod site;
mod upstream;
mod web;

use std::time::{Duration, Instant};

pub use client::Client;
pub use guests::{built_by_an_author, built_in, guest, path_with_toolchains, repository};
pub use home::{Home, Run};
use serde_json::{Value, json};
pub use services::{Issuer, Valkey, await_port, free_port, service};
pub use site::{Answer, Site, request};
pub use upstream::{installed, is_running, node, untidy, with};
pub use web::{Request, Web, respond};

/// Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits for `condition` to hold.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

/// Checks an error's code and a part of its message.
#[track_caller]
pub fn assert_error(error: &Value, code: &str, mention: &str) {
    assert_eq!(error["code"], code, "{error}");
    assert_mentions(error["message"].as_str().unwrap(), mention);
}

/// Another version of a guest: the same component, except that it says `edition-2`.
pub fn second_edition(component: &[u8]) -> Vec<u8> {
    let mut patched = component.to_vec();
    let at = component.windows(9).position(|it| it == b"edition-1").expect("the guest names its edition");
    patched[at + 8] = b'2';
    patched
}

/// The `id`s of a result's `tools`.
pub fn ids(result: &Value) -> Vec<String> {
    result["tools"].as_array().unwrap().iter().map(|tool| tool["id"].as_str().unwrap().into()).collect()
}

/// Whether a test that needs `part` can run. In CI it has to.
pub fn have(part: &std::path::Path) -> bool {
    can_run(part.exists(), &format!("{} is missing; tests/run installs it", part.display()))
}

/// The same for a test that needs Node 22.
pub fn have_recent_node() -> bool {
    let check = std::process::Command::new(node())
        .args(["-e", "process.exit(+(parseInt(process.versions.node) < 22))"])
        .status();
    can_run(
        check.is_ok_and(|status| status.success()),
        "Node is older than 22; upgrade it, or install micromamba for tests/run to fetch it",
    )
}

pub fn can_run(has_it: bool, lack: &str) -> bool {
    assert!(has_it || std::env::var_os("CI").is_none(), "{lack}");
    if !has_it {
        // Written directly, since the test runner hides what a passing test prints.
        std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {lack}\n").as_bytes()).unwrap();
    }
    has_it
}

/// The params of a `tools/call`.
pub fn run_tool(id: &str, args: Value) -> Value {
    json!({"name": "run_tool", "arguments": {"tool_id": id, "args": args}})
}

/// The params of `initialize`, from a client that can fill in forms and sample.
pub fn hello(revision: &str) -> Value {
    json!({"protocolVersion": revision, "capabilities": {"elicitation": {}, "sampling": {}}, "clientInfo": {"name": "test", "version": "1"}})
}

/// `params` as such a client sends them in 2026-07-28.
pub fn stateless(params: Value) -> Value {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": hello("")["capabilities"]});
    with(params, json!({"_meta": meta}))
}
