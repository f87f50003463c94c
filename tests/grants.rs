//! Files, environment and storage under grants, and what keeps a grant from handing over the host.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::harness::{Client, Home, Web, assert_error, assert_mentions, eventually, respond};

fn reach(settings: &str) -> Home {
    let home = Home::new().with("reach").file("plugins/reach.yaml", settings);
    home.file("data/note", "inside").file("docs/page", "read me").file("secret", "outside")
}

fn file(client: &mut Client, action: &str, path: &str, other: &str) -> Result<Value, Value> {
    client.run("reach:file", json!({"action": action, "path": path, "other": other}))
}

const TWO_FOLDERS: &str = "allow: {files: [{path: ../data, mount: /data, write: true}, {path: ../docs, mount: /docs}]}";

#[test]
fn a_folder_is_read_only_unless_it_is_granted_for_writing() {
    let home = reach(TWO_FOLDERS);
    let mut client = home.serve();
    assert_eq!(file(&mut client, "read", "/docs/page", ""), Ok(json!("read me")));
    assert!(file(&mut client, "write", "/data/new", "written").is_ok());
    assert_eq!(fs::read_to_string(home.path("data/new")).unwrap(), "written");
    for (action, path, other) in [
        ("write", "/docs/page", "x"),
        ("write", "/docs/new", "x"),
        ("remove", "/docs/page", ""),
        ("mkdir", "/docs/new", ""),
        ("rename", "/docs/page", "/data/page"),
        ("rename", "/data/note", "/docs/page"),
        ("link", "/docs/page", "/data/page"),
    ] {
        assert_error(&file(&mut client, action, path, other).unwrap_err(), "execution_failed", "not permitted");
    }
    assert_eq!(fs::read_to_string(home.path("docs/page")).unwrap(), "read me");
    client.await_log("reach.yaml grants plugin `reach`: writing ");
}

#[test]
fn neither_dots_nor_links_lead_out_of_a_folder() {
    let home = reach(TWO_FOLDERS);
    for (link, target) in [
        ("up", "..".into()),
        ("relative", "../secret".into()),
        ("absolute", home.path("secret")),
        ("near", "note".into()),
    ] {
        symlink(target, home.path("data").join(link)).unwrap();
    }
    let mut client = home.serve();
    assert_eq!(file(&mut client, "read", "/data/near", ""), Ok(json!("inside")));
    let on_host = home.path("secret");
    for path in [
        "/data/../secret",
        "/data/up/secret",
        "/data/relative",
        "/data/absolute",
        "../secret",
        on_host.to_str().unwrap(),
    ] {
        assert!(
            file(&mut client, "read", path, "").is_err() && file(&mut client, "write", path, "x").is_err(),
            "{path}"
        );
    }
    assert_eq!(fs::read_to_string(on_host).unwrap(), "outside");
}

#[test]
fn a_link_put_in_a_granted_folders_place_is_not_followed_now_or_after_a_restart() {
    let home = reach(
        "allow: {files: [{path: ../data, mount: /data, write: true}, {path: ../data/sub, mount: /sub, write: true}]}",
    )
    .file("data/sub/a", "");
    symlink("../docs", home.path("data/link")).unwrap();
    let mut client = home.serve();
    assert!(file(&mut client, "rename", "/data/link", "/data/link2").is_ok());
    fs::rename(home.path("data/sub"), home.path("data/old")).unwrap();
    fs::rename(home.path("data/link2"), home.path("data/sub")).unwrap();
    assert_eq!(file(&mut client, "read", "/sub/page", "").unwrap_err()["code"], "no_backends");
    assert_error(
        &file(&mut home.serve(), "read", "/sub/page", "").unwrap_err(),
        "no_backends",
        "a link that a plugin can change",
    );
}

#[test]
fn the_mount_defaults_to_the_path_and_a_plugin_waits_for_a_folder_that_is_missing() {
    let home = reach("allow: {files: ../later}");
    let (mut client, path) = (home.serve(), home.path("later/note"));
    assert_error(&file(&mut client, "read", path.to_str().unwrap(), "").unwrap_err(), "no_backends", "is not a folder");
    home.write("later/note", "here");
    eventually("the folder is granted", || file(&mut client, "read", path.to_str().unwrap(), "") == Ok(json!("here")));
}

