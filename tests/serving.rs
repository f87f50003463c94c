//! Serving over HTTP.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};

use crate::harness::{
    Answer, Home, Site, assert_mentions, eventually, hello, request, run_tool, stateless, untidy, with,
};

fn ping() -> Value {
    request("tools/call", run_tool("local:ping", json!({})))
}

#[track_caller]
fn assert_serves(site: &Site) {
    assert_eq!(site.alone("tools/call", run_tool("local:ping", json!({}))).message()["result"]["isError"], false);
}

fn observed(call: Value) -> Value {
    with(call, json!({"_meta": {"progressToken": 1}}))
}

#[test]
fn a_session_begins_with_the_handshake_and_ends_when_deleted_or_idle() {
    let home = Home::new().config("transport: {streamable: {session_timeout: 2s}}");
    let site = home.listen(&[]);
    let [deleted, idle, listening] = [(); 3].map(|()| site.initialize());
    let _stream = site.fetch("GET /mcp", &[("mcp-session-id", &listening)], "");
    let mut answer = site.post(&[("mcp-session-id", &deleted)], &ping());
    assert_eq!(
        (answer.message()["result"]["isError"].take(), &*answer.headers["content-type"]),
        (json!(false), "text/event-stream")
    );
    assert_eq!(site.post(&[], &ping()).status, 400);
    assert_eq!(site.fetch("DELETE /mcp", &[("mcp-session-id", &deleted)], "").status, 200);
    for (line, session) in
        [("POST /mcp", &*deleted), ("POST /mcp", "made-up"), ("GET /mcp", "made-up"), ("DELETE /mcp", "made-up")]
    {
        assert_eq!(site.fetch(line, &[("mcp-session-id", session)], &ping().to_string()).status, 404);
    }
    // Each look uses the session, so they have to be further apart than its timeout.
    eventually("the idle session expires", || {
        thread::sleep(Duration::from_millis(2100));
        site.within(&idle, "ping", json!({})).status == 404
    });
    assert_eq!(site.within(&listening, "ping", json!({})).status, 200);
}

#[test]
fn stateless_mode_json_responses_and_another_path_come_from_flags_or_config() {
    let config =
        "transport: {type: streamable, http: {path: /rpc}, streamable: {stateless: true, json_response: true}}";
    let (plain, configured) = (Home::new(), Home::new().config(config));
    for site in [plain.listen(&["--stateless", "--json-response", "--path", "/rpc"]), configured.listen(&[])] {
        let greeting = site.fetch("POST /rpc", &[], &request("initialize", hello("2025-06-18")).to_string());
        assert!(
            site.url.ends_with("/rpc") && greeting.status == 200 && !greeting.headers.contains_key("mcp-session-id")
        );
        let mut answer = site.fetch("POST /rpc", &[("mcp-protocol-version", "2025-06-18")], &ping().to_string());
        assert_eq!(answer.message()["result"]["structuredContent"]["structured"]["message"], "pong");
        assert_eq!(answer.headers["content-type"], "application/json");
        assert_eq!(
            ["GET /rpc", "DELETE /rpc", "PUT /rpc", "POST /mcp", "GET /sse"]
                .map(|line| site.fetch(line, &[], "").status),
            [405, 405, 405, 404, 404]
        );
    }
}

#[test]
fn with_json_responses_progress_goes_down_the_standing_stream_while_there_is_one() {
    let home = Home::with_untidy(json!({}), json!({}));
    let site = home.listen(&["--json-response"]);
    let session = site.initialize();
    let mut standing = site.fetch("GET /mcp", &[("mcp-session-id", &session)], "");
    let call = || {
        site.within(&session, "tools/call", observed(run_tool("up:steps", json!({"count": 2, "seconds": 0.1}))))
            .message()
    };
    assert_eq!(
        (call()["result"]["isError"].take(), standing.message()["params"]["message"].take()),
        (json!(false), json!("step 1"))
    );
    drop(standing);
    assert_eq!(call()["result"]["isError"], false);
}

