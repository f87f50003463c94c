//! `tests/servers/untidy.py` as an upstream, and the real servers that `tests/run` installs.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Home, eventually, repository};

/// Something that `tests/run` has installed.
pub fn installed(relative: &str) -> PathBuf {
    repository().join("tests/clients").join(relative)
}

pub fn node() -> PathBuf {
    Some(installed(".node/bin/node")).filter(|own| own.exists()).unwrap_or("node".into())
}

/// The interpreter itself, and no version manager's wrapper around it.
fn python() -> &'static str {
    static PYTHON: LazyLock<String> = LazyLock::new(|| {
        let found = Command::new("python3").args(["-c", "import sys; print(sys.executable, end='')"]).output().unwrap();
        String::from_utf8(found.stdout).unwrap()
    });
    &PYTHON
}

/// An entry of `mcpServers`.
pub fn untidy(name: &str, mut options: Value) -> Value {
    options["name"] = name.into();
    json!({"command": python(), "args": [repository().join("tests/servers/untidy.py"), options.to_string()]})
}

/// `object` with more fields.
pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

pub fn is_running(pid: &Value) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|&state| state != b'Z')
}

impl Home {
    /// A home whose config is `mcpServers` alone.
    pub fn with_upstreams(servers: Value) -> Self {
        Self::new().config(&json!({"mcpServers": servers}).to_string())
    }

    /// The same with one untidy server, `up`.
    pub fn with_untidy(options: Value, settings: Value) -> Self {
        Self::with_upstreams(json!({"up": with(untidy("up", options), settings)}))
    }

    /// What the untidy server `name` has noted, across all its runs.
    pub fn noted(&self, name: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.path(&format!("{name}.jsonl"))).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The process ID of each of those runs.
    pub fn pids(&self, name: &str) -> Vec<Value> {
        self.noted(name).iter().filter_map(|event| event.get("pid").cloned()).collect()
    }

    pub fn received(&self, name: &str, method: &str) -> Vec<Value> {
        self.noted(name).into_iter().filter(|message| message["method"] == method).collect()
    }

    /// The arguments of each call that it has had.
    pub fn calls(&self, name: &str) -> Vec<Value> {
        self.received(name, "tools/call").into_iter().map(|mut call| call["params"]["arguments"].take()).collect()
    }

    #[track_caller]
    pub fn await_received(&self, name: &str, method: &str) -> Value {
        eventually(&format!("`{name}` receives {method}"), || !self.received(name, method).is_empty());
        self.received(name, method).remove(0)
    }

    /// Sets the tools that the untidy server `name` lists.
    pub fn offer(&self, name: &str, tools: &[&str]) {
        let tools: Vec<_> = tools.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect();
        self.write("next.json", json!(tools).to_string());
        fs::rename(self.path("next.json"), self.path(&format!("{name}.tools.json"))).unwrap();
    }
}