#[test]
fn a_grant_that_would_hand_over_the_host_is_refused_unless_it_says_so() {
    for (entry, danger) in [
        ("path: .", "holds a config file"),
        ("path: /", "holds a config file"),
        ("path: alias", "holds a config file"),
        ("path: plugins", "is a plugin folder"),
        ("path: more", "holds a plugin folder"),
        ("path: cache/components-v1", "lies in the compile cache"),
        ("path: state", "is the state folder"),
        ("path: keys", "holds a file that the config reads"),
        ("path: linked", "holds a plugin's settings"),
        ("path: code, write: true", "holds a plugin,"),
    ] {
        let config = |entry: &str| {
            format!(
                "server: {{name: '${{file:keys/k}}'}}\nplugin_dirs: [more/later]\nplugins: {{x: {{component: code/x.wasm, allow: {{files: [{{{entry}}}]}}}}}}"
            )
        };
        let home = Home::new()
            .file("keys/k", "k")
            .file("code/x.wasm", "")
            .file("more/a", "")
            .file("state/a", "")
            .file("linked/y", "")
            .with("probe");
        symlink(".", home.path("alias")).unwrap();
        symlink("../linked/y", home.path("plugins/probe.yaml")).unwrap();

        home.write("config.yaml", config(entry));
        let refused = home.run(&["config", "validate"]);
        assert_eq!(refused.status, 2, "{entry}");
        assert_mentions(&refused.stderr, danger);
        assert_mentions(&home.run(&["call", "x:any"]).stderr, "would hand over the host");
        home.write("config.yaml", config(&format!("{entry}, exposes_host: true")));
        assert_eq!(home.run(&["config", "validate"]).status, 0, "{entry}");
    }
}

#[test]
fn a_grant_that_cannot_be_read_says_where_and_why() {
    for (settings, place, mention) in [
        ("allow:\n  http: [https://a.test/v1]", ":2:10", "no path"),
        ("allow:\n  http: [{origin: 'https://a.test', privat: true}]", ":2:37", "did you mean `private`?"),
        ("allow:\n  env: ['AWS_*']", ":2:9", "one environment variable"),
        ("allow:\n  files:\n  - {path: ../docs, mount: docs}", ":3:28", "absolute path"),
        ("allow: {files: [{mount: /a}]}", ":1:17", "`path` is missing"),
        ("allow: {files: [{path: .., write: true, exposes_host: true}, ../docs]}", "", "cannot be read-only"),
        ("allow: {files: [../secret]}", "", "grant the folder that it is in"),
        (
            "allow: {files: [{path: ../docs, mount: /a}, {path: ../data, mount: /a/}]}",
            "",
            "two folders are granted as /a",
        ),
        ("credentials:\n- {origin: 'https://*.a.test', value: hunter2}", ":2:12", "no wildcard"),
        ("credentials:\n- {origin: 'https://a.test', value: \"hunter2\\nX: y\"}", ":2:3", "line break"),
        ("limits: {concurrency: 0}", ":1:23", "1 or more"),
        ("instance: keep", ":1:11", "did you mean `kept`?"),
    ] {
        let run = reach(settings).run(&["config", "validate"]);
        assert!(run.status == 2 && !run.stderr.contains("hunter2"), "{run:?}");
        assert_mentions(&run.stderr, mention);
        assert_mentions(&run.stderr, &format!("reach.yaml{place}"));
    }
}

#[test]
fn a_credential_that_an_origin_sends_back_is_redacted_before_the_guest_sees_it() {
    let web = Web::new(|request| {
        let sent = &request.headers["authorization"];
        match request.line.as_str() {
            "GET /echo" => respond(200, &[], format!("you sent {sent}")),
            _ => respond(401, &[], format!("the token {} is wrong", sent.trim_start_matches("Bearer "))),
        }
    });
    let credential = json!({"origin": web.origin, "value": "Bearer hunter2-hunter2"});
    let settings = json!({"allow": {"http": [web.origin]}, "credentials": [credential]});
    let mut client = reach(&settings.to_string()).into_server();
    for path in ["echo", "denied"] {
        let body = client.run("reach:request", json!({"url": format!("{}/{path}", web.origin)})).unwrap().to_string();
        assert!(!body.contains("hunter2") && body.to_lowercase().contains("redacted"), "{body}");
    }
}

#[test]
fn grants_follow_their_file_and_go_when_it_no_longer_parses() {
    let settings = "namespace: p\nexclude: [exit]\nallow: {env: [SHOWN, UNSET]}";
    let home = Home::new().with("probe").env("SHOWN", "yes").env("HIDDEN", "no");
    let mut client = home.serve();
    let mut await_environment = |expected: Value| {
        eventually("the environment changes", || client.run("p:environment", json!({})) == Ok(expected.clone()));
        assert_eq!(client.run("p:exit", json!({})).unwrap_err()["code"], "tool_not_found");
    };
    home.write("plugins/probe.yaml", settings);
    await_environment(json!({"SHOWN": "yes"}));
    home.write("plugins/probe.yaml", format!("{settings}\nlimits: ["));
    await_environment(json!({}));
    home.write("plugins/probe.yaml", settings);
    await_environment(json!({"SHOWN": "yes"}));
    client.await_log("has lost its grants until its settings parse again");
}

