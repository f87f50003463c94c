//! The reference servers as upstreams.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_mentions, eventually, have, ids, installed, node, run_tool, with};

fn script(server: &str) -> std::path::PathBuf {
    installed(&format!("node_modules/@modelcontextprotocol/server-{server}/dist/index.js"))
}

/// However busy the machine is.
fn patient(entry: Value) -> Value {
    with(entry, json!({"startup_timeout": "2m"}))
}

fn exercise_everything(home: &Home) {
    let mut client = home.serve();
    assert_eq!(client.run("all:get-sum", json!({"a": 2, "b": 3})), Ok(json!("The sum of 2 and 3 is 5.")));
    assert_eq!(ids(&client.meta("search_tools", json!({"query": "sum of two numbers"})))[0], "all:get-sum");
    assert_eq!(
        client.request("tools/call", run_tool("all:get-tiny-image", json!({})))["result"]["content"][1]["type"],
        "image"
    );
    let long = client.begin("all:trigger-long-running-operation", json!({"duration": 0.2, "steps": 2}));
    assert!(client.outcome(long).is_ok());

    let sampling = client.start("all:trigger-sampling-request", json!({"prompt": "Hi"}));
    client.answer(
        "sampling/createMessage",
        json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "sampled"}}),
    );
    assert!(client.outcome(sampling).unwrap().to_string().contains("sampled"));

    let uri = client.request("resources/list", json!({}))["result"]["resources"][0]["uri"].take();
    assert_eq!(client.request("resources/read", json!({"uri": uri}))["result"]["contents"][0]["uri"], uri);
    assert!(client.request("prompts/get", json!({"name": "all__simple-prompt"}))["result"]["messages"].is_array());
}

#[test]
fn server_everything_works_on_all_three_transports() {
    if !have(&script("everything")) {
        return;
    }
    exercise_everything(&Home::with_upstreams(
        json!({"all": patient(json!({"command": node(), "args": [script("everything"), "stdio"]}))}),
    ));
    for (mode, path, transport) in [("streamableHttp", "mcp", "http"), ("sse", "sse", "sse")] {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let home =
            Home::with_upstreams(json!({"all": patient(json!({"url": format!("http://127.0.0.1:{port}/{path}")}))}));
        let mut command = home.program(node());
        command
            .arg("--import")
            .arg(installed("conformance/loopback.js"))
            .arg(script("everything"))
            .arg(mode)
            .env("PORT", port.to_string());
        let _server = Client::spawn(command);
        eventually("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        exercise_everything(&home);
        assert_eq!(home.run(&["upstream", "list", "all", "--json"]).json()["upstreams"][0]["transport"], transport);
    }
}

#[test]
fn the_filesystem_memory_time_and_git_servers_work_side_by_side() {
    if !have(&script("memory")) || !have(&installed(".venv/bin/mcp-server-git")) {
        return;
    }
    let home = Home::new().file("work/note.txt", "ahoj");
    let work = home.path("work").canonicalize().unwrap();
    assert_eq!(home.shell("git init -q work").status, 0);
    let servers = json!({
        "fs": patient(json!({"command": node(), "args": [script("filesystem"), work]})),
        "memory": patient(json!({"command": node(), "args": [script("memory")], "env": {"MEMORY_FILE_PATH": home.path("graph.jsonl")}})),
        "time": patient(json!({"command": installed(".venv/bin/mcp-server-time")})),
        "git": patient(json!({"command": installed(".venv/bin/mcp-server-git")})),
    });
    home.write("mcp.json", json!({"mcpServers": servers}).to_string());
    let mut client = Client::spawn(home.command(&["serve", "--servers", "mcp.json"])).initialized();
    let entity = json!({"name": "Ada", "entityType": "person", "observations": []});
    let conversion = json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"});
    let calls = [
        (client.start("fs:read_text_file", json!({"path": work.join("note.txt")})), "ahoj"),
        (client.start("memory:create_entities", json!({"entities": [entity]})), "Ada"),
        (client.start("time:convert_time", conversion), "T21:00:00"),
        (client.start("git:git_status", json!({"repo_path": work})), "note.txt"),
    ];
    for (id, expected) in calls {
        assert_mentions(&client.outcome(id).unwrap().to_string(), expected);
    }
    assert_eq!(
        client.run("fs:read_text_file", json!({"path": home.path("mcp.json")})).unwrap_err()["code"],
        "execution_failed"
    );
}
