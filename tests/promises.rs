//! What was written, built or stored for a release keeps working. `tests/frozen` holds those files.

use std::fs;

use serde_json::{Value, json};

use crate::confirmation::answer;
use crate::harness::{Home, Web, assert_mentions, ids, repository, run_tool, untidy, with};

fn frozen(name: &str) -> Vec<u8> {
    let bytes = fs::read(repository().join("tests/frozen").join(name)).unwrap();
    if name.ends_with(".zst") { zstd::decode_all(&*bytes).unwrap() } else { bytes }
}

#[test]
fn a_plugin_for_wit_0_1_0_serves_in_each_role_under_its_lock() {
    let home = Home::new()
        .file("plugins/roles.wasm", frozen("roles.wasm.zst"))
        .file("plugins/roles.lock", frozen("roles.lock"));
    let mut client = home
        .file("plugins/roles.yaml", "{config: {tools: [{name: listed}]}, allow: {languages: mirror}}")
        .into_server();
    assert_eq!(client.run("roles:raw", json!({"text": r#"{"structuredContent": 1}"#})), Ok(json!(1)));
    assert_eq!(client.run("roles:listed", json!({"n": 2})), Ok(json!({"n": 2})));
    assert_eq!(client.exec("mirror", "3")["value"]["code"], "3");
    let skill = json!({"skill_id": client.meta("list_skills", json!({}))["skills"][0]["id"]});
    assert_eq!(client.meta("plan_skill", skill.clone())["plan"]["steps"], json!([]));
    assert_eq!(client.meta("run_skill", skill)["results"], json!([]));
}

#[test]
fn plugins_from_the_sdk_0_1_0_have_their_imports() {
    let web = Web::agreeable();
    let allow = json!({"storage": true, "tools": "local:*", "http": web.origin, "files": [{"path": "notes", "mount": "/notes"}]});
    let home = Home::new()
        .file("plugins/old.wasm", frozen("imports.wasm.zst"))
        .file("plugins/loud.wasm", frozen("progress.wasm.zst"));
    let config = json!({"plugins": {"old": {"allow": allow}, "loud": {"config": {"n": 1}}}});
    let mut client = home.file("notes/a", "noted").config(&config.to_string()).into_server();
    for (id, args, expected) in [
        ("old:store", json!({"action": "increment", "key": "n"}), json!(1)),
        ("old:store", json!({"action": "keys", "key": ""}), json!(["n"])),
        ("old:call_all", json!({"id": "local:ping", "each": [{}]}), json!([{"message": "pong"}])),
        ("old:request", json!({"url": web.origin}), json!("ok")),
        ("old:file", json!({"action": "read", "path": "/notes/a"}), json!("noted")),
        ("loud:config", json!({}), json!({"n": 1})),
    ] {
        assert_eq!(client.run(id, args), Ok(expected), "{id}");
    }
    assert_eq!(client.run("old:look_around", json!({"query": "ping"})).unwrap()["found"], json!(["local:ping"]));
    client.request(
        "tools/call",
        with(run_tool("loud:narrate", json!({"words": ["a"]})), json!({"_meta": {"progressToken": 1}})),
    );
    assert_eq!(client.backlog[0]["method"], "notifications/progress");
}

#[test]
fn a_config_that_uses_every_key_serves() {
    let files =
        [("notes/a", "noted"), ("secret.txt", "hush"), ("git.env", "A=b"), ("more/.keep", ""), ("skills/.keep", "")];
    let home = files.into_iter().fold(Home::new(), |home, (path, text)| home.file(path, text));
    let home = home.file("ca.pem", Web::secure("localhost", false).1).file("config.yaml", frozen("config.yaml"));
    let valid = home.run(&["config", "validate"]);
    assert_eq!(valid.status, 0, "{valid:?}");

    let site = home.listen(&["--path", "/mcp"]);
    assert_eq!(site.fetch("GET /alive", &[], "").status, 200);
    assert_eq!(ids(&site.meta("a-frozen-key", "search_tools", json!({"query": "reading a note"})))[0], "memo:read");
    let run = site.meta("a-frozen-key", "run_skill", json!({"skill_id": "skill:measure", "input": {"text": "a b"}}));
    assert_eq!(run["results"][0]["value"]["words"], 2);
}

#[test]
fn the_keys_for_memory_and_callers_are_read() {
    let run = Home::new().file("config.yaml", frozen("memory-and-callers.yaml")).run(&["config", "validate"]);
    assert_eq!(run.status, 0, "{run:?}");
}

#[test]
fn the_keys_for_servers_sandboxes_are_read() {
    let home = Home::new().file("notes/a", "").file("work/a", "").file("config.yaml", frozen("server-sandboxes.yaml"));
    let run = home.run(&["config", "validate"]);
    assert_eq!(run.status, 0, "{run:?}");
}

/// A key that is added has to be frozen too, in a file of its own.
#[test]
fn every_key_is_in_a_frozen_config() {
    let files = fs::read_dir(repository().join("tests/frozen")).unwrap().map(|entry| entry.unwrap().path());
    let configs = files.filter(|file| file.extension().is_some_and(|it| it == "yaml"));
    let text: String = configs.map(|file| fs::read_to_string(file).unwrap()).collect();
    let used: Vec<_> = text.split([' ', '{', '\n']).filter_map(|word| word.strip_suffix(':')).collect();
    let schema = Home::new().run(&["config", "schema"]).json();
    let sections = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys = sections.filter_map(|section| section["properties"].as_object()).flat_map(|keys| keys.keys());
    // That one is another spelling, and cannot stand beside the first.
    assert_eq!(keys.filter(|key| !used.contains(&key.as_str())).collect::<Vec<_>>(), ["mcp_servers"]);
}

/// A home whose `state.db` is made from a dump, and from `more` SQL.
fn restored(dump: &str, more: &str) -> Home {
    let servers = json!({
        "free": with(untidy("free", json!({})), json!({"pin": true})),
        "bank": with(untidy("bank", json!({})), json!({"require_confirmation": true})),
    });
    let config = json!({"mcpServers": servers, "plugins": {"old": {"allow": {"storage": true}}}});
    let home = Home::new().file("plugins/old.wasm", frozen("imports.wasm.zst")).config(&config.to_string());
    let realm = home.path("config.yaml").canonicalize().unwrap();
    home.write(
        "state/dump.sql",
        String::from_utf8(frozen(dump)).unwrap().replace("REALM", realm.to_str().unwrap()) + more,
    );
    let script = "import sqlite3; sqlite3.connect('state/state.db').executescript(open('state/dump.sql').read())";
    assert_eq!(Home::finish(home.program("python3").args(["-c", script])).stderr, "");
    home
}

const READ: [&str; 4] = ["call", "old:store", "action=get", "key=greeting"];

#[test]
fn state_at_version_1_is_migrated() {
    let home = restored("state-1.sql", "");
    assert_eq!(home.run(&READ).json(), "hello");
    assert_eq!(home.run(&["call", "bank:echo", "--json"]).json()["error"]["code"], "confirmation_required");
}

#[test]
fn state_at_version_2_has_its_values_its_pins_and_a_run_that_goes_on() {
    let home = restored("state-2.sql", "");
    home.offer("free", &["echo", "new"]);
    assert_eq!((home.run(&READ).json(), home.run(&["call", "free:new"]).status), (json!("hello"), 1));

    let id = home.run(&["approvals", "list", "--json"]).json()["approvals"][0]["id"].take();
    answer(&home, "approve", id.as_str().unwrap());
    let result = home.serve_mute(&[]).meta("run_chain", json!({"resume": id}));
    assert_eq!(result["final"], json!({"previous": {"n": 1}}), "{result}");
    assert!(home.calls("free").is_empty());
}

#[test]
fn state_from_a_newer_version_is_refused_and_left_untouched() {
    let home = restored("state-2.sql", "PRAGMA user_version = 99;");
    let before = fs::read(home.path("state/state.db")).unwrap();
    for args in [&READ[..], &["approvals", "list"], &["call", "bank:echo"]] {
        let run = home.run(args);
        assert!(run.status == 1 && run.stderr.contains("from a newer toolcrib"), "{run:?}");
    }
    assert!(fs::read(home.path("state/state.db")).unwrap() == before);

    let newer = r#"UPDATE approvals SET run = CAST(replace(CAST(run AS TEXT), '"format":1', '"format":9') AS BLOB);"#;
    let home = restored("state-2.sql", newer);
    let id = home.run(&["approvals", "list", "--json"]).json()["approvals"][0]["id"].take();
    answer(&home, "approve", id.as_str().unwrap());
    for _ in 0..2 {
        let result = home.serve_mute(&[]).meta("run_chain", json!({"resume": id}));
        assert_mentions(result["error"]["message"].as_str().unwrap(), "from a newer toolcrib");
    }
    assert!(home.calls("bank").is_empty());
}

/// With `UPDATE_SNAPSHOTS` set, it writes the file. Whoever commits that has checked that it only adds.
#[track_caller]
fn check_snapshot(name: &str, actual: &str) {
    let file = repository().join("tests/snapshots").join(name);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&file, actual).unwrap();
    }
    let expected = fs::read_to_string(&file).unwrap();
    let difference = expected.lines().zip(actual.lines()).find(|(expected, actual)| expected != actual);
    assert!(expected == actual, "{name} differs, first at {difference:#?}; to accept that, set UPDATE_SNAPSHOTS");
}

#[test]
fn the_meta_tools_are_as_they_were() {
    let mut client = Home::new().config("confirmation: {when: 'false'}").into_server();
    let tools: Value = client.request("tools/list", json!({}))["result"]["tools"].take();
    check_snapshot("meta-tools.json", &format!("{tools:#}\n"));
}

#[test]
fn the_commands_are_as_they_were() {
    fn help(home: &Home, command: &[&str]) -> String {
        let own = home.run(&[command, &["--help"]].concat()).stdout;
        let listed = own.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        let below: String = names.map(|name| help(home, &[command, &[name]].concat())).collect();
        format!("$ {}\n{own}\n{below}", [&["toolcrib"], command, &["--help"]].concat().join(" "))
    }
    check_snapshot("help.txt", &help(&Home::new(), &[]));
}
