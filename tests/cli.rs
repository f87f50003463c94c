//! The commands.

use serde_json::json;

use crate::harness::{Home, assert_mentions, ids};

#[test]
fn tools_lists_every_page() {
    let many: Vec<_> = (0..250).map(|n| json!({"name": format!("t{n}")})).collect();
    let home = Home::new().mirror("m", json!(many));
    assert_eq!(ids(&home.run(&["tools", "--json"]).json()).len(), 250 + 13);
    assert_eq!(home.run(&["tools"]).stdout.lines().count(), 1 + 250 + 13);
}

#[test]
fn with_json_a_command_prints_the_meta_tools_own_result() {
    let home = Home::new();
    let mut client = home.serve();
    assert_eq!(
        home.run(&["search", "hash", "text", "--json"]).json(),
        client.meta("search_tools", json!({"query": "hash text"}))
    );
    let full = json!({"tool_id": "time:add", "detail_level": "full"});
    assert_eq!(home.run(&["describe", "time:add", "--json"]).json(), client.meta("describe_tool", full));
    assert_eq!(home.run(&["version", "--json"]).json()["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn call_takes_json_or_pairs_typed_by_the_schema() {
    let home = Home::new().with("probe");
    assert_eq!(home.run(&["call", "text:count", "text=123"]).json()["characters"], 3);
    assert_eq!(home.run(&["call", "text:count", "text=a=b", "--select", "result.bytes"]).json(), 3);
    assert_eq!(home.run(&["call", "probe:produce", "bytes=3"]).json(), "xxx");
    assert_eq!(home.run(&["call", "probe:narrate", "words=a", "words=b"]).json(), "ab");
    assert_eq!(home.shell(r#"echo '{"value": [1]}' | toolcrib call probe:echo -"#).json(), json!([1]));
}

#[test]
fn the_exit_status_tells_a_failed_call_from_wrong_usage() {
    let home = Home::new().with("probe");
    for (args, status, mention) in [
        (&["call", "probe:panic"][..], 1, "execution_failed"),
        (&["call", "probe:produce", "bytes=many"], 1, "validation_input"),
        (&["call", "txt:count"], 1, "`text:count`"),
        (&["describe", "probe:nothing"], 1, "tool_not_found"),
        (&["plugin", "inspect", "./absent.wasm"], 1, "cannot be read"),
        (&["call", "probe:echo", "{broken"], 2, "not a JSON object"),
        (&["call", "probe:echo", "value"], 2, "no `=`"),
        (&["tools", "-c", "absent.yaml"], 2, "absent.yaml"),
        (&["serve", "-t", "pigeon"], 2, "stdio"),
        (&["frobnicate"], 2, "frobnicate"),
    ] {
        let run = home.run(args);
        assert_eq!((run.status, run.stdout.as_str()), (status, ""), "{args:?}");
        assert_mentions(&run.stderr, mention);
    }
}

#[test]
fn plugin_list_and_inspect_say_what_each_plugin_is() {
    let home = Home::new()
        .with("probe")
        .with("mirror")
        .file("plugins/bad.wasm", "")
        .config("plugins: {time: {disabled: true}}");
    let listed = home.run(&["plugin", "list", "--json"]).json();
    let states: Vec<_> = listed["plugins"].as_array().unwrap().iter().map(|it| [&it["name"], &it["state"]]).collect();
    assert_eq!(
        states,
        [
            ["bad", "failed"],
            ["cpython", "on demand"],
            ["mirror", "ready"],
            ["probe", "ready"],
            ["quickjs", "on demand"],
            ["text", "ready"],
            ["time", "disabled"]
        ]
    );
    assert_mentions(&home.run(&["plugin", "list"]).stdout, "bad.wasm is empty");

    let probe = home.run(&["plugin", "inspect", "plugins/probe.wasm"]).stdout;
    for fact in ["tool-provider", r#"env: ["TZ"]"#, "Gives its argument back."] {
        assert_mentions(&probe, fact);
    }
    let mirror = home.run(&["plugin", "inspect", "mirror", "--json"]).json();
    assert_eq!(mirror["roles"], json!(["tool-provider", "backend", "executor", "skill"]));
    assert_eq!((&mirror["manifest"]["version"], &mirror["languages"]), (&json!("2.0.0"), &json!(["mirror"])));
}

#[test]
fn a_plugins_text_cannot_steer_the_terminal() {
    let nasty = "a\u{1b}[2Jb\u{9b}c\u{202e}d\re";
    let home = Home::new().with("probe").mirror("m", json!([{"name": "t", "description": nasty}]));
    let line = format!("line={nasty}");
    for args in
        [&["tools"][..], &["tools", "--json"], &["describe", "m:t"], &["call", "probe:print", &line], &["call", nasty]]
    {
        let run = home.run(args);
        let shown = run.stdout + &run.stderr;
        assert!(
            shown.contains("[2Jb") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']),
            "{args:?}: {shown:?}"
        );
    }
    assert_eq!(home.run(&["describe", "m:t", "--json"]).json()["tool"]["description"], nasty);
}

#[test]
fn compiling_shows_progress_on_a_terminal_and_nowhere_else() {
    let on_terminal = r#"python3 -c 'import pty; pty.spawn(["toolcrib", "plugin", "inspect", "text"])'"#;
    assert_mentions(&Home::cold().env("TERM", "xterm").shell(on_terminal).stdout, "compiling text");
    assert_eq!(Home::cold().with("probe").run(&["tools"]).stderr, "");
}
