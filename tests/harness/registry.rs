//! A real OCI registry on loopback.

use std::process::Command;

use serde_json::{Value, json};

use super::{Client, Home, can_run, with};

pub struct Registry {
    /// Its host and port.
    pub address: String,
    _process: Client,
}

impl Home {
    /// It keeps its data in this home. `more` is added to its config. There is none if it is not installed.
    pub fn registry(&self, more: Value) -> Option<Registry> {
        let is_there = Command::new("docker-registry").arg("--version").output().is_ok();
        can_run(is_there, "docker-registry is missing; tests/run installs it for root").then_some(())?;
        let storage = json!({"filesystem": {"rootdirectory": self.path("registry")}});
        let config = json!({"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}, "log": {"accesslog": {"disabled": true}}});
        self.write("registry.yaml", with(config, more).to_string());
        let mut command = self.program("docker-registry");
        command.args(["serve", "registry.yaml"]);
        let process = Client::spawn(command);
        process.await_log("listening on ");
        let address = process.log().split("listening on ").nth(1)?.split(['"', ',']).next()?.into();
        Some(Registry { address, _process: process })
    }
}