#[test]
fn a_call_that_is_still_waiting_does_not_start_with_a_grant_that_has_gone() {
    let (release, released) = std::sync::mpsc::sync_channel(0);
    let web = Web::new(move |_| release.send(()).map(|()| respond(200, &[], "ok")).unwrap());
    let allow = format!("{{http: ['{}'], files: [{{path: ../data, mount: /data, write: true}}]}}", web.origin);
    let home = reach(&format!("limits: {{concurrency: 1, timeout: 1h}}\nallow: {allow}"));
    let mut client = home.serve();
    let running = client.start("reach:request", json!({"url": web.origin}));
    eventually("the first call runs", || !web.take().is_empty());
    let waiting = client.start("reach:file", json!({"action": "write", "path": "/data/late"}));
    client.run("local:ping", json!({})).unwrap();

    home.write("plugins/reach.yaml", "tags: [changed]");
    eventually("the change applies", || client.meta("list_tools", json!({})).to_string().contains("changed"));
    released.recv().unwrap();
    assert_eq!(client.outcome(running), Ok(json!("ok")));
    assert_error(&client.outcome(waiting).unwrap_err(), "no_backends", "grants changed");
    assert!(!home.path("data/late").exists());
}

#[test]
fn a_named_pipe_is_not_opened() {
    let home = reach(TWO_FOLDERS);
    home.shell("mkfifo docs/pipe && ln -s pipe docs/link");
    let mut client = home.serve();
    for path in ["/docs/pipe", "/docs/link"] {
        assert_error(&file(&mut client, "read", path, "").unwrap_err(), "execution_failed", "not permitted");
    }
}

fn store(client: &mut Client, plugin: &str, action: &str, key: &str, value: Value) -> Result<Value, Value> {
    client.run(&format!("{plugin}:store"), json!({"action": action, "key": key, "value": value}))
}

#[test]
fn each_name_of_a_component_has_its_own_storage_which_outlives_the_server() {
    let home = reach("allow: {storage: true}")
        .file("plugins/twin.yaml", "{component: reach.wasm, allow: {storage: true}}")
        .file("plugins/bare.yaml", "component: reach.wasm");
    let mut client = home.serve();
    assert!(!home.path("state").exists());
    for key in ["a/1", "a/2", "b"] {
        store(&mut client, "reach", "set", key, json!([key])).unwrap();
    }
    store(&mut client, "reach", "delete", "a/1", Value::Null).unwrap();
    assert_error(&store(&mut client, "bare", "get", "b", Value::Null).unwrap_err(), "permission_denied", "storage");
    client.await_log("allow: {storage: true}");

    drop(client);
    let mut client = home.serve();
    assert_eq!(store(&mut client, "reach", "get", "b", Value::Null), Ok(json!(["b"])));
    assert_eq!(store(&mut client, "reach", "keys", "a/", Value::Null), Ok(json!(["a/2"])));
    assert_eq!(store(&mut client, "twin", "keys", "", Value::Null), Ok(json!([])));
}

#[test]
fn storage_has_a_quota() {
    let home = reach("{allow: {storage: true}, limits: {storage: 2KiB}}");
    let mut client = home.serve();
    let kib = json!("x".repeat(1024));
    store(&mut client, "reach", "set", "a", kib.clone()).unwrap();
    for (key, value) in [("b".into(), kib.clone()), ("k".repeat(1025), json!(1))] {
        assert_eq!(store(&mut client, "reach", "set", &key, value).unwrap_err()["details"]["limit"], "storage");
    }
    store(&mut client, "reach", "delete", "a", Value::Null).unwrap();
    store(&mut client, "reach", "set", "b", kib).unwrap();
}

#[test]
fn racing_updates_from_two_servers_are_all_kept() {
    let home = reach("allow: {storage: true}");
    let mut clients = [home.serve(), home.serve()];
    let increment = json!({"action": "increment", "key": "n"});
    let calls: Vec<_> = (0..30).map(|n| (n % 2, clients[n % 2].start("reach:store", increment.clone()))).collect();
    let mut counts: Vec<_> =
        calls.into_iter().map(|(n, id)| clients[n].outcome(id).unwrap().as_u64().unwrap()).collect();
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=30));
}

#[test]
fn handles_are_limited() {
    let home = reach(TWO_FOLDERS);
    let mut client = home.serve();
    let mut hold = |count| client.run("reach:hold_files", json!({"path": "/docs/page", "count": count}));
    assert_eq!(hold(10_000).unwrap_err()["details"]["limit"], "handles");
    assert_eq!(hold(200), Ok(json!(200)));
}
