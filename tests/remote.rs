//! Upstreams over HTTP.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{
    Client, Home, Request, Web, assert_error, assert_mentions, eventually, request, respond, run_tool, untidy,
};

const JSON: (&str, &str) = ("content-type", "application/json");

/// A server that takes only POST and has no sessions. Its tool `echo` gives its arguments back.
pub fn plain_server(request: &Request, headers: &[(&str, &str)]) -> Vec<u8> {
    let Ok(message) = serde_json::from_str::<Value>(&request.body) else { return respond(405, &[], "") };
    let result = match message["method"].as_str().unwrap() {
        "initialize" => json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}),
        "tools/list" => json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}),
        "tools/call" => json!({"content": [], "structuredContent": message["params"]["arguments"]}),
        "server/discover" => return respond(400, &[], "Bad Request"),
        _ => return respond(202, &[], ""),
    };
    respond(
        200,
        &[&[JSON], headers].concat(),
        json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string(),
    )
}

fn home_for(web: &Web) -> Home {
    Home::with_upstreams(json!({"up": {"url": format!("{}/mcp", web.origin)}}))
}

fn count(requests: &[Request], method: &str) -> usize {
    requests.iter().filter(|request| request.body.contains(&format!(r#""method":"{method}""#))).count()
}

#[test]
fn a_server_that_takes_only_post_works_under_either_spelling_of_its_entry() {
    let web = Web::new(|request| plain_server(request, &[]));
    let url = format!("http://me:p%40ss@127.0.0.1:{}/mcp?key=k", web.port);
    let config =
        json!({"backends": {"mcp": [{"name": "up", "url": url, "headers": {"X-Team": "a"}, "max_retries": 3}]}});
    assert_eq!(Home::new().config(&config.to_string()).serve().run("up:echo", json!({"a": 1})), Ok(json!({"a": 1})));
    let call = web.take().into_iter().find(|request| request.body.contains("tools/call")).unwrap();
    let headers = ["x-team", "authorization", "mcp-protocol-version"].map(|name| &*call.headers[name]);
    assert_eq!((&*call.line, headers), ("POST /mcp?key=k", ["a", "Basic bWU6cEBzcw==", "2025-06-18"]));
    assert_eq!(home_for(&web).serve().run("up:echo", json!({})), Ok(json!({})));
}

#[test]
fn after_a_server_has_forgotten_its_session_one_new_handshake_serves_every_call() {
    for (status, body) in [
        (404, ""),
        (410, "Gone"),
        (401, "Session not found"),
        (400, r#"{"error":{"code":-32000,"message":"No valid session ID provided"}}"#),
    ] {
        let epoch = Arc::new(AtomicUsize::new(0));
        let current = epoch.clone();
        let web = Web::new(move |request| {
            let session = current.load(Ordering::SeqCst).to_string();
            match request.headers.get("mcp-session-id") {
                Some(given) if *given != session => respond(status, &[], body),
                _ => plain_server(request, &[("mcp-session-id", &session)]),
            }
        });
        let home = home_for(&web);
        let mut client = home.serve();
        client.run("up:echo", json!({})).unwrap();
        web.take();
        epoch.fetch_add(1, Ordering::SeqCst);
        let calls: Vec<_> = (0..10).map(|n| (n, client.start("up:echo", json!({"n": n})))).collect();
        calls.into_iter().for_each(|(n, id)| assert_eq!(client.outcome(id), Ok(json!({"n": n}))));
        assert_eq!(count(&web.take(), "initialize"), 1);

        client.close_stdin();
        client.exit_status();
        assert!(
            web.take().iter().any(|request| request.line == "DELETE /mcp" && request.headers["mcp-session-id"] == "1")
        );
    }
}

#[test]
fn a_large_event_with_characters_split_across_chunks_is_intact() {
    let text = "😀ž".repeat((5 << 20) / 6);
    let result = json!({"content": [{"type": "text", "text": text}]});
    let web = Web::new(move |request| {
        let Some(call) = serde_json::from_str::<Value>(&request.body).ok().filter(|it| it["method"] == "tools/call")
        else {
            return plain_server(request, &[]);
        };
        let event = format!("data: {}\r\n\r\n", json!({"jsonrpc": "2.0", "id": call["id"], "result": result}));
        let chunks = event
            .as_bytes()
            .chunks(4099)
            .chain([&[][..]])
            .flat_map(|it| [format!("{:x}\r\n", it.len()).as_bytes(), it, b"\r\n"].concat());
        b"HTTP/1.1 200 X\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
            .iter()
            .copied()
            .chain(chunks)
            .collect()
    });
    assert!(home_for(&web).serve().run("up:echo", json!({})) == Ok(json!(text)));
}

#[test]
fn a_call_that_may_have_reached_the_server_fails_clearly_and_is_never_sent_again() {
    let answer = Arc::new(Mutex::new(Vec::new()));
    let next = answer.clone();
    let web = Web::new(move |request| {
        if request.body.contains("tools/call") { next.lock().unwrap().clone() } else { plain_server(request, &[]) }
    });
    let home = Home::with_upstreams(
        json!({"up": {"url": format!("{}/hang-up", web.origin), "headers": {"x-key": "hunter2-hunter2"}}}),
    );
    let mut client = home.serve();
    let close = ("connection", "close");
    for (response, code, mention) in [
        (Vec::new(), "execution_failed", "gave no answer"),
        (respond(502, &[close], "<html>"), "execution_failed", "HTTP 502"),
        (respond(200, &[close, ("content-type", "text/html")], "<html>"), "execution_failed", "no MCP message"),
        (
            respond(200, &[close, ("content-type", "text/event-stream")], ": nothing\n\n"),
            "execution_failed",
            "before it had answered",
        ),
        (respond(429, &[close], "slow down"), "rate_limited", "slow down"),
        (respond(403, &[close], "hunter2-hunter2 may not"), "permission_denied", "[redacted] may not"),
        (respond(307, &[close, ("location", "http://localhost:1/")], ""), "no_backends", "another origin"),
    ] {
        *answer.lock().unwrap() = response;
        // The server closes each connection unannounced, so a call may also find one that has just gone.
        eventually(mention, || {
            let (error, sent) = (client.run("up:echo", json!({})).unwrap_err(), count(&web.take(), "tools/call"));
            assert!(sent <= 1);
            (sent == 1).then(|| assert_error(&error, code, mention)).is_some()
        });
    }
}

#[test]
fn a_tools_own_404_is_not_taken_for_a_lost_session_and_a_burst_of_failures_counts_once() {
    let gathered = std::sync::Barrier::new(10);
    let web = Web::new(move |request| match &request.body {
        body if body.contains("missing") => respond(404, &[], "no such ticket"),
        body if body.contains("burst") => respond(502, &[], gathered.wait().is_leader().to_string()),
        _ => plain_server(request, &[("mcp-session-id", "1")]),
    });
    let home = home_for(&web);
    let mut client = home.serve();
    assert_error(&client.run("up:echo", json!({"missing": 1})).unwrap_err(), "execution_failed", "no such ticket");
    let seen = web.take();
    assert_eq!((count(&seen, "tools/call"), count(&seen, "initialize")), (1, 1));

    let calls = [(); 10].map(|()| client.start("up:echo", json!({"burst": 1})));
    calls.into_iter().for_each(|id| assert_error(&client.outcome(id).unwrap_err(), "execution_failed", "502"));
    assert!(client.run("up:echo", json!({})).is_ok());
}

#[test]
fn a_redirect_within_the_origin_is_followed() {
    let web = Web::new(|request| {
        if request.line.ends_with("/mcp") {
            respond(307, &[("location", "/mcp/")], "")
        } else {
            plain_server(request, &[])
        }
    });
    assert_eq!(home_for(&web).serve().run("up:echo", json!({})), Ok(json!({})));
    assert_eq!(web.take().iter().filter(|request| request.line.ends_with("/mcp")).count(), 1);
}

#[test]
fn a_server_that_is_down_is_explained_without_its_key() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let home = Home::with_upstreams(json!({"up": {"url": format!("http://127.0.0.1:{port}/s3cret/mcp?key=s3cret")}}));
    for args in [
        &["-vv", "call", "up:echo"][..],
        &["upstream", "list"],
        &["upstream", "list", "--json"],
        &["upstream", "login", "up"],
    ] {
        let run = home.run(args);
        let said = run.stdout + &run.stderr;
        assert_mentions(&said, "the connection was refused");
        assert!(!said.contains("s3cret"), "{said}");
    }
}

#[test]
fn a_key_that_a_server_repeats_as_it_was_sent_is_struck() {
    let web = Web::new(|request| {
        respond(500, &[("content-type", "application/json")], json!({"message": request.line}).to_string())
    });
    let home = Home::with_upstreams(json!({"up": {"url": format!("{}/mcp?key=s3cret%2B1", web.origin)}}));
    let said = home.run(&["-vv", "call", "up:echo"]).stderr;
    assert!(said.contains("/mcp?key=[redacted]") && !said.contains("s3cret"), "{said}");
}

#[test]
fn a_legacy_servers_relative_endpoint_is_resolved_with_its_query_but_no_other_origin_is_used() {
    for (endpoint, kind) in [
        ("messages?session=a%20b&n=1", json!("sse")),
        ("messages?session=a%20b&n=1", Value::Null),
        ("http://localhost:1/m", json!("sse")),
    ] {
        let (home, entry) = (Home::new(), untidy("sse", json!({"sse": endpoint, "revision": "2024-11-05"})));
        let mut command = home.program(entry["command"].as_str().unwrap());
        command.args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
        let _server = Client::spawn(command);
        eventually("it listens", || home.noted("sse").len() >= 2);
        let url = format!("http://127.0.0.1:{}/deep/sse", home.noted("sse")[1]["port"]);
        home.write("config.yaml", json!({"mcpServers": {"up": {"url": url, "type": kind}}}).to_string());
        match home.serve().run("up:whoami", json!({})) {
            Err(error) if endpoint.starts_with("http") => assert_error(&error, "no_backends", "another origin"),
            outcome => assert_eq!((outcome, endpoint.starts_with("http")), (Ok(json!("sse")), false)),
        }
    }
}

#[test]
fn no_header_of_a_clients_reaches_an_upstream() {
    let web = Web::new(|request| plain_server(request, &[]));
    let home = home_for(&web);
    let site = home.listen(&["--stateless"]);
    let headers = [("authorization", "Bearer clients-own"), ("cookie", "a=clients-own")];
    let answer = site.post(&headers, &request("tools/call", run_tool("up:echo", json!({})))).message();
    assert_eq!(answer["result"]["isError"], false);
    assert!(!format!("{:?}", web.take()).contains("clients-own"));
}

#[test]
fn a_toolcrib_serves_as_anothers_upstream_in_the_newest_revision() {
    let inner = Home::with_untidy(json!({}), json!({"timeout": "1h"}));
    let site = inner.listen(&["--direct", "up:*", "--no-meta-tools"]);
    let outer = Home::with_upstreams(json!({"far": {"url": site.url}}));
    assert_eq!(outer.run(&["upstream", "list", "--json"]).json()["upstreams"][0]["revision"], "2026-07-28");

    let mut client = outer.serve();
    let call = client.begin("far:up__hang", json!({}));
    client.notify("notifications/cancelled", json!({"requestId": call}));
    inner.await_received("up", "notifications/cancelled");
    inner.offer("up", &["fresh"]);
    client.run("far:up__notify", json!({"method": "notifications/tools/list_changed"})).unwrap();
    client.receive(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(client.all_pages("list_tools", json!({"backend_kind": "mcp"})), ["far:up__fresh"]);
}
