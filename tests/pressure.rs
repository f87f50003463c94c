//! Memory stays within its bounds, and callers take turns, however much one of them asks for.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_error, assert_mentions, eventually, hello, request, run_tool, untidy, with};

fn script(client: &mut Client, code: &str) -> u64 {
    client.send("tools/call", json!({"name": "execute_code", "arguments": {"language": "js", "code": code}}))
}

#[test]
fn no_new_call_starts_while_answers_wait_unread() {
    let home = Home::with_untidy(json!({}), json!({}));
    let site = home.listen(&["--direct", "up:*"]);
    let session = site.initialize();
    let line = r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"PAD"}]}}"#;
    let mut unread = Vec::new();
    for id in 0..30 {
        let mut call = request("tools/call", run_tool("up:raw", json!({"line": line, "pad": 4 << 20})));
        call["id"] = id.into();
        let stream = site.send("POST /mcp", &[("mcp-session-id", &session)], &call.to_string());
        // Each is answered before the next is sent, until one is held back.
        stream.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        let mut start = [0; 4096];
        let is_answered = (0..200).any(|_| {
            thread::sleep(Duration::from_millis(50));
            stream.peek(&mut start).ok().is_none_or(|length| length == start.len())
        });
        unread.push(stream);
        if !is_answered || home.calls("up").len() <= id {
            break;
        }
    }
    let started = home.calls("up").len();
    assert!((4..20).contains(&started), "{started} calls have started");

    drop(unread);
    let mut answer = site.within(&session, "tools/call", run_tool("up:echo", json!({"n": 1})));
    assert_eq!(answer.message()["result"]["structuredContent"]["structured"], json!({"n": 1}));
}

#[test]
fn the_answers_of_a_batch_are_bounded_and_one_that_is_left_out_says_so() {
    let home = Home::with_untidy(json!({}), json!({}));
    let site = home.listen(&["--direct", "up:*"]);
    let opened = site.post(&[], &request("initialize", hello("2025-03-26")));
    let session = opened.headers["mcp-session-id"].clone();
    let line = r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"PAD"}]}}"#;
    let call = request("tools/call", json!({"name": "up__raw", "arguments": {"line": line, "pad": 8 << 20}}));
    let batch: Vec<Value> = (0..12).map(|id| with(call.clone(), json!({"id": id}))).collect();

    let answers = site.post(&[("mcp-session-id", &session)], &json!(batch)).message();
    let (left_out, whole): (Vec<&Value>, Vec<&Value>) =
        answers.as_array().unwrap().iter().partition(|answer| answer["error"].is_object());
    assert_eq!((whole.len(), left_out.len()), (8, 4));
    assert!(left_out[0]["id"].is_u64());
    assert_mentions(left_out[0]["error"]["message"].as_str().unwrap(), "was carried out");
}

#[test]
fn a_burst_of_large_answers_from_an_http_upstream_arrives_whole() {
    let inner = Home::new().with("probe");
    let site = inner.listen(&["--direct", "probe:produce"]);
    let mut client = Home::with_upstreams(json!({"far": {"url": site.url}})).into_server();
    let calls: Vec<_> = (0..12).map(|_| client.start("far:probe__produce", json!({"bytes": 1 << 20}))).collect();
    for id in calls {
        assert!(client.outcome(id).unwrap().to_string().len() > 1 << 20);
    }
}

#[test]
fn instances_together_stay_within_the_total_memory() {
    let mut client = Home::with_engines().config("limits: {total_memory: 256MiB}").into_server();
    // Each says when it held its 100 MiB. Only two can at once.
    let code = "const held = new Uint8Array(100 << 20); const from = Date.now(); \
                await new Promise(done => setTimeout(done, 300)); return [from, Date.now(), held.length]";
    let calls: Vec<_> = (0..6).map(|_| script(&mut client, code)).collect();
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));

    let mut spans = Vec::new();
    for id in calls {
        let result = client.result("execute_code", id);
        let time = |index: usize| result["value"][index].as_u64().unwrap_or_else(|| panic!("{result}"));
        spans.push(time(0)..time(1));
    }
    for span in &spans {
        assert!(spans.iter().filter(|other| other.contains(&span.start)).count() <= 2, "{spans:?}");
    }
}

#[test]
fn calls_that_a_script_makes_together_take_turns_at_the_total_memory() {
    let home = Home::with_engines().with("probe").config("limits: {total_memory: 256MiB}");
    let code = "(await Promise.all([...'abcdefgh'].map(() => tools.call('probe:allocate', {mib: 100})))).length";
    assert_eq!(home.into_server().exec("js", code)["value"], 8);
}

#[test]
fn a_call_that_can_never_have_room_is_refused_by_name() {
    let home = Home::new().with("probe").file("plugins/probe.yaml", "limits: {memory: 512MiB}");
    let mut client = home.config("limits: {total_memory: 64MiB}").into_server();
    let error = client.run("probe:allocate", json!({"mib": 100})).unwrap_err();
    assert_error(&error, "limit_exceeded", "total_memory");
    assert_eq!(error["details"]["limit"], "total_memory");
    client.run("probe:allocate", json!({"mib": 10})).unwrap();
}

#[test]
fn one_callers_sleeping_scripts_do_not_keep_another_out() {
    let keys = ["greedy", "modest"].map(|name| json!({"name": name, "key": name}));
    let config = json!({"auth": {"api_keys": keys}, "mcpServers": {"up": untidy("up", json!({}))}, "execution": {"timeout": "10m"}});
    let home = Home::with_engines().config(&config.to_string());
    let site = home.listen(&[]);
    let run = |code: &str| json!({"language": "js", "code": code});
    let sleeper = run("await tools.call('up:echo'); await new Promise(done => setTimeout(done, 500_000))");
    let _open: Vec<_> = (0..40).map(|_| site.begin_attempt("greedy", "execute_code", sleeper.clone())).collect();
    eventually("the scripts sleep", || home.calls("up").len() >= 16);
    thread::sleep(Duration::from_secs(1));
    assert_eq!(site.meta("modest", "execute_code", run("1 + 1"))["value"], 2);
}

#[test]
fn a_script_counts_as_one_call_even_if_it_makes_none() {
    let mut client = Home::with_engines().config("rate_limit: {rate: 0.001, burst: 3}").into_server();
    let codes: Vec<Value> = ["1 + 1", "await tools.call('local:ping')", "1 + 1", "1 + 1"]
        .into_iter()
        .map(|code| client.exec("js", code)["error"]["code"].take())
        .collect();
    assert_eq!(json!(codes), json!([null, null, null, "rate_limited"]));
}
