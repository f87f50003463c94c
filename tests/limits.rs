//! Guests that misbehave. Each is stopped with the right error, and the next call works.

use std::net::TcpListener;
use std::thread::available_parallelism;

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_error, assert_mentions, eventually};

fn probe(settings: &str) -> (Client, Home) {
    let home = Home::new().with("probe").file("plugins/probe.yaml", settings).env("SECRET", "hunter2");
    (home.serve(), home)
}

#[track_caller]
fn assert_exceeds(client: &mut Client, tool: &str, args: Value, limit: &str) {
    let error = client.run(tool, args).unwrap_err();
    assert_eq!((&error["code"], &error["details"]["limit"]), (&json!("limit_exceeded"), &json!(limit)), "{error}");
    assert_eq!(client.run("probe:echo", json!({"value": 1})), Ok(json!(1)));
}

#[test]
fn without_grants_a_plugin_reaches_nothing() {
    let (mut client, home) = probe("");
    assert_eq!(client.run("probe:environment", json!({})), Ok(json!({})));
    for path in [home.path("plugins/probe.yaml"), "plugins/probe.yaml".into()] {
        assert_eq!(client.run("probe:read_file", json!({"path": path})).unwrap_err()["code"], "execution_failed");
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let refused = client.run("probe:connect", json!({"address": listener.local_addr().unwrap()})).unwrap_err();
    assert_error(&refused, "execution_failed", "Permission denied");
    assert!(listener.accept().is_err());
}

#[test]
fn memory_is_limited() {
    let (mut client, _home) = probe("limits: {memory: 16MiB}");
    assert_eq!(client.run("probe:allocate", json!({"mib": 10})), Ok(json!(10)));
    assert_exceeds(&mut client, "probe:allocate", json!({"mib": 16}), "memory");
    assert_exceeds(&mut probe("").0, "probe:allocate", json!({"mib": 256}), "memory");
}

#[test]
fn the_stack_is_limited() {
    assert_exceeds(&mut probe("").0, "probe:recurse", json!({}), "stack");
}

#[test]
fn output_is_limited_however_it_leaves() {
    let (mut client, _home) = probe("limits: {output: 1KiB}");
    assert!(client.run("probe:produce", json!({"bytes": 1000})).is_ok());
    assert_exceeds(&mut client, "probe:produce", json!({"bytes": 1025}), "output");
    assert_exceeds(&mut client, "probe:produce", json!({"bytes": 40 << 20}), "output");
    assert_exceeds(&mut client, "probe:narrate", json!({"words": ["x".repeat(600), "x".repeat(600)]}), "output");
    assert_exceeds(&mut client, "probe:print", json!({"line": "x".repeat(1000), "times": u64::MAX}), "output");
}

#[test]
fn what_a_plugin_prints_goes_to_the_log_up_to_a_limit() {
    let (mut client, _home) = probe("");
    assert_eq!(client.run("probe:print", json!({"line": "hello", "times": 1000})), Ok(Value::Null));
    client.await_log("the rest are dropped");
    for line in ["info: probe: out hello\n", "warning: probe: err hello\n", "warning: probe: log hello\n"] {
        assert_mentions(&client.log(), line);
    }
    assert_eq!(client.log().matches("hello").count(), 100);
}

#[test]
fn sleeping_and_spinning_guests_time_out_while_other_calls_are_answered() {
    let (mut client, _home) = probe("limits: {timeout: 2s}");
    assert!(client.run("time:now", json!({})).is_ok());
    let sleeper = client.begin("probe:sleep", json!({"ms": 3_600_000}));
    let cores = available_parallelism().unwrap().get();
    let spinners: Vec<_> = (0..cores + 2).map(|_| client.begin("probe:spin", json!({}))).collect();
    assert!(client.run("time:now", json!({})).is_ok());
    assert!(
        client.backlog.iter().all(|message| message["id"] != *spinners.last().unwrap()),
        "it was answered only after them"
    );

    // Only a tool that says it is safe to repeat is retryable.
    for (id, retryable) in spinners.into_iter().map(|id| (id, false)).chain([(sleeper, true)]) {
        let error = client.outcome(id).unwrap_err();
        assert_error(&error, "timeout", "2s");
        assert_eq!(error["retryable"], retryable);
    }
}

#[test]
fn the_execution_timeout_applies_where_a_plugin_sets_none_and_compiling_is_not_counted() {
    let home = Home::cold().with("probe").config("execution: {timeout: 150ms}\nplugins: {time: {disabled: true}}");
    let mut client = home.serve();
    assert!(client.run("text:count", json!({"text": ""})).is_ok());
    assert_error(&client.run("probe:spin", json!({})).unwrap_err(), "timeout", "150ms");
}

#[test]
#[cfg(target_os = "linux")]
fn cancelling_a_call_stops_its_guest() {
    let (mut client, _home) = probe("limits: {timeout: 1h}");
    let id = client.begin("probe:spin", json!({}));
    let tasks = format!("/proc/{}/task", client.pid());
    let states = || {
        let stats = std::fs::read_dir(&tasks)
            .unwrap()
            .filter_map(|it| std::fs::read_to_string(it.ok()?.path().join("stat")).ok());
        stats.filter_map(|stat| stat.split_once("(guest) ")?.1.chars().next()).collect::<String>()
    };
    eventually("the guest has moved to the background", || states().contains('R'));
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("no guest runs", || (0..50).all(|_| !states().contains('R')));
    assert_eq!(client.run("probe:echo", json!({"value": 1})), Ok(json!(1)));
    assert!(client.backlog.iter().all(|message| message["id"] != id), "a cancelled request has no answer");
}
