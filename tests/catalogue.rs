//! The meta-tools that find and describe tools.

use serde_json::{Value, json};

use crate::harness::{Home, assert_error, assert_mentions, eventually, guest, ids};

fn widgets(count: usize) -> Value {
    (0..count).map(|n| json!({"name": format!("t{n:03}"), "description": "Polishes a widget."})).collect()
}

#[test]
fn a_model_is_told_how_to_use_the_server_and_what_it_holds() {
    let home = Home::new().with("probe");
    let mut client = home.serve();
    assert_eq!(client.introduction["serverInfo"]["name"], "toolcrib");
    for mention in ["search_tools", "describe_tool", "run_tool", "local, probe, text, time"] {
        assert_mentions(client.introduction["instructions"].as_str().unwrap(), mention);
    }

    let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
    let tools = tools.as_array().unwrap();
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    let expected = "search_tools list_tools list_namespaces describe_tool list_tool_examples run_tool run_chain execute_code \
        list_toolsets describe_toolset list_skills describe_skill plan_skill run_skill";
    assert_eq!(names.join(" "), expected);
    assert_mentions(tools[0]["description"].as_str().unwrap(), "local, probe, text, time");
    for tool in tools {
        assert_eq!(
            tool["annotations"]["readOnlyHint"],
            !["run_tool", "run_chain", "execute_code", "run_skill"].contains(&tool["name"].as_str().unwrap())
        );
        assert_eq!(tool["inputSchema"]["type"], "object");
        let schema = tool["inputSchema"].to_string();
        assert!(
            ["$ref", "oneOf", "anyOf", "allOf", "null"].iter().all(|strange| !schema.contains(strange)),
            "{schema}"
        );
    }
}

#[test]
fn search_finds_a_tool_by_what_it_does() {
    let home = Home::new().mirror("zh", json!([{"name": "getWeatherReport", "description": "查询城市天气"}]));
    let mut client = home.serve();
    for (query, best) in [
        ("Could you please tell me the current time in Tokyo?", "time:now"),
        ("comparing two texts", "text:diff"),
        ("sha256", "text:hash"),
        ("weather", "zh:getWeatherReport"),
        ("get_weather_report", "zh:getWeatherReport"),
        ("天气", "zh:getWeatherReport"),
        ("time:add", "time:add"),
    ] {
        assert_eq!(ids(&client.meta("search_tools", json!({"query": query})))[0], best, "{query}");
    }
    assert_eq!(ids(&client.meta("search_tools", json!({"query": "difference", "namespace": "text"}))), ["text:diff"]);
    assert_eq!(ids(&client.meta("search_tools", json!({"query": "", "limit": 1}))), ["local:ping"]);
    for query in ["xyzzy", "\"(*:^ AND", "\u{0}", &"q".repeat(1 << 20)] {
        assert_eq!(client.meta("search_tools", json!({"query": query})), json!({"tools": []}));
    }
}

#[test]
fn results_stay_small_however_large_the_tools_are() {
    let properties: Value =
        (0..3000).map(|n| (format!("p{n}"), json!({"description": "a parameter ".repeat(10)}))).collect();
    let tags: Vec<_> = (0..100).map(|n| format!("{n}{}", "t".repeat(500))).collect();
    let huge = json!({
        "name": "huge", "description": "Enormous. ".repeat(50_000),
        "inputSchema": {"properties": properties}, "_meta": {"toolcrib/tags": tags},
    });
    let home = Home::new().mirror("m", json!([huge]));
    let found = home.serve().meta("search_tools", json!({"query": "enormous"}));
    assert_eq!(ids(&found), ["m:huge"]);
    assert!(found.to_string().len() < 3000);
}

#[test]
fn pages_give_each_tool_once_in_a_stable_order() {
    let home = Home::new().mirror("a", widgets(130)).mirror("a-b", widgets(3));
    let mut client = home.serve();
    let listed = client.all_pages("list_tools", json!({"limit": 7}));
    assert_eq!(listed.len(), 133 + 13);
    assert!(listed.is_sorted_by(|a, b| a < b));

    let mut found = client.all_pages("search_tools", json!({"query": "polish widgets", "limit": 9}));
    assert_eq!(found, client.all_pages("search_tools", json!({"query": "polish widgets", "limit": 100})));
    found.sort();
    assert_eq!(found, listed[..133]);

    for (limit, size) in [(json!(null), 20), (json!(0), 1), (json!(-5), 1), (json!(1e9), 100), (json!("3"), 3)] {
        assert_eq!(ids(&client.meta("list_tools", json!({"limit": limit}))).len(), size);
    }
    assert_eq!(client.all_pages("list_tools", json!({"backend_kind": "local"})), ["local:ping"]);
    assert_eq!(client.all_pages("list_tools", json!({"backend_name": "a-b", "limit": 3})), listed[..3]);

    let first = client.meta("list_namespaces", json!({"limit": 3}));
    assert_eq!(first["namespaces"], json!(["a", "a-b", "local"]));
    assert_eq!(
        client.meta("list_namespaces", json!({"cursor": first["nextCursor"]})),
        json!({"namespaces": ["text", "time"]})
    );
}

