//! `run_tool`.

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_error, assert_mentions};

fn probe() -> (Client, Home) {
    let home = Home::new().with("probe");
    (home.serve(), home)
}

#[test]
fn ping_and_the_built_ins_work_with_no_config() {
    let home = Home::new();
    let mut client = home.serve();
    assert_eq!(client.run("local:ping", json!({})), Ok(json!({"message": "pong"})));

    let tools = crate::harness::ids(&client.meta("list_tools", json!({"backend_kind": "provider"})));
    assert_eq!(tools.len(), 12);
    for id in tools {
        let examples = client.meta("list_tool_examples", json!({"tool_id": id}));
        let example = &examples["examples"][0];
        let result = client.run(&id, example["args"].clone()).unwrap();
        if let Ok(declared) = serde_json::from_str::<Value>(example["resultHint"].as_str().unwrap()) {
            assert_eq!(result, declared, "{id}");
        }
    }
}

#[test]
fn values_pass_unchanged() {
    let (mut client, home) = probe();
    let text = r#"{"z":9007199254740993,"max":18446744073709551615,"min":-9223372036854775808,"f":0.1,"a":["ž😀\u0000",null]}"#;
    let value: Value = serde_json::from_str(text).unwrap();
    let args = json!({"value": value});
    for input in [
        json!({"tool_id": "probe:echo", "args": args}),
        json!({"tool_id": "probe:echo", "args": args.to_string()}),
        json!({"tool_id": "probe:echo", "args": {"value": [value]}, "select": "result[0]"}),
    ] {
        assert_eq!(client.meta("run_tool", input)["structured"].to_string(), text);
    }
    assert_eq!(home.run(&["call", "probe:echo", &args.to_string()]).json().to_string(), text);
    assert_eq!(home.run(&["call", "probe:echo", "value=9007199254740993"]).stdout, "9007199254740993\n");
}

#[test]
fn null_means_absent_in_a_meta_tools_own_fields_only() {
    let (mut client, _home) = probe();
    let input = json!({"tool_id": "probe:echo", "args": {"value": null}, "select": null, "stream": null, "backend_override": null});
    let result = client.meta("run_tool", input);
    assert_eq!(result.as_object().unwrap().keys().collect::<Vec<_>>(), ["structured", "durationMs"]);
    assert_eq!(result["structured"], Value::Null);
}

#[test]
fn each_call_has_a_fresh_instance() {
    let (mut client, _home) = probe();
    assert_eq!([(); 3].map(|()| client.run("probe:count_calls", json!({})).unwrap()), [1, 1, 1]);
}

#[test]
fn the_definition_backend_and_raw_result_come_on_request() {
    let (mut client, _home) = probe();
    let input =
        json!({"tool_id": "probe:picture", "include_tool": true, "include_backend": true, "include_mcp_result": true});
    let result = client.meta("run_tool", input.clone());
    let image = json!({"type": "image", "data": "cGl4ZWxz", "mimeType": "image/png"});
    assert_eq!(result["tool"]["name"], "picture");
    assert_eq!(result["backend"], json!({"kind": "provider", "providerId": "probe"}));
    assert_eq!(result["mcpResult"], json!({"content": [image], "structuredContent": "attached"}));
    assert_eq!(
        client.request("tools/call", json!({"name": "run_tool", "arguments": input}))["result"]["content"][1],
        image
    );
}

