//! Upstreams that only list tools. This program is each of them.

use std::fs;
use std::io::stdin;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server;

/// The argument that makes this program one, before the file that holds its tools.
pub const COMMAND: &str = "serve-list";

/// Any call makes it say that its tools have changed.
pub fn serve(file: &str) {
    for message in stdin().lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()) {
        let answer = match message["method"].as_str().unwrap_or_default() {
            _ if message["id"].is_null() => continue,
            "initialize" => {
                r#""result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}}}"#.into()
            }
            "tools/list" => format!(r#""result":{{"tools":{}}}"#, fs::read_to_string(file).unwrap()),
            "tools/call" => {
                println!(r#"{{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}}"#);
                r#""result":{"content":[]}"#.into()
            }
            _ => r#""error":{"code":-32601,"message":"no such method"}"#.into(),
        };
        println!(r#"{{"jsonrpc":"2.0","id":{},{answer}}}"#, message["id"]);
    }
}

/// A home with an upstream for each name, whose tools are in `NAME.json` there.
pub fn home(sources: impl IntoIterator<Item = (String, Vec<Value>)>) -> TempDir {
    let (home, program) = (server::home(&[]), std::env::current_exe().unwrap());
    let entry = |(name, tools): (String, Vec<Value>)| {
        let file = home.path().join(format!("{name}.json"));
        fs::write(&file, Value::from(tools).to_string()).unwrap();
        (name, json!({"command": program, "args": [COMMAND, file]}))
    };
    let servers: Value = sources.into_iter().map(entry).collect();
    fs::write(home.path().join("servers.json"), servers.to_string()).unwrap();
    configure(&home, "bm25");
    home
}

/// Such a home has no tools but those of its upstreams, and `local:ping`.
pub fn configure(home: &TempDir, strategy: &str) {
    let servers: Value = serde_json::from_slice(&fs::read(home.path().join("servers.json")).unwrap()).unwrap();
    let plugins = json!({"text": {"disabled": true}, "time": {"disabled": true}});
    let config = json!({"mcpServers": servers, "plugins": plugins, "search": {"strategy": strategy}});
    fs::write(home.path().join("config.yaml"), config.to_string()).unwrap();
}
