//! `--servers FILE`, as each MCP client writes it.

use serde_json::{Value, json};

use crate::harness::{Client, Home, Web, assert_mentions, eventually, untidy};
use crate::remote::plain_server;

/// `text`, with `COMMAND`, `ARGS` and `URL` filled in. `ARGS` may be followed by more.
fn fill(text: &str, web: &Web) -> String {
    let entry = untidy("up", json!({}));
    let args = format!("{}, {}", entry["args"][0], entry["args"][1]);
    text.replace("COMMAND", &entry["command"].to_string())
        .replace("ARGS", &args)
        .replace("URL", &format!("\"{}/mcp\"", web.origin))
}

fn serve(home: &Home, file: &str) -> Client {
    Client::spawn(home.command(&["serve", "--servers", file])).initialized()
}

#[test]
fn each_clients_file_is_read_as_it_stands() {
    let desktop = "\u{feff}{\"theme\": \"dark\", \"mcpServers\": {\r\n\"up\": {\"command\": COMMAND, \"args\": [ARGS, \"$KEY\"], \"env\": {\"A\": \"${KEY}\", \"B\": \"pa$KEY\"},
        \"excludeTools\": [\"crash\"], \"autoApprove\": [], \"timeout\": 3600}, \"far\": {\"serverUrl\": URL, \"transport\": \"streamableHttp\",
        \"headers\": {\"Authorization\": \"Bearer ${NOT_SET:-key}\"}}, \"off\": {\"command\": \"${NOT_SET}\", \"disabled\": true}}}";
    let code = r#"{ // A comment.
        "inputs": [{"id": "the-key", "type": "promptString"}],
        "servers": {
            "up": {"type": "stdio", "command": COMMAND, "args": [ARGS, "$KEY",], "env": {"A": "${env:KEY}", "C": null}, /* more */
                   "envFile": "${workspaceFolder}/.env", "includeTools": ["env"], "dev": {"watch": "*"}},
            "far": {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${input:the-key}"}},
        },
    }"#;
    let gemini = r#"{"mcpServers": {"up": {"command": COMMAND, "args": [ARGS, "a$KEY"], "env": {"A": "$KEY", "B": "pa$NOT_SET"}, "timeout": 600000,
        "includeTools": ["env"], "trust": true}, "far": {"httpUrl": URL, "headers": {"Authorization": "Bearer $KEY"}}, "off": {"command": "x", "enabled": false}}}"#;
    let codex = r#"model = "o"
        [mcp_servers.up]
        command = COMMAND
        args = [ARGS, "$KEY"]
        env_vars = ["A"]
        disabled_tools = ["crash"]
        tool_timeout_sec = 60.0
        [mcp_servers.up.env]
        B = "pa$KEY"
        [mcp_servers.far]
        url = URL
        bearer_token_env_var = "KEY""#;
    for (file, text, seen) in [
        ("project/claude.json", desktop, ["key", "pa$KEY", "$KEY"]),
        ("project/.vscode/mcp.json", code, ["key", "filed", "$KEY"]),
        ("project/.gemini/settings.json", gemini, ["key", "pa$NOT_SET", "akey"]),
        ("project/.codex/config.toml", codex, ["key", "pa$KEY", "$KEY"]),
    ] {
        let web = Web::new(|request| plain_server(request, &[]));
        let home = Home::new().file(file, fill(text, &web)).file("project/.env", "B=filed");
        let home = home.env("KEY", "key").env("A", "key").env("TOOLCRIB_INPUT_THE_KEY", "key");
        let mut client = serve(&home, file);
        let child = client.run("up:env", json!({})).unwrap();
        assert_eq!(json!([child["env"]["A"], child["env"]["B"], child["args"][0]]), json!(seen), "{file}");
        assert!(child["cwd"].as_str().unwrap().ends_with("/project"));
        assert_eq!(client.run("up:crash", json!({})).unwrap_err()["code"], "tool_not_found", "{file}");
        assert_eq!(client.run("far:echo", json!({})), Ok(json!({})), "{file}");
        assert_eq!((&*web.take()[0].headers["authorization"], client.log()), ("Bearer key", String::new()), "{file}");
    }
}

#[test]
fn an_entry_that_cannot_be_used_is_skipped_with_its_cause_and_so_is_toolcrib_itself() {
    let good = untidy("good", json!({}));
    let line = format!(
        "{} {} '{}'",
        good["command"].as_str().unwrap(),
        good["args"][0].as_str().unwrap(),
        good["args"][1].as_str().unwrap()
    );
    let broken = [
        (json!({"command": "x", "env": {"A": "${NOT_SET}"}}), "`NOT_SET` is not set"),
        (json!({"command": "x", "args": ["${input:pin}"]}), "set TOOLCRIB_INPUT_PIN"),
        (json!({"url": "ws://127.0.0.1/"}), "starts with http://"),
        (json!({"url": "http://127.0.0.1/", "type": "websocket"}), "not one of the possible values"),
        (json!({"url": "http://127.0.0.1/", "headers": {"a": "b\nc"}}), "line break"),
        (json!({"command": "x", "envFile": "gone"}), "gone cannot be used"),
        (json!({"command": ["x"]}), "expected text"),
        (json!({"args": []}), "neither a `command` nor a `url`"),
        (json!("x"), "not an object"),
    ];
    let mut servers: Value =
        broken.iter().enumerate().map(|(at, (entry, _))| (format!("bad{at}"), entry.clone())).collect();
    servers["good"] = json!({"command": line});
    servers["me"] = json!({"command": "/opt/bin/toolcrib", "args": ["serve"]});
    servers["me-too"] = json!({"command": "uvx", "args": ["toolcrib@1", "serve"]});
    let home = Home::new().file("mcp.json", format!("{:#}", json!({"mcpServers": servers})));

    assert_eq!(home.run(&["--servers", "mcp.json", "call", "good:whoami"]).json(), "good");
    let run = home.run(&["config", "validate", "--servers", "mcp.json"]);
    assert!(run.status == 0 && run.stdout.ends_with("upstreams: 1\n"), "{run:?}");
    for (at, (_, cause)) in broken.iter().enumerate() {
        assert_mentions(
            run.stderr.lines().find(|line| line.contains(&format!("`bad{at}` is skipped"))).unwrap(),
            cause,
        );
    }
    assert_eq!(run.stderr.matches("is toolcrib itself").count(), 2);
}