#[test]
fn a_request_that_cannot_be_used_gets_its_status_and_a_reason() {
    let home = Home::new();
    let site = home.listen(&[]);
    let session = site.initialize();
    let deep =
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{}{}}}"#, "[".repeat(9999), "]".repeat(9999));
    let (ping, huge) = (ping().to_string(), " ".repeat((32 << 20) + 1));
    for (header, body, expected) in [
        (("a", "b"), "{", (400, -32700)),
        (("a", "b"), "", (400, -32700)),
        (("a", "b"), &deep, (400, -32700)),
        (("a", "b"), "5", (400, -32600)),
        (("a", "b"), "[]", (400, -32600)),
        (("content-type", "text/plain"), &ping, (415, -32600)),
        (("accept", "text/html"), &ping, (406, -32600)),
        (("mcp-protocol-version", "1999-01-01"), &ping, (400, -32022)),
        (("content-length", "99999999999"), "", (413, -32600)),
    ] {
        assert_eq!(
            site.fetch("POST /mcp", &[("mcp-session-id", &session), header], body).refusal(),
            expected,
            "{header:?}"
        );
    }
    let mut chunked = site.send("POST /mcp", &[("content-length", ""), ("transfer-encoding", "chunked")], "");
    let _cut_off = write!(chunked, "{:x}\r\n{huge}\r\n0\r\n\r\n", huge.len());
    assert_eq!(Answer::read(chunked).status, 413);
    assert_serves(&site);
}

#[test]
fn the_headers_of_a_request_that_stands_alone_have_to_say_what_its_body_does() {
    let tool = json!({"name": "echo", "inputSchema": {"type": "object", "properties": {"city": {"type": "string", "x-mcp-header": "City"}}}});
    let home = Home::with_untidy(json!({}), json!({})).file("up.tools.json", json!([tool]).to_string());
    let site = home.listen(&["--direct", "up:*"]);
    let call = request("tools/call", stateless(json!({"name": "up__echo", "arguments": {"city": "Žilina"}})));
    let good = [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "up__echo"),
        ("mcp-param-city", "=?base64?xb1pbGluYQ==?="),
    ];
    for ((name, _), wrong) in good.iter().flat_map(|header| [(header, ""), (header, "2025-11-25")]) {
        assert_eq!(
            site.post(&[&good[..], &[(*name, wrong)]].concat(), &call).refusal(),
            (400, -32020),
            "{name}: {wrong}"
        );
    }
    assert!(home.received("up", "tools/call").is_empty());
    assert_eq!(site.post(&good, &call).message()["result"]["structuredContent"]["city"], "Žilina");
    assert_eq!(site.alone("ping", json!({})).refusal(), (404, -32601));
}

#[test]
fn only_allowed_hosts_and_origins_get_in_and_only_allowed_pages_can_read() {
    let home = Home::new()
        .config("transport: {http: {allowed_origins: ['https://App.example/'], allowed_hosts: [mcp.example]}}");
    let site = home.listen(&["-t", "sse", "--stateless"]);
    let (own, local) = (format!("http://localhost:{}", site.port), format!("localhost:{}", site.port));
    for (header, status) in [
        (("host", "evil.example"), 403),
        (("host", "localhost.evil.example"), 403),
        (("host", "evil.example@localhost"), 403),
        (("host", "MCP.example:443"), 200),
        (("host", &local), 200),
        (("origin", "https://evil.example"), 403),
        (("origin", "http://localhost:1"), 403),
        (("origin", "null"), 403),
        (("origin", "https://app.example.evil.example"), 403),
        (("origin", "https://app.example"), 200),
        (("origin", &own), 200),
        (("sec-fetch-site", "cross-site"), 403),
    ] {
        for answer in [site.post(&[header], &ping()), site.fetch("GET /sse", &[header], "")] {
            let readable_by = answer.headers.get("access-control-allow-origin").map(String::as_str);
            assert_eq!(
                (answer.status, readable_by),
                (status, Some(header.1).filter(|_| header.0 == "origin" && status == 200)),
                "{header:?}"
            );
        }
    }
    let preflight = site.fetch(
        "OPTIONS /mcp",
        &[("origin", "https://app.example"), ("access-control-request-headers", "mcp-name")],
        "",
    );
    assert_eq!((preflight.status, &*preflight.headers["access-control-allow-headers"]), (204, "mcp-name"));
}

#[test]
fn health_is_answered_where_the_config_says() {
    for (health, statuses) in
        [("{}", [200, 404, 200]), ("{http_path: /alive}", [404, 200, 200]), ("{enabled: false}", [404, 404, 404])]
    {
        let home = Home::new().config(&format!("health: {health}"));
        let site = home.listen(&[]);
        eventually(health, || {
            ["GET /healthz", "GET /alive", "GET /readyz"].map(|line| site.fetch(line, &[], "").status) == statuses
        });
    }
}

