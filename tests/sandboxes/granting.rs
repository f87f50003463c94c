//! Giving a server its grants, and seeing what it has.

use std::fs;

use serde_json::{Value, json};

use super::{PYTHON, attempt, can_confine, escaper, home_with_escaper, set_servers};
use crate::harness::{Home, assert_mentions, eventually};

fn listed(home: &Home, flags: &[&str]) -> Value {
    home.run(&[&["upstream", "list", "--json"], flags].concat()).json()["upstreams"].take()
}

#[test]
fn a_refusal_names_the_command_that_allows_it_and_that_works_without_a_restart() {
    if !can_confine() {
        return;
    }
    let folder = "it's ${HOME} $(touch x)";
    let home = home_with_escaper().file(&format!("{folder}/file"), "ahoj");
    set_servers(&home, json!({"a": escaper(json!({"allow": {}})), "b": escaper(json!({"allow": {}}))}));
    let mut client = home.serve();
    let read = format!("read(\"{folder}/file\")");
    assert!(attempt(&mut client, "a", &read).is_err());
    let other_pid = attempt(&mut client, "b", "os.getpid()");
    client.await_log("to grant it: toolcrib upstream allow a --files");

    let refused = listed(&home, &[])[0]["refused"].take();
    assert_eq!(refused.as_array().unwrap().len(), 1, "{refused}");
    let command = refused[0]["remedy"].as_str().unwrap().strip_prefix("to grant it: ").unwrap();
    assert_mentions(&home.run(&["upstream", "list"]).stdout, command);
    assert_mentions(&home.shell(command).stdout, "a may now do this");
    assert!(!home.path("x").exists());

    let call = json!({"code": read});
    eventually("the grant applies", || client.run("a:attempt", call.clone()) == Ok(json!({"value": "ahoj"})));
    assert_eq!(attempt(&mut client, "b", "os.getpid()"), other_pid);
    assert_eq!(listed(&home, &[])[0]["refused"], json!([]));

    set_servers(&home, json!({"a": escaper(json!({"allow": {}}))}));
    eventually("it is revoked", || client.run("a:attempt", call.clone()).is_ok_and(|it| it["refused"] == "EACCES"));
}

#[test]
fn a_confined_server_has_a_home_that_lasts_a_temporary_folder_that_does_not_and_only_its_variables() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper().env("GRANTED", "yes").env("OTHER", "no");
    set_servers(
        &home,
        json!({"a": escaper(json!({"allow": {"env": ["GRANTED"]}})), "b": escaper(json!({"allow": null}))}),
    );
    let mut client = home.serve();
    let variables = attempt(&mut client, "a", "dict(os.environ)").unwrap();
    assert_eq!((&variables["GRANTED"], &variables["OTHER"]), (&json!("yes"), &Value::Null));
    let [own_home, temporary] = ["HOME", "TMPDIR"].map(|name| variables[name].as_str().unwrap());
    for folder in [own_home, temporary] {
        attempt(&mut client, "a", &format!("write('{folder}/note', 'kept')")).unwrap();
        assert!(attempt(&mut client, "b", &format!("read('{folder}/note')")).is_err());
    }
    client.close_stdin();
    client.exit_status();
    eventually("the temporary folder goes", || !fs::exists(temporary).unwrap());
    assert_eq!(attempt(&mut home.serve(), "a", "read(os.path.expanduser('~/note'))"), Ok(json!("kept")));
}

#[test]
fn the_list_and_the_doctor_show_each_level() {
    if !can_confine() {
        return;
    }
    let home = Home::with_engines().file("server/escaper.py", "");
    let off = escaper(json!({"sandbox": "off"}));
    set_servers(&home, json!({"a": escaper(json!({"allow": {}})), "b": escaper(json!({})), "c": off}));
    let levels: Vec<_> = listed(&home, &[]).as_array().unwrap().iter().map(|it| it["sandbox"].clone()).collect();
    assert_eq!(levels, ["confined", "guarded", "off"]);
    let checks = home.run(&["doctor"]).stdout;
    for mention in ["is set up, and confined", "is set up, and guarded", "has `sandbox: off`"] {
        assert_mentions(&checks, mention);
    }
}

#[test]
fn a_grant_that_is_wrong_or_would_hand_over_the_host_is_refused_with_its_cause() {
    for (settings, mention) in [
        ("allow: {}, sandbox: off", "both `allow` and `sandbox: off`"),
        ("sandbox: strict", "sandbox"),
        ("allow: {files: [missing]}", "is not a folder"),
        ("allow: {files: [.]}", "would hand over the host: it holds a config file"),
        ("allow: {files: [/proc]}", "would hand over the host"),
        ("allow: {files: [{path: granted, mount: /a}]}", "`mount` cannot apply"),
        (
            "allow: {files: [{path: granted, write: true}, granted/link]}",
            "a link that a plugin can change, or a confined server",
        ),
        ("allow: {sockets: [/var/run/docker.sock]}", "a Docker engine, which can run any program"),
        ("allow: {sockets: [/run/user/1000/bus]}", "D-Bus"),
        ("allow: {sockets: [db.example.org]}", "a host and a port"),
        ("allow: {http: [example.org]}", "expected an origin"),
        ("allow: {storage: true}", "storage"),
        ("allow: {}, url: 'https://example.org', type: http", "cannot confine it"),
    ] {
        let home = home_with_escaper().config(&format!("mcpServers: {{a: {{command: sh, {settings}}}}}"));
        std::os::unix::fs::symlink("../outside", home.path("granted/link")).unwrap();
        let run = home.run(&["config", "validate"]);
        assert_eq!(run.status, 2, "{settings}");
        assert_mentions(&run.stderr, mention);
    }
    let trusted =
        "{files: [{path: ., exposes_host: true}], sockets: [{address: /run/docker.sock, exposes_host: true}]}";
    let home = Home::cold().config(&format!("mcpServers: {{a: {{command: sh, allow: {trusted}}}}}"));
    assert_eq!(home.run(&["config", "validate"]).status, 0);
}