#[test]
fn a_file_that_cannot_be_read_stops_a_start_but_not_a_running_server() {
    let text = |name: &str| json!({"mcpServers": {name: untidy(name, json!({}))}}).to_string();
    let home = Home::new()
        .file("mcp.json", text("first"))
        .file("bad.json", "{\n  \"mcpServers\": {,\n")
        .file("list.json", "[]");
    for (file, mention) in
        [("bad.json", "bad.json:2:"), ("list.json", "expected a JSON object"), ("gone.json", "cannot be read")]
    {
        let run = home.run(&["tools", "--servers", file]);
        assert_eq!(run.status, 2);
        assert_mentions(&run.stderr, mention);
    }

    let mut client = serve(&home, "mcp.json");
    home.write("mcp.json", "");
    client.await_log("the last good config stays in force");
    assert_eq!(client.run("first:whoami", json!({})), Ok(json!("first")));
    home.write("mcp.json", text("second"));
    eventually("the edit is followed", || client.run("second:echo", json!({})).is_ok());
}

#[test]
fn the_config_is_strict_about_its_own_entries_and_validating_starts_nothing() {
    for (entry, mention) in
        [("{comand: x}", "did you mean `command`?"), ("{command: x, url: 'http://a'}", "upstream `up`: it has both")]
    {
        let run = Home::new().config(&format!("mcpServers: {{up: {entry}}}")).run(&["config", "validate"]);
        assert_eq!(run.status, 2);
        assert_mentions(&run.stderr, mention);
    }
    let home = Home::with_untidy(json!({}), json!({}));
    assert!(home.run(&["config", "validate"]).status == 0 && home.pids("up").is_empty());
}

#[test]
fn no_grant_may_hold_a_file_of_servers() {
    let home = Home::new()
        .file("shared/mcp.json", r#"{"mcpServers": {}}"#)
        .config("plugins: {files: {allow: {files: [shared]}}}");
    assert_mentions(
        &home.run(&["config", "validate", "--servers", "shared/mcp.json"]).stderr,
        "holds a file of servers",
    );
}

#[test]
fn connect_prints_an_entry_that_starts_this_server() {
    let home = Home::new().file("my \"own\".yaml", "server: {name: mine}");
    for client in ["claude-desktop", "claude-code", "cursor", "vscode", "codex", "gemini"] {
        let printed = home.run(&["connect", client, "-c", "my \"own\".yaml"]);
        home.write("entry", &printed.stdout);
        assert_mentions(&home.run(&["config", "validate", "--servers", "entry"]).stderr, "is toolcrib itself");
        if client != "codex" {
            let entry = printed.json()[if client == "vscode" { "servers" } else { "mcpServers" }]["toolcrib"].take();
            let mut command = home.program(entry["command"].as_str().unwrap());
            command.current_dir("/").args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
            assert_eq!(Client::spawn(command).initialized().introduction["serverInfo"]["name"], "mine");
        }
    }
    assert_eq!(
        home.run(&["connect", "gemini", "--url", "http://a/mcp"]).json()["mcpServers"]["toolcrib"],
        json!({"httpUrl": "http://a/mcp"})
    );
    assert_eq!(home.run(&["connect", "notepad"]).status, 2);
}

#[test]
fn what_a_client_leaves_to_the_child_or_to_the_open_project_is_left_so() {
    let web = Web::agreeable();
    let entry = r#""command": COMMAND, "args": [ARGS, "Authorization:${OWN}"], "env": {"OWN": "p$$w!$HOME"}, "cwd": "", "timeout": 0"#;
    for (file, text) in [
        (".cursor/mcp.json", format!(r#"{{"mcpServers": {{"up": {{{entry}}}}}}}"#)),
        (
            ".claude.json",
            format!(
                r#"{{"projects": {{"/other": {{"mcpServers": {{"no": {{}}}}}}, PROJECT: {{"mcpServers": {{"up": {{{entry}}}}}}}}}}}"#
            ),
        ),
        (
            ".cursor/zed.json",
            format!(r#"{{"context_servers": {{"up": {{"command": {{{}}}}}}}}}"#, entry.replace("command", "path")),
        ),
        (
            ".cursor/other.json",
            format!(r#"{{"mcp": {{"excluded": ["no"]}}, "mcpServers": {{"no": {{}}, "up": {{{entry}}}}}}}"#),
        ),
    ] {
        let home = Home::new().file("project/.keep", "");
        let (root, project) = (home.path("").canonicalize().unwrap(), home.path("project").canonicalize().unwrap());
        home.write(file, fill(&text, &web).replace("PROJECT", &json!(project).to_string()));
        let mut command = home.command(&["call", "up:env", "--servers"]);
        let run = Home::finish(command.arg(root.join(file)).env("HOME", &root).current_dir(&project));
        let seen = json!([run.json()["args"][0], run.json()["env"]["OWN"], run.json()["cwd"], run.stderr]);
        assert_eq!(seen, json!(["Authorization:${OWN}", "p$$w!$HOME", project, ""]), "{file}");
    }
}
