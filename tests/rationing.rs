//! Rate limits and the result cache.

use serde_json::{Value, json};

use crate::confirmation::{answer, config, home, waiting};
use crate::harness::{Home, assert_error, eventually};

/// So slow that no bucket fills during a test.
const TRICKLE: f64 = 0.001;

#[test]
fn calls_count_by_every_route_and_looking_is_free() {
    let home = home(json!({"rate_limit": {"rate": TRICKLE, "burst": 6}}));
    let mut client = home.serve_mute(&["--direct", "free:*"]);
    client.run("reach:call", json!({"id": "free:echo"})).unwrap();
    client.meta("run_chain", json!({"steps": [{"tool_id": "free:echo"}]}));
    client.request("tools/call", json!({"name": "free__echo"}));
    client.run("text:count", json!({})).unwrap_err();
    client.meta("search_tools", json!({"query": "echo"}));
    let code =
        "const r = []; for (const _ of 'abc') r.push(await tools.call('free:echo').catch(e => e.code)); return r";
    assert_eq!(client.exec("js", code)["value"], json!([{}, {}, "rate_limited"]));

    let error = client.run("free:echo", json!({})).unwrap_err();
    assert_error(&error, "rate_limited", "try again in");
    assert!(error["retryable"] == true && error["details"]["retry_after_ms"].as_u64() > Some(500_000), "{error}");
    assert_eq!(home.calls("free").len(), 5);
}

#[test]
fn each_caller_and_each_tool_has_its_own_allowance_which_fills_up_again() {
    let keys = ["a", "b"].map(|name| json!({"name": name, "key": name}));
    let per_tool = json!({"free:*": {"rate": TRICKLE}, "local:ping": {"rate": 2, "burst": 1}});
    let home = Home::new()
        .config(&config(json!({"auth": {"api_keys": keys}, "rate_limit": {"per_tool": per_tool}, "plugins": {}})));
    let site = home.listen(&[]);
    let runs = |(caller, id)| site.run(caller, id, json!({}))["error"].is_null();
    let calls = [("a", "free:echo"), ("a", "free:echo"), ("a", "free:whoami"), ("b", "free:echo"), ("a", "time:now")];
    assert_eq!(calls.map(runs), [true, false, true, true, true]);
    eventually("it is limited", || !runs(("a", "local:ping")));
    eventually("it runs again", || runs(("a", "local:ping")));
}

#[test]
fn a_call_that_is_asked_about_counts_once() {
    let home = home(json!({"rate_limit": {"rate": TRICKLE}}));
    let mut client = home.serve_mute(&[]);
    let mut pay = || client.meta("run_tool", json!({"tool_id": "bank:echo"}));
    answer(&home, "approve", &waiting(&pay()));
    assert_eq!(pay()["structured"], json!({}));
    assert_eq!(pay()["error"]["code"], "rate_limited");
}

#[test]
fn only_good_results_of_the_named_tools_are_given_again() {
    let home =
        home(json!({"cache": {"tools": ["free:echo", "free:result", "bank:*"]}, "audit": {"path": "audit.jsonl"}}));
    let mut client = home.serve_mute(&[]);
    let failure = json!({"result": {"isError": true, "content": []}});
    for (id, args, calls) in [
        ("free:echo", json!({"a": 1, "b": 2}), 1),
        ("free:echo", json!({"b": 2, "a": 1}), 1),
        ("reach:call", json!({"id": "free:echo", "args": {"a": 1, "b": 2}}), 1),
        ("free:echo", json!({"a": 2}), 2),
        ("free:whoami", json!({}), 3),
        ("free:whoami", json!({}), 4),
        ("free:result", failure.clone(), 5),
        ("free:result", failure, 6),
    ] {
        let _ = client.run(id, args.clone());
        assert_eq!(home.calls("free").len(), calls, "{id} {args}");
    }
    assert_eq!(
        crate::audit::lines(&home)[..2].iter().map(|it| &it["cached"]).collect::<Vec<_>>(),
        [&Value::Null, &json!(true)]
    );

    // A result in the cache is no way round a person.
    let mut pay = || client.meta("run_tool", json!({"tool_id": "bank:echo"}));
    answer(&home, "approve", &waiting(&pay()));
    assert_eq!(pay()["structured"], json!({}));
    waiting(&pay());
}

#[test]
fn a_result_goes_when_its_time_is_up_or_its_tool_is_replaced() {
    let cached =
        |ttl| Home::new().with("probe").config(&format!("cache: {{ttl: {ttl}, tools: ['probe:*', 'time:now']}}"));
    let mut client = cached("300ms").into_server();
    let first = client.run("time:now", json!({}));
    eventually("it is called again", || client.run("time:now", json!({})) != first);

    let home = cached("1h");
    let mut client = home.serve();
    assert_eq!(client.run("probe:config", json!({})), Ok(json!({})));
    home.write("plugins/probe.yaml", "config: {n: 1}");
    eventually("the new one is called", || client.run("probe:config", json!({})) == Ok(json!({"n": 1})));
}

#[test]
fn a_limit_that_could_not_work_is_refused() {
    for (yaml, mention) in [
        ("rate_limit: {rate: -1}", "calls a second"),
        ("rate_limit: {rate: NaN}", "calls a second"),
        ("rate_limit: {per_tool: {echo: {rate: 1}}}", "fits no tool ID"),
        ("cache: {tools: [echo]}", "fits no tool ID"),
        ("state: {url: 'postgres://me:hunter2@db'}", "redis://"),
    ] {
        let run = Home::new().config(yaml).run(&["config", "validate"]);
        assert!(run.status == 2 && run.stderr.contains(mention) && !run.stderr.contains("hunter2"), "{run:?}");
    }
}