#[test]
fn a_server_starts_once_its_missing_folder_is_made() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper();
    set_servers(&home, json!({"a": escaper(json!({"allow": {"files": ["later"]}}))}));
    let mut client = home.serve();
    client.await_log("is not a folder");
    fs::create_dir(home.path("later")).unwrap();
    eventually("it starts", || {
        client.run("a:attempt", json!({"code": "os.listdir('later')"})) == Ok(json!({"value": []}))
    });
}

#[test]
fn allow_adds_to_an_entry_however_it_is_written_and_keeps_the_rest() {
    let block = "# mine\nmcpServers:\n  a:\n    command: sh # mine\n";
    let files = [
        ("config.yaml", format!("{block}  b: {{command: sh}}\n")),
        ("config.yaml", format!("{block}    allow:\n\nplugins: {{}}")),
        ("config.yaml", format!("{block}    allow: {{}}\n")),
        ("config.yaml", format!("{block}    allow:\n      http: https://a.test\n      files:\n")),
        (
            "config.yaml",
            format!("{block}    allow:\n      http:\n        - https://a.test # mine\n      files:\n      - outside\n"),
        ),
        ("config.yaml", format!("{block}    allow:\n      http: [\n        \"https://a.test\", # mine\n      ]\n")),
        (
            "config.yaml",
            format!("\u{feff}{block}    allow: {{http: [\"${{ORIGIN:-https://a.test}}\"]}}\n").replace('\n', "\r\n"),
        ),
        (
            "config.yaml",
            "backends:\n  mcp:\n    - {name: b, command: sh}\n    - name: a # mine\n      command: sh\n".into(),
        ),
        ("config.yaml", r#"{"mcpServers": {"a": {"command": "sh"}}}"#.into()),
        ("mcp.json", "{\n  // mine\n  \"servers\": {\n    \"a\": {\"command\": \"sh\",},\n  },\n}\n".into()),
        ("mcp.json", r#"{"mcp": {"servers": {"a": {"command": "sh", "allow": {"http": "https://a.test"}}}}}"#.into()),
        ("mcp.toml", "# mine\n[mcp_servers.a]\ncommand = \"sh\" # mine\n\n[mcp_servers.a.env]\nA = \"1\"\n".into()),
    ];
    for (name, text) in files {
        let home = home_with_escaper().file(name, &text);
        let flags: &[&str] = if name == "config.yaml" { &[] } else { &["--servers", name] };
        let grants = ["--files", "granted:rw", "--http", "https://b.test", "--socket", "127.0.0.1:5432"];
        let allow = || home.run(&[&["upstream", "allow", "a"], &grants[..], flags].concat());
        let run = allow();
        assert_eq!(run.status, 0, "{text}\n{run:?}");
        for grant in ["granted", "https://b.test", "127.0.0.1:5432"] {
            assert_mentions(&run.stdout, grant);
        }
        assert_eq!(run.stdout.contains("a.test"), text.contains("a.test"), "{text}");

        let edited = fs::read_to_string(home.path(name)).unwrap();
        for kept in ["mine", "${ORIGIN"] {
            assert_eq!(edited.matches(kept).count(), text.matches(kept).count(), "{edited}");
        }
        assert_eq!(edited.contains("\r\n"), text.contains("\r\n"));
        assert_mentions(&allow().stdout, "has these grants already");
        assert_eq!(fs::read_to_string(home.path(name)).unwrap(), edited);
    }
}

#[test]
fn allow_changes_nothing_if_a_grant_is_refused_or_would_reach_another_entry() {
    let config = format!("mcpServers:\n  a: &shared\n    command: {PYTHON}\n  b: *shared\n  c: {{command: sh}}\n");
    let home = home_with_escaper().config(&config);
    for (args, mention) in [
        ("a --files granted", "by hand"),
        ("b --files granted", "by hand"),
        ("c --files granted --files .", "would hand over the host"),
        ("c --files missing", "is not a folder"),
        ("c --http example.org", "expected an origin"),
        ("c --socket 5432", "a host and a port"),
        ("d --files granted", "there is no upstream `d`"),
        ("c", "--files"),
    ] {
        let run = home.shell(&format!("toolcrib upstream allow {args}"));
        assert_eq!(run.status, 2, "{args}");
        assert_mentions(&run.stderr, mention);
        assert_eq!(fs::read_to_string(home.path("config.yaml")).unwrap(), config);
    }
}