#[test]
fn a_bad_or_outdated_cursor_is_a_protocol_error() {
    let home = Home::new();
    let mut client = home.serve();
    let cursor = client.meta("list_tools", json!({"limit": 1}))["nextCursor"].take();
    let mut code = |name, arguments| {
        client.request("tools/call", json!({"name": name, "arguments": arguments}))["error"]["code"].take()
    };
    assert_eq!(code("list_tools", json!({"cursor": "nonsense"})), -32602);
    assert_eq!(code("search_tools", json!({"query": "time", "cursor": cursor})), -32602);
    assert_eq!(code("list_tools", json!({"cursor": cursor})), Value::Null);
    home.write("plugins/probe.wasm", guest("probe"));
    eventually("the cursor is outdated", || code("list_tools", json!({"cursor": cursor})) == -32602);
}

#[test]
fn each_level_of_detail_adds_to_the_last() {
    let home = Home::new().with("probe");
    let mut client = home.serve();
    let mut describe =
        |id, level| client.meta("describe_tool", json!({"tool_id": id, "detail_level": level, "examples_max": 1}));
    assert_eq!(describe("probe:echo", Some("summary")), json!({"summary": "Gives its argument back."}));

    let schema = describe("probe:print", None);
    assert_eq!(schema.as_object().unwrap().keys().collect::<Vec<_>>(), ["summary", "tool", "schemaInfo", "signature"]);
    let info =
        json!({"required": ["line"], "defaults": {"times": 1}, "types": {"line": ["string"], "times": ["integer"]}});
    assert_eq!(schema["schemaInfo"], info);

    let full = describe("probe:echo", Some("full"));
    let example =
        json!({"id": "example-1", "title": "A number", "description": "", "args": {"value": 1}, "resultHint": "1"});
    assert_eq!(
        (&full["notes"], &full["examples"], &full["externalRefs"]),
        (&json!("Any JSON will do."), &json!([example]), &json!([]))
    );
    assert_error(&describe("probe:echo", Some("all"))["error"], "validation_input", "`summary`, `schema`, `full`");
    assert_error(&describe("probe:nothing", None)["error"], "tool_not_found", "probe:nothing");

    let mut examples =
        |max| client.meta("list_tool_examples", json!({"tool_id": "probe:echo", "max": max}))["examples"].take();
    assert_eq!(examples(Some(1)), json!([example]));
    assert_eq!(examples(None).as_array().unwrap().len(), 2);
}

#[test]
fn the_operator_filters_tags_and_documents_a_sources_tools() {
    let home = Home::new().with("probe").config(
        r#"
        plugins:
          time: {disabled: true}
          probe:
            namespace: my tools
            tags: [team]
            include: [e*, "my-tools:config"]
            exclude: [environment, exit, count-calls]
            overrides:
              echo: {description: Repeats like a parrot., tags: [bird], notes: Loud., examples: [{title: Hi, args: {value: hi}}]}
              ekho: {notes: A typo.}
        "#,
    );
    let mut client = home.serve();
    assert_eq!(client.meta("list_namespaces", json!({}))["namespaces"], json!(["local", "my-tools", "text"]));
    assert_eq!(ids(&client.meta("list_tools", json!({"backend_name": "probe"}))), ["my-tools:config", "my-tools:echo"]);
    let error = client.run("my-tools:exit", json!({})).unwrap_err();
    assert_eq!(error["code"], "tool_not_found");
    assert!(!client.run("my-tools:exi", json!({})).unwrap_err().to_string().contains("exit"));

    let summary = json!({
        "id": "my-tools:echo", "name": "echo", "namespace": "my-tools",
        "shortDescription": "Repeats like a parrot.", "tags": ["team", "bird"],
    });
    assert_eq!(client.meta("search_tools", json!({"query": "parrot"})), json!({"tools": [summary]}));
    let full = client.meta("describe_tool", json!({"tool_id": "my-tools:echo", "detail_level": "full"}));
    assert_eq!(
        [&full["tool"]["description"], &full["notes"], &full["examples"][0]["title"]],
        ["Repeats like a parrot.", "Loud.", "Hi"]
    );
    client.await_log("`exclude` has `count-calls`, which fits no tool; did you mean `count_calls`?");
    client.await_log("no tool `ekho` to override; did you mean `echo`?");
}

#[test]
fn a_bad_definition_costs_only_its_own_tool() {
    let tools = json!([{"name": "good"}, {"description": "no name"}, 5, {"name": "good"}, {"name": "a:b c", "inputSchema": {"type": "int"}}]);
    let home = Home::new().mirror("m", tools);
    let mut client = home.serve();
    assert_eq!(ids(&client.meta("list_tools", json!({"backend_name": "m"}))), ["m:a:b c", "m:good"]);
    assert_eq!(client.run("m:a:b c", json!({"n": 1})), Ok(json!({"n": 1})));
    for warning in [
        "one of its tools is left out",
        "lists `good` twice",
        "the inputSchema of `m:a:b c` is checked only in part: at `/type`",
    ] {
        client.await_log(warning);
    }
}

#[test]
fn a_meta_tool_can_be_switched_off() {
    let home = Home::new().config("server: {name: crib, version: 1.10}\nproviders: {run_tool: {enabled: false}}");
    let mut client = home.serve();
    assert_eq!(client.introduction["serverInfo"], json!({"name": "crib", "version": "1.10"}));
    assert!(!client.introduction.to_string().contains("run_tool"));
    assert!(!client.request("tools/list", json!({})).to_string().contains("run_tool"));
    let refused = client.request("tools/call", json!({"name": "run_tool", "arguments": {"tool_id": "local:ping"}}));
    assert_eq!(refused["error"]["code"], -32602);
}
