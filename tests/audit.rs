//! The audit log: a line for each call, by whatever route, before its result.

use std::fs;

use serde_json::{Value, json};

use crate::confirmation::{answer, home, waiting};
use crate::harness::{Home, assert_error, eventually, run_tool, stateless, untidy, with};

const ON: &str = "audit: {path: audit.jsonl}";

pub fn lines(home: &Home) -> Vec<Value> {
    let text = fs::read_to_string(home.path("audit.jsonl")).unwrap_or_default();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each line's tool and outcome.
fn gist(lines: &[Value]) -> Vec<String> {
    lines
        .iter()
        .map(|line| format!("{} {}", line["tool"].as_str().unwrap(), line["outcome"].as_str().unwrap()))
        .collect()
}

#[test]
fn each_call_is_there_when_its_result_comes_and_has_no_arguments() {
    let home = Home::new().config(ON);
    let mut client = home.serve();
    for (count, (id, args, outcome)) in [
        ("text:count", json!({"text": "private words"}), "ok"),
        ("text:count", json!({"text": 1}), "validation_input"),
        ("no\n\u{1b}[2J:such", json!({}), "tool_not_found"),
    ]
    .into_iter()
    .enumerate()
    {
        let _ = client.run(id, args);
        let line = &lines(&home)[count];
        assert_eq!([&line["tool"], &line["outcome"], &line["caller"]], [id, outcome, "local"]);
        assert!(humantime::parse_rfc3339(line["time"].as_str().unwrap()).is_ok() && line["duration_ms"].is_number());
        assert_eq!((&line["v"], &line["parent"], line.get("args")), (&json!(1), &Value::Null, None));
    }
    assert_eq!(home.run(&["call", "local:ping"]).status, 0);
    assert_eq!(gist(&lines(&home)[3..]), ["local:ping ok"]);
    assert!(!fs::read_to_string(home.path("audit.jsonl")).unwrap().contains(['\u{1b}', '\r']));
}

#[test]
fn nested_calls_name_their_parents_and_a_replayed_one_is_not_written_twice() {
    let home = home(json!({"audit": {"path": "audit.jsonl"}}));
    let mut client = home.serve_mute(&[]);
    let code = "await tools.call('reach:call', {id: 'free:echo'}); return tools.call('bank:echo', {})";
    let id = waiting(&client.exec("js", code));
    let first = lines(&home);
    let stopped =
        ["free:echo ok", "reach:call ok", "bank:echo confirmation_required", "execute_code confirmation_required"];
    assert_eq!(gist(&first), stopped);
    assert_eq!([0, 1, 2].map(|at| &first[at]["parent"]), [1, 3, 3].map(|at| &first[at]["id"]));
    assert_eq!([&first[2]["approval"], &first[3]["approval"]], [&id, &id].map(String::as_str));

    answer(&home, "approve", &id);
    assert_eq!(client.exec("js", code)["value"], json!({}));
    let second = &lines(&home)[4..];
    assert_eq!(gist(second), ["bank:echo ok", "execute_code ok"]);
    assert_eq!(second[0]["approval"], id);
}

#[test]
fn a_lone_call_that_waits_or_is_denied_has_one_line_each_time() {
    let home = home(json!({"audit": {"path": "audit.jsonl"}}));
    let mut client = home.serve_mute(&[]);
    let mut pay = || client.meta("run_tool", json!({"tool_id": "bank:echo"}));
    let id = waiting(&pay());
    answer(&home, "deny", &id);
    pay();
    let lines = lines(&home);
    assert_eq!(gist(&lines), ["bank:echo confirmation_required", "bank:echo confirmation_denied"]);
    assert!(lines.iter().all(|line| line["approval"] == id));
}

#[test]
fn a_cancelled_call_is_there_too() {
    let home = Home::new().config(&format!("{ON}\nmcpServers: {{up: {}}}", untidy("up", json!({}))));
    let mut client = home.serve();
    let id = client.begin("up:hang", json!({}));
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("it is written", || gist(&lines(&home)) == ["up:hang cancelled"]);
}

#[test]
fn arguments_come_when_asked_for_and_never_with_a_secret() {
    let up = with(untidy("up", json!({})), json!({"env": {"TOKEN": "${UPSTREAM_TOKEN}"}}));
    let auth = json!({"api_keys": [{"name": "ci", "key": "the-key-of-ci"}]});
    let config =
        json!({"audit": {"path": "audit.jsonl", "include_args": true}, "auth": auth, "mcpServers": {"up": up}});
    let home = Home::new().env("UPSTREAM_TOKEN", "hunter2-hunter2").config(&config.to_string());
    let site = home.listen(&[]);
    let args = json!({"to": "Ada", "note": ["is it hunter2-hunter2?", "the-key-of-ci"], "db": {"Api-Key": 7}});
    assert_eq!(site.run("the-key-of-ci", "up:echo", args.clone())["structured"]["to"], "Ada");
    let line = &lines(&home)[0];
    let expected = json!({"to": "Ada", "note": ["is it [redacted]?", "[redacted]"], "db": {"Api-Key": "[redacted]"}});
    assert_eq!((&line["args"], &line["caller"]), (&expected, &json!("key:ci")));

    site.run("the-key-of-ci", "up:echo", json!({"text": "x".repeat(64 << 10)}));
    assert_eq!((lines(&home)[1].get("args"), &lines(&home)[1]["args_omitted_bytes"]), (None, &json!(65_547)));
}

#[test]
fn a_variable_in_a_plugins_own_settings_is_struck_and_text_within_text_is_opened_only_twice() {
    let home =
        Home::new().with("probe").file("plugins/probe.yaml", "config: {key: '${KEY}'}").env("KEY", "hunter2-hunter2");
    let home = home.config("audit: {path: audit.jsonl, include_args: true}");
    let quoted = |value: Value| json!({"value": value.to_string()});
    let args = [json!({"value": "hunter2-hunter2"}), quoted(quoted(quoted(json!({"password": "hush"}))))];
    let mut client = home.serve();
    args.into_iter().for_each(|args| drop(client.run("probe:echo", args).unwrap()));
    let struck = json!({"value": "[redacted]"});
    assert_eq!([&lines(&home)[0]["args"], &lines(&home)[1]["args"]], [&struck, &quoted(quoted(struck.clone()))]);
}

#[test]
fn nothing_runs_while_it_cannot_be_written_and_it_follows_a_rotation() {
    let config = json!({"audit": {"path": "log/audit.jsonl"}, "mcpServers": {"up": untidy("up", json!({}))}});
    let home = Home::new().config(&config.to_string()).file("log", "in the way");
    let mut client = home.serve();
    assert_error(&client.run("up:echo", json!({})).unwrap_err(), "internal", "the audit log cannot be written");
    assert!(home.calls("up").is_empty());

    fs::remove_file(home.path("log")).unwrap();
    fs::create_dir(home.path("log")).unwrap();
    client.run("up:echo", json!({})).unwrap();
    fs::rename(home.path("log/audit.jsonl"), home.path("audit.jsonl")).unwrap();
    client.run("up:whoami", json!({})).unwrap();
    assert_eq!(gist(&lines(&home)), ["up:echo ok"]);
    assert_eq!(fs::read_to_string(home.path("log/audit.jsonl")).unwrap().lines().count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_every_call() {
    let config = json!({"audit": {"path": "/dev/full"}, "mcpServers": {"up": untidy("up", json!({}))}});
    let home = Home::new().config(&config.to_string());
    assert_error(&home.serve().run("up:echo", json!({})).unwrap_err(), "internal", "nothing ran");
    assert!(home.calls("up").is_empty());
}

#[test]
fn a_dash_is_stderr() {
    let run = Home::new().config("audit: {path: '-'}").run(&["call", "local:ping"]);
    assert_eq!(gist(&[serde_json::from_str(&run.stderr).unwrap()]), ["local:ping ok"]);
}

#[test]
fn a_question_that_goes_to_the_client_as_a_result_is_there() {
    let home = home(json!({"audit": {"path": "audit.jsonl"}}));
    let asked = home.serve().request("tools/call", stateless(run_tool("bank:echo", json!({}))));
    assert_eq!(gist(&lines(&home)), ["bank:echo confirmation_required"]);
    assert_eq!(asked["result"]["requestState"], format!("s.{}", lines(&home)[0]["approval"].as_str().unwrap()));
}