#[test]
fn an_error_says_what_failed_where_and_how_to_correct_it() {
    let (mut client, _home) = probe();
    let missing = client.run("probe:ecko", json!({})).unwrap_err();
    assert_error(&missing, "tool_not_found", "Did you mean `probe:echo`");
    assert_eq!(
        (&missing["tool_id"], &missing["op"], &missing["retryable"]),
        (&json!("probe:ecko"), &json!("resolve"), &json!(false))
    );
    for wrong in ["echo", "probe__echo", "probe.echo", "prob:echo"] {
        assert_error(&client.run(wrong, json!({})).unwrap_err(), "tool_not_found", "`probe:echo`");
    }

    let invalid = client.run("probe:narrate", json!({"words": ["a", 2], "extra": 1})).unwrap_err();
    assert_error(&invalid, "validation_input", r#"args/words/1: 2 is not of type "string""#);
    assert_error(&invalid, "validation_input", "extra");
    assert_eq!(invalid["backend_kind"], "provider");

    for (input, mention) in [
        (json!({}), "tool_id"),
        (json!({"tool_id": 5}), "`tool_id`"),
        (json!({"tool_id": "probe:echo", "value": 1}), "unknown field `value`"),
        (json!({"tool_id": "probe:echo", "args": "[1]"}), "`args` must be an object"),
        (json!({"tool_id": "probe:echo", "args": [1]}), "`args` must be an object"),
    ] {
        assert_error(&client.meta("run_tool", input)["error"], "validation_input", mention);
    }
}

#[test]
fn a_plugin_keeps_its_error_code_unless_that_is_the_hosts_to_give() {
    let (mut client, _home) = probe();
    let mut fail = |code| client.run("probe:fail", json!({"code": code})).unwrap_err();
    assert_error(&fail("permission_denied"), "permission_denied", "it was asked to fail");
    for forged in ["confirmation_required", "internal", "not_a_code"] {
        let error = fail(forged);
        assert_error(&error, "execution_failed", "it was asked to fail");
        assert_eq!(error["details"], json!({"asked": true, "code": forged}));
    }
}

#[test]
fn a_trap_is_explained_and_the_next_call_works() {
    let (mut client, _home) = probe();
    let panic = client.run("probe:panic", json!({})).unwrap_err();
    assert_error(&panic, "execution_failed", "the probe panicked");
    assert_error(&panic, "execution_failed", "probe/src/lib.rs:");
    assert_error(&client.run("probe:exit", json!({})).unwrap_err(), "execution_failed", "exited with status 1");
    assert_eq!(client.run("probe:echo", json!({"value": 1})), Ok(json!(1)));
}

#[test]
fn a_result_that_is_not_mcp_is_an_error() {
    let home = Home::new().with("mirror");
    let mut client = home.serve();
    let mut raw = |text: &str| client.run("mirror:raw", json!({"text": text}));
    assert_eq!(raw(r#"{"content": [{"type": "text", "text": "[1]"}, {"type": "hologram"}]}"#), Ok(json!([1])));
    assert_error(
        &raw(r#"{"isError": true, "content": [{"type": "text", "text": "no"}]}"#).unwrap_err(),
        "execution_failed",
        "no",
    );
    for text in ["", "5", r#"{"value": 1}"#, r#"{"structuredContent": NaN}"#, &"[".repeat(100_000)] {
        assert_error(&raw(text).unwrap_err(), "execution_failed", "not the JSON object of an MCP tool result");
    }
}

#[test]
fn a_recursive_schema_is_described_unchanged_and_validation_ends() {
    let definition = json!({
        "name": "tree",
        "x-unknown": {"z": 1, "a": 2},
        "inputSchema": {
            "type": "object",
            "definitions": {"label": {"type": "string"}},
            "$defs": {"node": {
                "properties": {"label": {"$ref": "#/definitions/label"}, "children": {"items": {"$ref": "#/$defs/node"}}},
                "additionalProperties": false,
            }},
            "properties": {"root": {"$ref": "#/$defs/node"}, "title": {"$ref": "#/definitions/label"}},
        },
        "outputSchema": {"required": ["title"]},
    });
    let home = Home::new().mirror("m", json!([definition]));
    let mut client = home.serve();
    let described = client.meta("describe_tool", json!({"tool_id": "m:tree"}));
    assert_eq!(described["tool"].to_string(), definition.to_string());
    assert_eq!(described["schemaInfo"]["types"]["title"], json!(["string"]));

    let tree = |leaf| (0..40).fold(leaf, |child, _| json!({"children": [child]}));
    let good = json!({"title": "t", "root": tree(json!({"label": "leaf"}))});
    assert_eq!(client.run("m:tree", good.clone()), Ok(good));
    assert_error(
        &client.run("m:tree", json!({"root": tree(json!({"colour": 1}))})).unwrap_err(),
        "validation_input",
        "colour",
    );
    assert_error(&client.run("m:tree", json!({})).unwrap_err(), "validation_output", "title");
}

#[test]
fn select_narrows_a_result_and_never_loses_one() {
    let (mut client, _home) = probe();
    let value = json!({"items": [{"n": 1}, {"n": 2}]});
    let mut select =
        |tool, select| client.meta("run_tool", json!({"tool_id": tool, "args": {"value": value}, "select": select}));
    assert_eq!(select("probe:echo", "result.items.map(i, i.n + 1)")["structured"], json!([2, 3]));

    let failed = select("probe:echo", "result.missing");
    assert_eq!(failed["structured"], value);
    assert_mentions(failed["note"].as_str().unwrap(), "missing");
    // Had it run, this tool would have failed in another way.
    assert_error(&select("probe:panic", "result.(")["error"], "validation_input", "`select` is not valid CEL");
}

#[test]
fn progress_and_partial_output_come_in_order_before_the_result() {
    let (mut client, _home) = probe();
    let words: Vec<_> = (0..100).map(|n| format!("w{n}")).collect();
    for stream in [true, false] {
        let arguments = json!({"tool_id": "probe:narrate", "args": {"words": words}, "stream": stream});
        let id = client
            .send("tools/call", json!({"name": "run_tool", "arguments": arguments, "_meta": {"progressToken": "p"}}));
        assert_eq!(client.outcome(id), Ok(json!(words.concat())));

        let notifications: Vec<_> = client.backlog.drain(..).map(|mut it| it["params"].take()).collect();
        assert!(notifications.iter().all(|it| it["progressToken"] == "p" && it["total"] == 100.0));
        assert!(notifications.is_sorted_by(|a, b| a["progress"].as_f64() < b["progress"].as_f64()));
        let messages: Vec<_> = notifications.iter().filter_map(|it| it["message"].as_str()).collect();
        assert_eq!(messages, if stream { &words[..] } else { &[] });
        assert_eq!(notifications.len() - messages.len(), 100);
    }
    let without_token =
        client.meta("run_tool", json!({"tool_id": "probe:narrate", "args": {"words": []}, "stream": true}));
    assert_error(&without_token["error"], "stream_not_supported", "progressToken");
}

#[test]
fn backend_override_picks_among_sources_that_share_a_namespace() {
    let settings = |who| format!("{{component: probe.wasm, namespace: probe, config: {{who: {who}}}}}");
    let home = Home::new()
        .with("probe")
        .file("plugins/probe.yaml", settings("probe"))
        .file("plugins/twin.yaml", settings("twin"));
    let mut client = home.serve();
    let mut run = |wanted| client.meta("run_tool", json!({"tool_id": "probe:config", "backend_override": wanted}));
    assert_eq!(run(json!({"kind": "provider", "providerId": "twin"}))["structured"]["who"], "twin");
    assert_eq!(run(json!({"kind": "provider"}))["structured"]["who"], "probe");
    assert_error(&run(json!({"kind": "mcp"}))["error"], "backend_override_no_match", "plugin `twin`");
    for invalid in [
        json!({"kind": "docker"}),
        json!({"providerId": "twin"}),
        json!({"kind": "mcp", "providerId": "twin"}),
        json!(1),
    ] {
        assert_eq!(run(invalid)["error"]["code"], "backend_override_invalid");
    }
}
