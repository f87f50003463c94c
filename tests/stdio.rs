//! The wire.

use serde_json::json;

use crate::harness::{Client, Home, assert_mentions};

#[test]
fn a_line_that_cannot_be_used_is_answered_and_the_next_is_read() {
    let home = Home::new();
    let mut client = Client::spawn(home.command(&["serve"]));
    client.write("before the handshake\n{\"jsonrpc\":\"2.0\",\"id\":99,\"result\":{}}\n");
    assert_eq!(client.receive(|_| true)["error"]["code"], -32700);

    let mut client = client.initialized();
    let huge =
        format!(r#"{{"method":"ping","params":{{"pad":"{}"}},"jsonrpc":"2.0","id":"big"}}"#, "x".repeat(32 << 20));
    let busy = format!(r#"{{"jsonrpc":"2.0","id":"busy","method":"ping","params":[{}0]}}"#, "[0],".repeat(1 << 20));
    for (line, code, id, mention) in [
        (&b"\xff\xfe"[..], -32700, json!(null), "not valid JSON"),
        (br#"{"jsonrpc":"2.0","id":"cut","method":"#, -32700, json!("cut"), "not valid JSON"),
        (br#"{"jsonrpc":"1.0","id":"old","method":"ping"}"#, -32600, json!("old"), "JSON-RPC 2.0"),
        (br#"{"jsonrpc":"2.0","id":"what","method":"dance"}"#, -32601, json!("what"), "dance"),
        (
            br#"{"jsonrpc":"2.0","id":"bad","method":"tools/call","params":{"name":5}}"#,
            -32602,
            json!("bad"),
            "tools/call",
        ),
        (busy.as_bytes(), -32600, json!("busy"), "2000000 values"),
        (huge.as_bytes(), -32600, json!("big"), "32 MiB"),
    ] {
        client.write([line, b"\r\n\n"].concat());
        let answer = client.receive(|_| true);
        assert_eq!((&answer["error"]["code"], &answer["id"]), (&json!(code), &id));
        assert_mentions(answer["error"]["message"].as_str().unwrap(), mention);
        assert!(client.run("local:ping", json!({})).is_ok());
    }
}

#[test]
fn a_large_argument_and_result_pass_intact() {
    let home = Home::new().with("probe");
    let text = "ž\"😀".repeat(600_000);
    assert!(home.serve().run("probe:echo", json!({"value": text})) == Ok(json!(text)));
}

#[test]
fn many_calls_at_once_each_get_their_own_answer() {
    let home = Home::new().with("probe");
    let mut client = home.serve();
    let calls: Vec<_> = (0..250).map(|n| (n, client.start("probe:echo", json!({"value": n})))).collect();
    for (n, id) in calls {
        assert_eq!(client.outcome(id), Ok(json!(n)));
    }
}

#[test]
fn when_stdin_closes_the_server_answers_what_it_can_and_exits() {
    let home = Home::new().with("probe").file("plugins/probe.yaml", "limits: {timeout: 1h}");
    let mut client = home.serve();
    client.begin("probe:spin", json!({}));
    let brief = client.begin("probe:sleep", json!({"ms": 100}));
    client.close_stdin();
    assert_eq!(client.outcome(brief), Ok(json!("edition-1")));
    assert!(client.exit_status().success());

    let silent = home.run(&["serve"]);
    assert_eq!((silent.status, silent.stdout.as_str(), silent.stderr.as_str()), (0, "", ""));
}

#[test]
fn a_signal_ends_the_server_cleanly() {
    for signal in ["TERM", "INT"] {
        let home = Home::new().with("probe");
        let mut client = home.serve();
        client.begin("probe:spin", json!({}));
        assert_eq!(home.shell(&format!("kill -{signal} {}", client.pid())).status, 0);
        assert!(client.exit_status().success());
    }
}

#[test]
fn a_stderr_that_nobody_reads_does_not_stall_the_server() {
    let home = Home::new().with("probe");
    let mut command = home.program("sh");
    command.args(["-c", "mkfifo unread && exec toolcrib serve 2<>unread"]);
    let mut client = Client::spawn(command).initialized();
    for _ in 0..60 {
        assert!(client.run("probe:print", json!({"line": "x".repeat(100), "times": 40})).is_ok());
    }
}
