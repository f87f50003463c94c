//! Plugin folders, while the server runs.

use std::fs;

use serde_json::json;

use crate::harness::{Client, Home, assert_error, eventually, guest, ids, second_edition};

/// Waits until `probe:sleep` gives this edition, or fails with this code.
#[track_caller]
fn await_probe(client: &mut Client, expected: &str) {
    eventually(expected, || {
        client.run("probe:sleep", json!({"ms": 0})).unwrap_or_else(|error| error["code"].clone()) == expected
    });
}

#[test]
fn a_plugin_is_added_replaced_and_removed_with_no_restart() {
    let home = Home::new();
    let mut client = home.serve();
    let found = |client: &mut Client| ids(&client.meta("search_tools", json!({"query": "sleeps"})));
    assert!(found(&mut client).is_empty());

    home.write("plugins/probe.wasm", guest("probe"));
    await_probe(&mut client, "edition-1");
    assert_eq!(found(&mut client), ["probe:sleep"]);

    home.write("plugins/.next", second_edition(&guest("probe")));
    fs::rename(home.path("plugins/.next"), home.path("plugins/probe.wasm")).unwrap();
    await_probe(&mut client, "edition-2");
    assert_eq!(found(&mut client), ["probe:sleep"]);

    fs::remove_file(home.path("plugins/probe.wasm")).unwrap();
    await_probe(&mut client, "tool_not_found");
    assert!(found(&mut client).is_empty());
}

#[test]
fn a_call_under_way_finishes_on_the_version_that_it_began_with() {
    let second = second_edition(&guest("probe"));
    let home = Home::new().with("probe").file("second.wasm", &second);
    assert_eq!(home.run(&["plugin", "inspect", "second.wasm"]).status, 0);
    let mut client = home.serve();
    let slow = client.begin("probe:sleep", json!({"ms": 3000}));
    home.write("plugins/probe.wasm", second);
    await_probe(&mut client, "edition-2");
    assert_eq!(client.outcome(slow), Ok(json!("edition-1")));
}

#[test]
fn a_broken_or_half_written_file_never_displaces_the_version_that_runs() {
    let home = Home::new().with("probe");
    let mut client = home.serve();
    await_probe(&mut client, "edition-1");
    let second = second_edition(&guest("probe"));
    for (contents, reason) in [(&second[..second.len() / 2], "is incomplete"), (b"<!DOCTYPE html>", "is an HTML page")]
    {
        home.write("plugins/probe.wasm", contents);
        client.await_log(&format!("keeps its last version: {} {reason}", home.path("plugins/probe.wasm").display()));
        assert_eq!(client.run("probe:sleep", json!({"ms": 0})), Ok(json!("edition-1")));
    }
    // New settings apply to the old code all the same.
    home.write("plugins/probe.yaml", "config: {n: 1}");
    eventually("the settings apply", || client.run("probe:config", json!({})) == Ok(json!({"n": 1})));
    home.write("plugins/probe.wasm", second);
    await_probe(&mut client, "edition-2");
}

#[test]
fn settings_follow_their_file_and_the_config() {
    let home = Home::new().with("probe");
    let mut client = home.serve();
    home.write("plugins/probe.yaml", "disabled: true");
    await_probe(&mut client, "tool_not_found");
    fs::remove_file(home.path("plugins/probe.yaml")).unwrap();
    await_probe(&mut client, "edition-1");

    home.write("config.yaml", "plugins: {probe: {namespace: moved}}");
    await_probe(&mut client, "tool_not_found");
    home.write("config.yaml", "plugins: {probe: {");
    client.await_log("the last good config stays in force");
    assert_eq!(client.run("moved:echo", json!({"value": 1})), Ok(json!(1)));
}

#[test]
fn a_folder_that_comes_later_or_is_made_anew_is_watched_and_so_is_a_links_target() {
    let home = Home::new().config("plugin_dirs: [a/b]");
    let mut client = home.serve();
    home.write("a/b/probe.wasm", guest("probe"));
    await_probe(&mut client, "edition-1");
    fs::remove_dir_all(home.path("a")).unwrap();
    await_probe(&mut client, "tool_not_found");

    home.write("build/out.wasm", guest("probe"));
    fs::create_dir_all(home.path("a/b")).unwrap();
    std::os::unix::fs::symlink(home.path("build/out.wasm"), home.path("a/b/probe.wasm")).unwrap();
    await_probe(&mut client, "edition-1");
    home.write("build/out.wasm", second_edition(&guest("probe")));
    await_probe(&mut client, "edition-2");
}

#[test]
fn in_a_clash_config_wins_over_a_folder_and_a_folder_over_a_built_in() {
    let home = Home::new()
        .file("plugins/text.wasm", guest("probe"))
        .file("plugins/local.wasm", guest("probe"))
        .file("plugins/a b.wasm", guest("probe"))
        .config("plugins: {a-b: {component: 'builtin:time'}}");
    let mut client = home.serve();
    assert_eq!(client.run("text:echo", json!({"value": 1})), Ok(json!(1)));
    assert!(client.run("a-b:now", json!({})).is_ok());
    for hidden in ["text:diff", "a-b:echo", "local:echo"] {
        assert_error(&client.run(hidden, json!({})).unwrap_err(), "tool_not_found", hidden);
    }
    for report in ["builtin:text is not", "clashes with that of plugin `a-b`", "`local` is reserved"] {
        client.await_log(report);
    }
}
