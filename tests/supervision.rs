//! The lives of upstreams' processes.

use serde_json::{Value, json};

use crate::harness::{Home, assert_error, assert_mentions, eventually, ids, is_running, untidy, with};

#[test]
fn twenty_first_calls_at_once_are_served_by_one_process() {
    let home = Home::with_untidy(json!({}), json!({}));
    for run in 1..=2 {
        let mut client = home.serve();
        let calls: Vec<_> = (0..20).map(|n| (n, client.start("up:echo", json!({"n": n})))).collect();
        calls.into_iter().for_each(|(n, id)| assert_eq!(client.outcome(id), Ok(json!({"n": n}))));
        assert_eq!(home.pids("up").len(), run);
    }
}

#[test]
fn a_healthy_server_serves_beside_broken_ones_and_the_list_explains_them() {
    let home = Home::with_upstreams(json!({
        "dies": untidy("dies", json!({"exit": "no licence"})),
        "healthy": untidy("healthy", json!({})),
        "missing": {"command": "no-such-program"},
        "nowhere": {"command": "sh", "cwd": "gone"},
        "off": {"command": "x", "disabled": true},
        "silent": with(untidy("silent", json!({"silent": true})), json!({"startup_timeout": "1h"})),
        "timed": with(untidy("timed", json!({"silent": true})), json!({"startup_timeout": "500ms"})),
    }));
    let mut client = home.serve();
    let waiting = client.start("silent:echo", json!({}));
    assert_eq!(client.run("healthy:whoami", json!({})), Ok(json!("healthy")));
    let error = client.run("missing:any", json!({})).unwrap_err();
    assert_error(&error, "no_backends", "the program `no-such-program` was not found");
    assert_eq!(error["retryable"], true);
    let search = client.send("tools/call", json!({"name": "search_tools", "arguments": {"query": "whoami"}}));

    let listed = home.run(&["upstream", "list", "--json"]).json();
    let expected = [
        ("failed", "exited with status 1. Its stderr ends: no licence"),
        ("ready", ""),
        ("failed", "was not found; install it"),
        ("failed", "gone is not a folder"),
        ("disabled", ""),
        ("silent", "did not answer the handshake"),
        ("failed", "raise `startup_timeout`"),
    ];
    for (row, (state, mention)) in listed["upstreams"].as_array().unwrap().iter().zip(expected) {
        assert_eq!(row["state"], state, "{row}");
        assert_mentions(row["error"].as_str().unwrap_or_default(), mention);
    }
    assert_eq!(ids(&client.result("search_tools", search)), ["healthy:whoami"]);
    assert!(client.backlog.iter().all(|message| message["id"] != waiting));
}

#[test]
fn a_crash_fails_the_calls_under_way_sends_none_again_and_is_followed_by_a_restart() {
    let home = Home::with_untidy(json!({}), json!({"env": {"TOKEN": "hunter2-hunter2"}}));
    let mut client = home.serve();
    let bystander = client.begin("up:hang", json!({}));
    for error in [client.run("up:crash", json!({})).unwrap_err(), client.outcome(bystander).unwrap_err()] {
        assert_error(&error, "execution_failed", "exited with status 3. Its stderr ends: about to crash [redacted]");
        assert_eq!(error["retryable"], false);
    }
    eventually("it is restarted unasked", || home.pids("up").len() == 2);
    assert_eq!(client.run("up:whoami", json!({})), Ok(json!("up")));
    assert_eq!(home.received("up", "tools/call").len(), 3);
    assert!(!client.log().contains("hunter2"));
}

#[test]
fn a_server_that_keeps_failing_is_left_alone_for_a_while_and_then_tried_again() {
    let home = Home::with_untidy(json!({}), json!({"max_retries": 2}));
    let mut client = home.serve();
    let errors: Vec<_> = (0..4).map(|_| client.run("up:crash", json!({})).unwrap_err()).collect();
    assert_error(&errors[3], "no_backends", "after repeated failures it is left alone");
    assert_eq!((home.pids("up").len(), &errors[3]["retryable"]), (3, &json!(true)));
    eventually("the circuit closes", || client.run("up:whoami", json!({})).is_ok());
    assert_eq!(home.pids("up").len(), 4);
}

#[test]
fn a_server_that_has_stopped_answering_is_replaced() {
    let home = Home::with_untidy(json!({}), json!({"timeout": "1h"}));
    let mut client = home.serve();
    let frozen = client.begin("up:freeze", json!({}));
    let calls = [frozen, client.start("up:echo", json!({})), client.start("up:echo", json!({}))];
    eventually("all have been sent", || home.received("up", "tools/call").len() == calls.len());
    calls.into_iter().for_each(|id| client.notify("notifications/cancelled", json!({"requestId": id})));
    client.await_log("has stopped answering");
    assert_eq!(client.run("up:whoami", json!({})), Ok(json!("up")));
}

#[test]
fn a_flood_on_stderr_neither_blocks_the_server_nor_is_kept() {
    let entry = untidy("up", json!({}));
    let script = r#"i=0; while [ $i -lt 5000 ]; do echo "line $i of a flood that fills the pipe" >&2; i=$((i+1)); done; exec "$@""#;
    let args = [
        json!("-c"),
        json!(script),
        json!("sh"),
        entry["command"].clone(),
        entry["args"][0].clone(),
        entry["args"][1].clone(),
    ];
    let listed = Home::with_upstreams(json!({"up": {"command": "sh", "args": args}}))
        .run(&["upstream", "list", "up", "--json"])
        .json();
    assert_eq!(
        (&listed["upstreams"][0]["state"], listed["upstreams"][0]["stderr"].as_array().unwrap().len()),
        (&json!("ready"), 20)
    );
}