#[test]
fn slow_heads_and_bodies_are_cut_off_and_disturb_nobody() {
    let home = Home::new().config("transport: {http: {read_header_timeout: 2s}}");
    let site = home.listen(&[]);
    let (mut slow_head, mut dripping) = (site.connect(), site.send("POST /mcp", &[("content-length", "100000")], "{"));
    slow_head.write_all(b"POST /mcp HTTP/1.1\r\nhost: 127").unwrap();
    let (stalled, dripped) = (site.send("POST /mcp", &[("content-length", "100")], "{"), dripping.try_clone().unwrap());
    thread::spawn(move || {
        while dripping.write_all(b" ").is_ok() {
            thread::sleep(Duration::from_millis(700))
        }
    });
    assert_serves(&site);
    assert_eq!(slow_head.read(&mut [0]).unwrap(), 0);
    assert_eq!([stalled, dripped].map(|stream| Answer::read(stream).status), [408, 408]);
    assert_eq!(site.fetch("POST /mcp", &[("padding", &"x".repeat(64 << 10))], "").status, 431);
}

#[test]
fn one_connection_or_session_too_many_is_told_so_until_another_has_gone() {
    let home = Home::new()
        .config("transport: {http: {max_connections: 4, read_header_timeout: 1h}, streamable: {max_sessions: 2}}");
    let site = home.listen(&[]);
    let greet = || site.post(&[], &request("initialize", hello("2025-11-25")));
    let (first, _second) = (greet().headers["mcp-session-id"].clone(), greet());
    let mut refused = greet();
    assert_eq!((refused.status, &*refused.headers["retry-after"]), (503, "1"));
    assert_mentions(&refused.message().to_string(), "sessions");
    drop((refused, _second));
    eventually("a session is deleted", || site.fetch("DELETE /mcp", &[("mcp-session-id", &first)], "").status == 200);
    eventually("there is room for a session", || greet().status == 200);

    let idle = [(); 4].map(|()| site.connect());
    assert_mentions(&site.fetch("GET /healthz", &[], "").message().to_string(), "connections");
    drop(idle);
    eventually("there is room for a connection", || site.fetch("GET /healthz", &[], "").status == 200);
}

#[test]
fn a_client_that_vanishes_or_cancels_stops_its_call_on_every_transport() {
    let home = Home::with_untidy(json!({}), json!({"timeout": "1h"}));
    let site = home.listen(&["-t", "sse"]);
    let (session, hang) = (site.initialize(), observed(run_tool("up:hang", json!({}))));
    let stopped =
        |count| eventually("the upstream is told", || home.received("up", "notifications/cancelled").len() == count);

    site.within(&session, "tools/call", hang.clone()).message();
    stopped(1);
    let mut cancelled = site.within(&session, "tools/call", hang.clone());
    cancelled.message();
    site.post(
        &[("mcp-session-id", &session)],
        &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}),
    );
    assert_eq!(cancelled.next_data(), None);
    stopped(2);
    let mut alone = stateless(hang.clone());
    alone["_meta"]["progressToken"] = 1.into();
    site.post(
        &[("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", "run_tool")],
        &request("tools/call", alone),
    )
    .message();
    stopped(3);

    let mut legacy = site.fetch("GET /sse", &[], "");
    let endpoint = format!("POST {}", legacy.next_data().unwrap());
    for message in [request("initialize", hello("2024-11-05")), request("tools/call", hang)] {
        assert_eq!(site.fetch(&endpoint, &[], &message.to_string()).status, 202);
        legacy.message();
    }
    drop(legacy);
    stopped(4);
    assert_eq!(site.fetch(&endpoint, &[], &ping().to_string()).status, 404);
}

#[test]
fn a_client_that_stops_reading_is_dropped_and_holds_up_nobody() {
    let config = json!({"mcpServers": {"up": untidy("up", json!({}))}, "transport": {"http": {"max_connections": 2}}});
    let home = Home::new().config(&config.to_string());
    let site = home.listen(&["--stateless"]);
    let line = r#"{"jsonrpc":"2.0","id":ID,"result":{"content":"PAD"}}"#;
    let flood = || site.post(&[], &request("tools/call", run_tool("up:raw", json!({"line": line, "pad": 24 << 20}))));
    let _deaf = flood();
    assert_eq!(
        site.post(&[], &request("tools/call", run_tool("up:whoami", json!({})))).message()["result"]["isError"],
        false
    );
    let _also_deaf = std::iter::repeat_with(flood).find(|answer| answer.status == 200);
    assert_eq!(site.fetch("GET /healthz", &[], "").status, 503);
    eventually("a place is freed", || site.fetch("GET /healthz", &[], "").status == 200);
}

