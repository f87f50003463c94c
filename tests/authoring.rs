//! `plugin new`, `build` and `test`. The guides, which `docs.rs` runs, take each language through all three.

use std::fs;

use serde_json::json;

use crate::harness::{Client, Home, assert_mentions, eventually, guest, path_with_toolchains};

fn new(language: &str) -> Home {
    let home = Home::new().env("PATH", &path_with_toolchains());
    assert_eq!(home.run(&["plugin", "new", "my-tool", "--lang", language]).status, 0);
    home
}

fn edit(home: &Home, file: &str, from: &str, to: &str) {
    let text = fs::read_to_string(home.path(file)).unwrap();
    assert_mentions(&text, from);
    home.write(file, text.replace(from, to));
}

#[test]
fn a_connected_client_sees_each_edit_and_a_broken_one_costs_nothing() {
    let home = new("c");
    let (mut client, watcher) =
        (home.serve(), Client::spawn(home.command(&["plugin", "build", "my-tool", "--watch", "--install"])));
    let mut greets = |expected: &str| client.run("my-tool:greet", json!({"name": "Ada"})) == Ok(expected.into());
    eventually("it is installed", || greets("Hello, Ada!"));
    edit(&home, "my-tool/plugin.c", "#include", "#inclde");
    watcher.await_log("the build failed");
    assert!(greets("Hello, Ada!"));
    edit(&home, "my-tool/plugin.c", "Hello, ", "Ahoy, ");
    edit(&home, "my-tool/plugin.c", "#inclde", "#include");
    eventually("it is replaced", || greets("Ahoy, Ada!"));
}

#[test]
fn a_plugin_in_plain_javascript_builds() {
    let home = new("js");
    assert_eq!(home.run(&["plugin", "build", "my-tool", "--install"]).status, 0);
    assert_eq!(home.run(&["call", "my-tool:greet", "name=Ada"]).json(), "Hello, Ada!");
}

#[test]
fn a_type_that_cannot_be_mapped_fails_the_build() {
    let home = new("python");
    edit(&home, "my-tool/plugin.py", "name: str", "name: complex");
    let run = home.run(&["plugin", "build", "my-tool"]);
    assert!(run.status == 1 && run.stderr.contains("complex") && run.stderr.contains("plugin.py"), "{run:?}");
    assert!(!home.path("my-tool/my-tool.wasm").exists());
}

#[test]
fn what_is_missing_or_in_the_way_is_named_with_its_fix() {
    let home = new("ts").file("taken/a", "").file("empty/a", "");
    for (args, mention) in [
        (&["new", "taken", "--lang", "c"][..], "is there already"),
        (&["new", "a b", "--lang", "c"], "cannot be a plugin's name"),
        (&["new", "1st", "--lang", "rust"], "starts with a letter"),
        (&["build", "empty"], "toolcrib plugin new"),
    ] {
        let run = home.run(&[&["plugin"], args].concat());
        assert!(run.status == 2 && run.stderr.contains(mention), "{run:?}");
    }
    let home = home.env("PATH", "");
    for (language, mention) in
        [("rust", "rustup.rs"), ("python", "install Python"), ("js", "install Node"), ("c", "apt install clang")]
    {
        home.run(&["plugin", "new", language, "--lang", language]);
        assert_mentions(&home.run(&["plugin", "build", language]).stderr, mention);
    }
}

#[test]
fn plugin_test_finds_what_is_wrong_with_tools_and_their_examples() {
    let example = |args| json!({"toolcrib/examples": [{"title": "One", "args": args}]});
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer", "description": "A number."}}});
    let tools = json!([
        {"name": "good", "description": "Works.", "inputSchema": schema, "_meta": example(json!({"n": 1}))},
        {"name": "misused", "description": "Works.", "inputSchema": schema, "_meta": example(json!({"n": "x"}))},
        {"name": "bad name", "inputSchema": {"type": "object", "properties": {"n": {"type": "whole"}}}},
    ]);
    let settings = json!({"config": {"tools": tools}}).to_string();
    let home = Home::new().file("mirror.wasm", guest("mirror")).file("settings.yaml", settings);
    let run = home.run(&["plugin", "test", "mirror.wasm", "--settings", "settings.yaml", "--json"]);
    for (name, status, mention) in [
        ("mirror", "warning", "health check fails"),
        ("good", "ok", "`One` ran"),
        ("misused", "failed", "validation_input"),
        ("bad name", "failed", "in a name"),
        ("bad name", "failed", "no description"),
        ("bad name", "failed", "inputSchema is not valid"),
        ("bad name", "warning", "no example"),
    ] {
        let fits = |it: &serde_json::Value| {
            it["name"] == name && it["status"] == status && it["detail"].as_str().unwrap().contains(mention)
        };
        assert!(
            run.status == 1 && run.json()["checks"].as_array().unwrap().iter().any(fits),
            "{name}, {mention}: {run:?}"
        );
    }

    let mut untrue = guest("greeter");
    let at = untrue.windows(11).position(|it| it == b"Hello, Ada!").unwrap();
    untrue[at] = b'J';
    assert_mentions(
        &home.file("greeter.wasm", untrue).run(&["plugin", "test", "greeter.wasm"]).stdout,
        r#"gave "Hello, Ada!", and declares "Jello, Ada!""#,
    );
}