#[test]
fn an_idle_child_is_stopped_and_the_next_call_starts_another() {
    let home = Home::with_untidy(json!({}), json!({"idle_timeout": "300ms"}));
    let mut client = home.serve();
    assert_eq!(client.run("up:steps", json!({"count": 1, "seconds": 1})), Ok(json!("done")));
    eventually("it is stopped", || !home.pids("up").iter().any(is_running));
    let runs = home.pids("up").len();
    assert!(!ids(&client.meta("search_tools", json!({"query": "whoami"}))).is_empty());
    assert_eq!(home.pids("up").len(), runs);
    assert_eq!(client.run("up:whoami", json!({})), Ok(json!("up")));
}

/// A wrapper that outlasts its stdin, with grandchildren that ignore SIGTERM. One has left its session and its parent.
fn stubborn() -> Value {
    let entry = untidy("up", json!({}));
    let script = r#"trap '' TERM; note() { echo "{\"pid\": $1}" >> up.jsonl; }; note $$
        sleep 600 & note $!
        if command -v setsid >/dev/null; then (setsid sleep 600 & note $!); fi
        "$@"; sleep 600"#;
    json!({"command": "sh", "args": ["-c", script, "sh", entry["command"], entry["args"][0], entry["args"][1]]})
}

#[test]
fn no_descendant_is_left_however_we_end_or_when_its_entry_is_removed() {
    std::thread::scope(|threads| {
        for ending in ["EOF", "TERM", "INT", "KILL", "removed", "command"] {
            threads.spawn(move || {
                let home = Home::with_upstreams(json!({"up": stubborn()}));
                let mut client = home.serve();
                if ending == "command" {
                    assert_eq!(home.run(&["call", "up:whoami"]).json(), "up");
                } else {
                    assert_eq!(client.run("up:whoami", json!({})), Ok(json!("up")));
                    assert!(home.pids("up").len() >= 3 && home.pids("up").iter().all(is_running));
                }
                match ending {
                    "EOF" | "command" => client.close_stdin(),
                    "removed" => home.write("config.yaml", "mcpServers: {}"),
                    signal => drop(home.shell(&format!("kill -{signal} {}", client.pid()))),
                }
                assert!(matches!(ending, "KILL" | "removed") || client.exit_status().success());
                eventually(&format!("all have gone after {ending}"), || !home.pids("up").iter().any(is_running));
            });
        }
    });
}

#[test]
fn editing_the_config_touches_only_the_entries_that_changed() {
    // A file that a server makes for itself is no change to its entry.
    let entry = |name| with(untidy(name, json!({})), json!({"env": {"DATA": "${TOOLCRIB_HOME}/same.jsonl"}}));
    let home = Home::with_upstreams(
        json!({"same": entry("same"), "changed": entry("changed"), "filtered": entry("filtered"), "gone": entry("gone")}),
    );
    let mut client = home.serve();
    for name in ["same", "changed", "filtered", "gone"] {
        client.run(&format!("{name}:echo"), json!({})).unwrap();
    }

    home.write("config.yaml", "mcpServers: {same: [");
    client.await_log("the last good config stays in force");
    assert_eq!(client.run("gone:whoami", json!({})), Ok(json!("gone")));

    let (changed, filtered) =
        (with(entry("changed"), json!({"env": {"A": "b"}})), with(entry("filtered"), json!({"exclude": ["env"]})));
    home.write(
        "config.yaml",
        json!({"mcpServers": {"same": entry("same"), "changed": changed, "filtered": filtered, "new": entry("new")}})
            .to_string(),
    );
    eventually("the new entry serves", || client.run("new:echo", json!({})).is_ok());
    eventually("the filter holds", || client.run("filtered:env", json!({})).is_err());
    assert_eq!(client.run("changed:env", json!({})).unwrap()["env"]["A"], "b");
    assert_eq!(client.run("gone:echo", json!({})).unwrap_err()["code"], "tool_not_found");
    let lives = || {
        ["same", "filtered", "changed", "gone"].map(|name| home.pids(name).iter().map(is_running).collect::<Vec<_>>())
    };
    eventually("only what changed has ended", || lives() == [vec![true], vec![true], vec![false, true], vec![false]]);
}

#[test]
fn secrets_in_arguments_are_struck_out_of_what_a_child_says() {
    let args = [
        "-c",
        r#"echo "$@" >&2; exit 1"#,
        "sh",
        "--api-key",
        "sk-live-1",
        "--token=sk-live-2",
        "db://u:sk-live-3@h",
        "${KEY}",
        "/etc/hosts",
    ];
    let home = Home::with_upstreams(json!({"up": {"command": "sh", "args": args}})).env("KEY", "sk-live-4");
    let error = home.serve().run("up:any", json!({})).unwrap_err();
    assert_error(
        &error,
        "no_backends",
        "--api-key [redacted] --token=[redacted] db://u:[redacted]@h [redacted] /etc/hosts",
    );
}

#[test]
fn a_call_finds_its_tool_while_the_entry_of_its_upstream_is_replaced() {
    let config = |n: usize| json!({"mcpServers": {"up": crate::harness::with(crate::harness::untidy("up", json!({})), json!({"env": {"N": n}}))}});
    let home = Home::new().config(&config(0).to_string());
    let mut client = home.serve();
    for n in 1..6 {
        home.write("config.yaml", config(n).to_string());
        while client.run("up:env", json!({})).unwrap()["env"]["N"].as_str() != Some(&n.to_string()) {}
    }
}
