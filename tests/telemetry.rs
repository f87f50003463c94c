//! Metrics, traces and logs, as the programs that collect them see them.

use std::fs::File;

use serde_json::{Value, json};

use crate::confirmation::config;
use crate::harness::{Home, Web, assert_mentions, eventually, free_port, run_tool, service, with};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CLIENT_SPAN: &str = "00f067aa0ba902b7";

#[test]
fn prometheus_reads_the_metrics_and_no_caller_can_add_a_label() {
    let home = Home::new().with("reach").config(&config(json!({"cache": {"tools": ["free:*"]}})));
    let site = home.listen(&[]);
    for (id, args) in [("reach:call", json!({"id": "free:echo"})), ("free:echo", json!({})), ("text:count", json!({}))]
    {
        site.run("", id, args);
    }
    (0..3).for_each(|n| drop(site.run("", &format!("made\"up{n}:x"), json!({}))));
    let metrics = site.fetch("GET /metrics", &[], "").next_data().unwrap();
    for line in [
        r#"toolcrib_calls_total{source="free",outcome="ok"} 2"#,
        r#"toolcrib_calls_total{source="reach",outcome="ok"} 1"#,
        r#"toolcrib_calls_total{source="text",outcome="validation_input"} 1"#,
        r#"toolcrib_calls_total{source="",outcome="tool_not_found"} 3"#,
        r#"toolcrib_cache_hits_total{source="free",outcome="ok"} 1"#,
        r#"toolcrib_call_duration_seconds_count{source="free",outcome="ok"} 2"#,
    ] {
        assert_mentions(&metrics, line);
    }

    let Some(promtool) = service("promtool") else { return };
    home.write("metrics.txt", metrics);
    let run = Home::finish(
        home.program(promtool).args(["check", "metrics"]).stdin(File::open(home.path("metrics.txt")).unwrap()),
    );
    assert_eq!((run.status, &*run.stderr), (0, ""));
}

#[test]
fn metrics_can_be_switched_off() {
    let home = Home::new().config("metrics: {enabled: false}");
    assert_eq!(home.listen(&[]).fetch("GET /metrics", &[], "").status, 404);
}

fn traced(collector: &str) -> Home {
    let home = Home::new().with("reach").config(&config(json!({})));
    home.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector).env("OTEL_BSP_SCHEDULE_DELAY", "50")
}

fn continuing(params: Value, flags: &str) -> Value {
    with(params, json!({"_meta": {"traceparent": format!("00-{TRACE}-{CLIENT_SPAN}-{flags}")}}))
}

#[test]
fn spans_continue_the_trace_of_the_client_and_the_upstream_continues_theirs() {
    let collector = Web::agreeable();
    let home = traced(&collector.origin).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    let mut client = home.serve();
    client.request("tools/call", continuing(run_tool("local:ping", json!({})), "00"));
    let call = run_tool("reach:call", json!({"id": "free:echo", "args": {"word": "private"}}));
    client.request("tools/call", continuing(call, "01"));
    client.close_stdin();
    assert!(client.exit_status().success());

    let mut spans = Vec::new();
    for request in collector.take() {
        assert!(request.line == "POST /v1/traces" && !request.body.contains("private"), "{request:?}");
        let batch: Value = serde_json::from_str(&request.body).unwrap();
        spans.extend(batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone());
    }
    let [inner, outer] = spans.try_into().unwrap();
    assert_eq!(
        [&outer["name"], &outer["traceId"], &outer["parentSpanId"]],
        ["execute_tool reach:call", TRACE, CLIENT_SPAN]
    );
    assert_eq!([&inner["traceId"], &inner["parentSpanId"]], [&outer["traceId"], &outer["spanId"]]);
    let passed_on = &home.received("free", "tools/call")[0]["params"]["_meta"]["traceparent"];
    assert_eq!(*passed_on, format!("00-{TRACE}-{}-01", inner["spanId"].as_str().unwrap()));
}

#[test]
fn a_trace_in_a_header_is_continued_and_sent_as_protobuf_with_the_headers_of_the_operator() {
    let collector = Web::agreeable();
    let home = traced(&collector.origin).env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=tools");
    // So that its bytes are text.
    let (site, trace) = (home.listen(&["--stateless"]), "61".repeat(16));
    let header = format!("00-{trace}-{CLIENT_SPAN}-01");
    site.post(&[("traceparent", &header)], &crate::harness::request("tools/call", run_tool("local:ping", json!({}))))
        .message();
    let mut batches = Vec::new();
    eventually("a batch comes", || {
        batches = collector.take();
        !batches.is_empty()
    });
    assert_eq!(
        [&batches[0].headers["content-type"], &batches[0].headers["x-team"]],
        ["application/x-protobuf", "tools"]
    );
    assert_mentions(&batches[0].body, &"a".repeat(16));
}

#[test]
fn a_collector_that_is_down_stops_no_call() {
    let mut client = traced(&format!("http://127.0.0.1:{}", free_port())).into_server();
    client.run("local:ping", json!({})).unwrap();
    client.await_log("spans cannot be sent");
    client.run("local:ping", json!({})).unwrap();
}

#[test]
fn each_line_of_a_json_log_is_an_object() {
    let home = Home::new().with("probe").file("plugins/broken.wasm", "no component");
    let run = home.run(&["--log-format", "json", "call", "probe:print", "line=a \"b\" \u{1b}[2J"]);
    let failure = home.env("TOOLCRIB_LOG_FORMAT", "json").config("nonsense: 1").run(&["tools"]);
    let lines: Vec<Value> =
        (run.stderr + &failure.stderr).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| humantime::parse_rfc3339(line["time"].as_str().unwrap()).is_ok()));
    let has =
        |level, words| lines.iter().any(|it| it["level"] == level && it["message"].as_str().unwrap().contains(words));
    assert!(has("info", "a \"b\"") && has("error", "nonsense"), "{lines:?}");
}