#[test]
fn on_sigterm_no_connection_is_accepted_calls_may_finish_and_the_exit_is_clean() {
    let home = Home::with_untidy(json!({}), json!({"timeout": "1h"}));
    let mut site = home.listen(&[]);
    let session = site.initialize();
    let mut endless = site.within(&session, "tools/call", observed(run_tool("up:hang", json!({}))));
    endless.message();
    let mut listening = site.alone("subscriptions/listen", json!({"notifications": {}}));
    listening.message();
    let mut brief =
        site.within(&session, "tools/call", observed(run_tool("up:steps", json!({"count": 2, "seconds": 0.7}))));
    brief.message();

    home.shell(&format!("kill -TERM {}", site.process.pid()));
    assert_eq!(listening.message()["result"]["resultType"], "complete");
    assert!(TcpStream::connect(("127.0.0.1", site.port)).is_err());
    assert_eq!((brief.message(), brief.message()).1["result"]["structuredContent"]["structured"], "done");
    assert!(site.process.exit_status().success());
}

fn certificate() -> (CertificateDer<'static>, String, String) {
    let rcgen::CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    (cert.der().clone(), cert.pem(), signing_key.serialize_pem())
}

/// Whether the server answers a client that trusts only `root`.
fn answers_under(site: &Site, root: &CertificateDer<'static>) -> bool {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(root.clone()).unwrap();
    #[expect(deprecated, reason = "the product has only this provider")]
    let config = rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let connection = rustls::ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    let (mut stream, mut status) = (rustls::StreamOwned::new(connection, site.connect()), [0; 12]);
    stream.write_all(site.head("GET /healthz", &[], 0).as_bytes()).and_then(|()| stream.read_exact(&mut status)).is_ok()
        && &status == b"HTTP/1.1 200"
}

#[test]
fn a_certificate_follows_its_files_and_a_bad_one_never_displaces_a_good_one() {
    let [(first, cert, key), (second, next_cert, next_key)] = [certificate(), certificate()];
    let home = Home::new().file("cert.pem", cert).file("key.pem", key);
    let site = home.listen(&["--tls", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    assert!(site.url.starts_with("https://") && answers_under(&site, &first));
    home.write("cert.pem", next_cert);
    assert!(answers_under(&site, &first));
    site.process.await_log("it is not the key of the certificate");
    home.write("key.pem", next_key);
    assert!(answers_under(&site, &second) && !answers_under(&site, &first));
}

#[test]
fn a_key_that_a_flag_names_cannot_be_granted() {
    let (_, cert, key) = certificate();
    let home = Home::new()
        .file("cert.pem", cert)
        .file("keys/key.pem", key)
        .config("plugins: {files: {allow: {files: [keys]}}}");
    home.listen(&["--tls-cert", "cert.pem", "--tls-key", "keys/key.pem"])
        .process
        .await_log("holds the server's TLS key");
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let home = Home::new().file("cert.pem", certificate().1).file("key.pem", certificate().2).file("junk", "junk");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (flags, status, mention) in [
        (format!("--port {}", taken.local_addr().unwrap().port()), 1, "choose another with --port"),
        ("--host 0.0.0.0".into(), 2, "--allow-anonymous"),
        ("--path mcp".into(), 2, "has to start with `/`"),
        ("--tls".into(), 2, "--tls-cert and --tls-key"),
        ("--tls-cert gone --tls-key key.pem".into(), 2, "gone cannot be used"),
        ("--tls-cert junk --tls-key key.pem".into(), 2, "no certificate in PEM"),
        ("--tls-cert cert.pem --tls-key junk".into(), 2, "no unencrypted private key"),
        ("--tls-cert cert.pem --tls-key key.pem".into(), 2, "not the key of the certificate"),
    ] {
        let run = home.shell(&format!("toolcrib serve -t streamable {flags}"));
        assert_eq!(run.status, status, "{flags}");
        assert_mentions(&run.stderr, mention);
    }
}

#[tokio::test]
async fn a_transport_has_a_name_and_an_address_and_may_be_closed_twice_or_before_it_serves() {
    use toolcrib_core::{CancellationToken, Transport};
    use toolcrib_mcp::{Flavor, Http, HttpOptions};

    let gateway =
        toolcrib_gateway::Gateway::new(Default::default(), Arc::new(toolcrib_index::Bm25::new(Default::default())));
    for (flavor, name, path) in [(Flavor::Streamable, "streamable", "/mcp"), (Flavor::Sse, "sse", "/sse")] {
        let mut options = HttpOptions::default();
        (options.flavor, options.port) = (flavor, 0);
        let transport = Http::bind(options).unwrap();
        assert!(transport.name() == name && transport.info().url.unwrap().ends_with(path));
        let (served, ..) = tokio::join!(
            transport.serve(gateway.clone(), CancellationToken::new()),
            transport.close(),
            transport.close()
        );
        served.and(transport.serve(gateway.clone(), CancellationToken::new()).await).unwrap();
    }
}
