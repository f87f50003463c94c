//! The product's main job, end to end, with the official SDKs as clients.

use std::path::Path;

use serde_json::json;

use crate::harness::{Home, guest, have, repository, second_edition};

/// Each script starts the server, copies in a component that was built without our SDK, finds,
/// describes and calls its tool, replaces the file, and prints what it saw.
fn check(program: &Path, script: &str, mode: &str) {
    let home = Home::new().file("first.wasm", guest("plain")).file("second.wasm", second_edition(&guest("plain")));
    let run = Home::finish(home.program(program).arg(repository().join("tests/clients").join(script)).arg(mode));
    let expected = json!({
        "found": "hello:greet",
        "required": ["name"],
        "first": "Hello, Ada, from edition-1",
        "error": "validation_input",
        "second": "Hello, Ada, from edition-2",
    });
    assert_eq!((run.json(), run.status), (expected, 0));
}

#[test]
fn the_typescript_sdk_finds_and_calls_a_dropped_component_and_then_its_replacement() {
    if have(&repository().join("tests/clients/node_modules")) {
        check(Path::new("node"), "drop_in.js", "");
    }
}

#[test]
fn the_python_sdk_does_the_same_with_either_lifecycle() {
    let python = repository().join("tests/clients/.venv/bin/python");
    if have(&python) {
        check(&python, "drop_in.py", "legacy");
        check(&python, "drop_in.py", "auto");
    }
}
