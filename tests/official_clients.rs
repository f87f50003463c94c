//! The product's main job, end to end, with the official SDKs and other real clients.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Home, guest, have, have_recent_node, installed, node, repository, second_edition, with};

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

const OLD: &str = "2025-11-25";
const NEW: &str = "2026-07-28";
const TOOLS: [&str; 15] = [
    "describe_skill",
    "describe_tool",
    "describe_toolset",
    "execute_code",
    "list_namespaces",
    "list_skills",
    "list_tool_examples",
    "list_tools",
    "list_toolsets",
    "plan_skill",
    "run_chain",
    "run_skill",
    "run_tool",
    "search_tools",
    "up__echo",
];

/// What a script of `clients/tour` saw. It starts its own servers for stdio, and this one has both HTTP transports.
fn tour(program: &Path, script: &str) -> Value {
    let home = Home::with_untidy(json!({}), json!({})).env("PYTHONDONTWRITEBYTECODE", "1");
    let site = home.listen(&["-t", "sse", "--direct", "up:echo"]);
    let base = format!("http://127.0.0.1:{}", site.port);
    let run = Home::finish(home.program(program).arg(installed("tour").join(script)).arg(base));
    assert_eq!(run.status, 0, "{run:?}");
    run.json()
}

/// What every client sees.
fn basics() -> Value {
    json!({
        "tools": TOOLS,
        "found": "up:whoami",
        "ran": "up",
        "failed": {"isError": true, "code": "execution_failed"},
        "direct": {"word": "hello"},
    })
}

/// What a client sees that also takes progress and fills in forms.
fn everything() -> Value {
    let asked = json!({"result": {"action": "accept", "content": {"name": "Ada"}}});
    with(basics(), json!({"progress": {"progress": 1, "message": "step 1"}, "asked": asked}))
}

fn speaking(revision: &str) -> Value {
    with(everything(), json!({"revision": revision}))
}

fn on_each_transport(seen: &Value) -> Value {
    json!({"stdio": seen, "streamable": seen, "sse": seen})
}

fn with_either_lifecycle() -> Value {
    json!({"legacy": on_each_transport(&speaking(OLD)), "auto": on_each_transport(&speaking(NEW))})
}

#[test]
fn the_first_typescript_sdk_works_on_each_transport() {
    if have(&installed("node_modules/@modelcontextprotocol/sdk")) {
        assert_eq!(tour(&node(), "typescript_1.js"), on_each_transport(&everything()));
    }
}

#[test]
fn the_second_typescript_sdk_works_on_each_transport_with_either_lifecycle() {
    if have(&installed("node_modules/@modelcontextprotocol/client")) {
        assert_eq!(tour(&node(), "typescript_2.js"), with_either_lifecycle());
    }
}

#[test]
fn the_python_sdk_works_on_each_transport_with_either_lifecycle() {
    let python = installed(".venv/bin/python");
    if have(&python) {
        assert_eq!(tour(&python, "python_sdk.py"), with_either_lifecycle());
    }
}

#[test]
fn fastmcp_works_on_each_transport() {
    let python = installed(".venv/bin/python");
    if have(&python) {
        // Over SSE, FastMCP always shakes hands.
        let expected = json!({"stdio": speaking(NEW), "streamable": speaking(NEW), "sse": speaking(OLD)});
        assert_eq!(tour(&python, "fastmcp_client.py"), expected);
    }
}

#[test]
fn the_inspector_works_on_each_transport_and_finds_the_schemas_portable() {
    if have(&installed("node_modules/@modelcontextprotocol/inspector")) && have_recent_node() {
        let expected = with(basics(), json!({"portable": true}));
        assert_eq!(tour(&node(), "inspector.js"), on_each_transport(&expected));
    }
}

#[test]
fn google_adk_works_on_each_transport_and_can_declare_every_tool_to_a_model() {
    let python = installed(".venv/bin/python");
    if have(&python) {
        let expected = with(everything(), json!({"declared": TOOLS, "converted": TOOLS}));
        assert_eq!(tour(&python, "adk.py"), on_each_transport(&expected));
    }
}
