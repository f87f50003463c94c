//! The official conformance suite: every scenario that a revision requires, of a server and of a client.

use std::fs;

use serde_json::json;

use crate::harness::{Home, have, have_recent_node, installed, node};

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance";

/// The scenarios that `revision` requires of `side`.
fn required(revision: &str, side: &str) -> Vec<String> {
    let list = fs::read_to_string(installed(SUITE).join(format!("requirements/{revision}.yaml"))).unwrap();
    let section =
        list.lines().skip_while(|line| *line != format!("{side}:")).skip(1).take_while(|line| !line.ends_with(':'));
    section.filter_map(|line| Some(line.strip_prefix("  - ")?.into())).collect()
}

/// Whether it passed, and what it printed. Its mocks are held to loopback.
fn suite(home: &Home, args: &[&str]) -> (bool, String) {
    let mut command = home.program(node());
    command.arg("--import").arg(installed("conformance/loopback.js")).arg(installed(SUITE).join("dist/index.js"));
    let run = Home::finish(command.args(args).args(["--timeout", "120000"]));
    (run.status == 0, run.stdout + &run.stderr)
}

fn as_a_server(revision: &str, upstream: &str, count: usize) {
    if !have(&installed(SUITE)) || !have_recent_node() {
        return;
    }
    let args = json!([installed("conformance/fixture.js"), upstream]);
    let home = Home::with_upstreams(json!({"fixture": {"command": node(), "args": args, "prefix": false}}));
    let site = home.listen(&["--direct", "fixture:*"]);
    let (passed, report) = suite(&home, &["server", "--url", &site.url, "--requirements", revision]);
    let scenarios = required(revision, "server");
    let good = scenarios.iter().filter(|name| report.contains(&format!("✓ {name}:"))).count();
    eprintln!("server, {revision}, in front of a {upstream} upstream: {good} of {}", scenarios.len());
    assert!(passed && good == count && good == scenarios.len(), "{report}");
}

/// One at a time, since the suite would start them all at once.
fn as_a_client(revision: &str, count: usize) {
    if !have(&installed(SUITE)) || !have_recent_node() {
        return;
    }
    let (home, command) = (Home::new(), format!("node {}", installed("conformance/client.js").display()));
    let run = |name: &String| {
        suite(&home, &["client", "--command", &command, "--scenario", name, "--spec-version", revision])
    };
    let scenarios = required(revision, "client");
    let failures: Vec<_> = scenarios.iter().map(run).filter(|(passed, _)| !passed).map(|(_, report)| report).collect();
    eprintln!("client, {revision}: {} of {}", scenarios.len() - failures.len(), scenarios.len());
    assert!(failures.is_empty() && scenarios.len() == count, "{}", failures.join("\n"));
}

#[test]
fn as_a_server_of_2025_11_25_in_front_of_an_upstream_of_either_era() {
    as_a_server("2025-11-25", "legacy", 30);
    as_a_server("2025-11-25", "modern", 30);
}

#[test]
fn as_a_server_of_2026_07_28() {
    as_a_server("2026-07-28", "modern", 37);
}

#[test]
fn as_a_client_of_2025_11_25() {
    as_a_client("2025-11-25", 18);
}

#[test]
fn as_a_client_of_2026_07_28() {
    as_a_client("2026-07-28", 32);
}
