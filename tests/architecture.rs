//! The graph of crates that docs/architecture.md describes.

use std::process::Command;

use serde_json::Value;

use crate::harness::repository;

/// The names of each host crate's own dependencies.
fn dependencies() -> Vec<(String, Vec<String>)> {
    let args = ["metadata", "--no-deps", "--format-version=1", "--offline"];
    let output = Command::new(env!("CARGO")).args(args).current_dir(repository()).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |package: &Value| package["name"].as_str().unwrap().to_owned();
    let is_host = |package: &&Value| {
        package["manifest_path"].as_str().unwrap().starts_with(repository().join("host").to_str().unwrap())
    };
    let uses = |package: &Value| {
        package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"].is_null()).map(name).collect()
    };
    metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_host)
        .map(|package| (name(package), uses(package)))
        .collect()
}

#[test]
fn siblings_meet_only_through_core() {
    let crates = dependencies();
    assert!(crates.len() > 1);
    for (name, uses) in crates.iter().filter(|(name, _)| name != "toolcrib") {
        let siblings: Vec<_> = uses.iter().filter(|it| it.starts_with("toolcrib") && *it != "toolcrib-core").collect();
        assert!(siblings.is_empty(), "{name} uses {siblings:?}");
    }
}

#[test]
fn each_heavy_dependency_has_one_owner() {
    let crates = dependencies();
    for (dependency, owner) in [
        ("wasmtime", "toolcrib-sandbox"),
        ("bollard", "toolcrib-container"),
        ("candle-core", "toolcrib-index"),
        ("tantivy", "toolcrib-index"),
        ("landlock", "toolcrib-confine"),
        ("seccompiler", "toolcrib-confine"),
        ("oci-client", "toolcrib-registry"),
        ("jsonwebtoken", "toolcrib-auth"),
        ("opentelemetry_sdk", "toolcrib-telemetry"),
        ("prometheus-client", "toolcrib-telemetry"),
        ("redis", "toolcrib-store"),
        ("rmcp", "toolcrib-mcp"),
        ("rusqlite", "toolcrib-store"),
        ("hyper-rustls", "toolcrib-egress"),
        ("tokio-rustls", "toolcrib-mcp"),
        ("cel", "toolcrib-gateway"),
        ("serde-saphyr", "toolcrib"),
        ("clap", "toolcrib"),
        ("wit-component", "toolcrib"),
    ] {
        let users = crates.iter().filter(|(_, uses)| uses.iter().any(|it| it == dependency));
        assert_eq!(users.map(|(name, _)| name).collect::<Vec<_>>(), [owner], "the users of {dependency}");
    }
}
