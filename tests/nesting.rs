//! Plugins that call tools.

use serde_json::{Value, json};

use crate::harness::{Home, assert_error};

fn reach(settings: &str) -> Home {
    Home::new().with("probe").with("reach").file("plugins/reach.yaml", settings)
}

#[test]
fn a_plugin_sees_and_calls_only_the_tools_that_it_is_granted() {
    let home = reach("allow: {tools: ['probe:e*', 'time:now']}").file("plugins/probe.yaml", "exclude: [exit]");
    let mut client = home.serve();
    let mut call = |id, args: Value| client.run("reach:call", json!({"id": id, "args": args}));
    assert_eq!(call("probe:echo", json!({"value": 9007199254740993_u64})), Ok(json!(9007199254740993_u64)));
    assert_error(&call("probe:echo", json!({"valu": 1})).unwrap_err(), "validation_input", "valu");
    assert_error(&call("probe:exit", json!({})).unwrap_err(), "execution_failed", "no tool `probe:exit`");
    assert!(!call("probe:eonfig", json!({})).unwrap_err().to_string().contains("probe:config"));
    assert_error(&call("probe:config", json!({})).unwrap_err(), "permission_denied", "probe:config");
    client.await_log(r#"allow: {tools: ["probe:config"]}"#);

    let seen = json!({"namespaces": ["probe", "time"], "found": ["probe:echo"], "summary": "Gives its argument back."});
    assert_eq!(client.run("reach:look_around", json!({"query": "argument config"})), Ok(seen));
    assert_eq!(
        reach("").serve().run("reach:look_around", json!({"query": "time"})).unwrap_err()["code"],
        "permission_denied"
    );
}

#[test]
fn a_plugin_never_has_more_tools_than_the_one_that_called_it() {
    let home = reach("allow: {tools: ['*']}")
        .file("plugins/narrow.yaml", "{component: reach.wasm, allow: {tools: ['reach:*', 'time:*']}}");
    let mut client = home.serve();
    let mut by_way_of_narrow = |id| client.run("narrow:call", json!({"id": "reach:call", "args": {"id": id}}));
    assert!(by_way_of_narrow("time:now").is_ok());
    assert_error(&by_way_of_narrow("local:ping").unwrap_err(), "execution_failed", "no tool `local:ping`");
    assert!(client.run("reach:call", json!({"id": "local:ping"})).is_ok());
}

#[test]
fn a_plugin_that_calls_itself_ends_at_the_depth_limit_and_never_waits_for_itself() {
    for settings in ["limits: {concurrency: 1, queue: 0}", "instance: kept"] {
        let home = reach(&format!("allow: {{tools: ['*']}}\n{settings}"));
        let mut client = home.serve();
        let error = client.run("reach:call_self", json!({})).unwrap_err();
        assert_eq!(
            (&error["code"], &error["details"]["limit"]),
            (&json!("limit_exceeded"), &json!("depth")),
            "{error}"
        );
        assert!(client.run("reach:call", json!({"id": "local:ping"})).is_ok());
    }
}

#[test]
fn the_calls_of_one_request_share_a_budget() {
    let home = reach("allow: {tools: ['*']}").config("execution: {max_tool_calls: 3}");
    let mut client = home.serve();
    for _ in 0..2 {
        let outcomes =
            client.run("reach:call_all", json!({"id": "probe:echo", "each": vec![json!({"value": 1}); 5]})).unwrap();
        assert_eq!(outcomes.as_array().unwrap().iter().filter(|it| *it == "limit_exceeded").count(), 2, "{outcomes}");
    }
    let flood = client.run("reach:call_all", json!({"id": "local:ping", "each": vec![json!({}); 1000]})).unwrap_err();
    assert_eq!(flood["details"]["limit"], "handles");
}

#[test]
fn started_calls_overlap_and_each_outcome_finds_its_call() {
    // Neither request is answered until both have come.
    let both = std::sync::Barrier::new(2);
    let web = crate::harness::Web::new(move |request| {
        both.wait();
        crate::harness::respond(200, &[], &request.line)
    });
    let home = reach(&format!("allow: {{tools: ['*'], http: ['{}']}}", web.origin));
    let each = json!([{"url": format!("{}/a", web.origin)}, {}, {"url": format!("{}/b", web.origin)}]);
    let outcomes = home.serve().run("reach:call_all", json!({"id": "reach:request", "each": each}));
    assert_eq!(outcomes, Ok(json!(["GET /a", "validation_input", "GET /b"])));
}

#[test]
fn a_nested_call_ends_with_its_parents_time() {
    let home = reach("{allow: {tools: ['*']}, limits: {timeout: 300ms}}")
        .file("plugins/probe.yaml", "limits: {timeout: 1h, concurrency: 1}");
    let mut client = home.serve();
    assert_error(&client.run("reach:call", json!({"id": "probe:spin"})).unwrap_err(), "timeout", "300ms");
    // The spinner held the plugin's only turn.
    assert_eq!(client.run("probe:echo", json!({"value": 1})), Ok(json!(1)));
}

#[test]
fn a_kept_instance_has_neither_the_outcomes_nor_the_tickets_of_its_last_call() {
    let home =
        Home::new().with("probe").with("reach").file("plugins/reach.yaml", "{instance: kept, allow: {tools: '*'}}");
    let mut client = home.serve();
    let [first, second] =
        [(); 2].map(|()| client.run("reach:abandon", json!({"id": "local:ping", "slower": "probe:sleep"})).unwrap());
    assert!(first[0] != second[0] && second[1] == false, "{first} {second}");
}
