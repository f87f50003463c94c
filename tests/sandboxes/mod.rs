//! The sandboxes of servers on stdio.

mod granting;
mod network;
mod packages;
mod real_servers;
mod runtimes;
mod ways_out;

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::{Client, Home, can_run, repository, with};

/// The system's own, which any user can run.
const PYTHON: &str = "/usr/bin/python3";

/// Whether this machine can confine a server. In CI it has to.
fn can_confine() -> bool {
    static CAN_CONFINE: LazyLock<bool> =
        LazyLock::new(|| toolcrib_confine::check(toolcrib_confine::Level::Confined).is_ok());
    can_run(*CAN_CONFINE && fs::exists(PYTHON).unwrap(), "a kernel that can confine, or Python")
}

/// A home with `escaper.py` in the folder `server`, and the empty folders `granted` and `outside`.
fn home_with_escaper() -> Home {
    let home = Home::cold().file("server/escaper.py", fs::read(repository().join("tests/servers/escaper.py")).unwrap());
    for folder in ["granted", "outside"] {
        fs::create_dir(home.path(folder)).unwrap();
    }
    home
}

fn escaper(settings: Value) -> Value {
    with(json!({"command": PYTHON, "args": ["server/escaper.py"], "startup_timeout": "2m"}), settings)
}

/// Replaces the config as an editor does, by renaming.
fn set_servers(home: &Home, servers: Value) {
    let plugins = json!({"text": {"disabled": true}, "time": {"disabled": true}});
    home.write("next", json!({"mcpServers": servers, "plugins": plugins}).to_string());
    fs::rename(home.path("next"), home.path("config.yaml")).unwrap();
}

/// Has the escaper `server` run a line of Python. Gives its value, or what refused it.
#[track_caller]
fn attempt(client: &mut Client, server: &str, code: &str) -> Result<Value, String> {
    let mut outcome = match client.run(&format!("{server}:attempt"), json!({"code": code})) {
        Ok(outcome) => outcome,
        Err(error) => panic!("{code}: {error}\n{}", client.log()),
    };
    if outcome.get("refused").is_some() { Err(outcome.to_string()) } else { Ok(outcome["value"].take()) }
}
