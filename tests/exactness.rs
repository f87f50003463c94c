//! A call's numbers arrive with all their digits, and a result's text arrives beside its data.

use serde_json::{Value, json};

use crate::harness::{Home, assert_error, assert_mentions, run_tool, untidy, with};

const AMOUNT: &str = "20000000000000000001";
const PRICE: &str = "0.1234567890123456789012";

fn numbers() -> Value {
    serde_json::from_str(&format!(r#"{{"amount":{AMOUNT},"price":{PRICE}}}"#)).unwrap()
}

/// Its upstream is in Python, which keeps long integers and rounds long decimals.
fn home(more: Value) -> Home {
    let config =
        json!({"mcpServers": {"up": untidy("up", json!({}))}, "plugins": {"reach": {"allow": {"tools": "*"}}}});
    Home::with_engines().with("probe").with("reach").config(&with(config, more).to_string())
}

#[test]
fn an_upstream_gets_every_digit_by_every_route() {
    let args = json!({"amount": numbers()["amount"]});
    let skill =
        json!({"name": "pay", "description": "Pays.", "steps": [{"id": "a", "tool_id": "up:echo", "inputs": args}]});
    let home = home(json!({"expose": {"direct": ["up:*"]}, "skills": [skill]}));
    let mut client = home.serve();

    assert_eq!(client.run("up:echo", args.clone()), Ok(args.clone()));
    client.request("tools/call", json!({"name": "up__echo", "arguments": args}));
    client.meta("run_tool", json!({"tool_id": "up:echo", "args": args.to_string()}));
    client.run("reach:call", json!({"id": "up:echo", "args": args})).unwrap();
    client.meta("run_skill", json!({"skill_id": "skill:pay"}));
    let second = json!({"tool_id": "up:echo", "bind": {"amount": "previous.amount"}});
    client.meta("run_chain", json!({"steps": [{"tool_id": "up:echo", "args": args}, second]}));
    home.run(&["call", "up:echo", &format!("amount={AMOUNT}")]);
    assert_eq!(home.calls("up"), vec![args; 8]);
}

#[test]
fn a_plugin_a_built_in_and_a_plugins_config_keep_every_digit() {
    let home = home(json!({})).file("plugins/probe.yaml", format!("config:\n  amount: {AMOUNT}\n  price: {PRICE}"));
    let mut client = home.serve();
    assert_eq!(client.run("probe:echo", json!({"value": numbers()})), Ok(numbers()));
    assert_eq!(client.run("probe:config", json!({})), Ok(numbers()));
    let found = client.run("text:json_query", json!({"json": numbers().to_string(), "path": "$.*"})).unwrap();
    assert_eq!(found.to_string(), format!("[{AMOUNT},{PRICE}]"));
}

#[test]
fn a_number_that_would_be_rounded_is_refused() {
    let mut client = home(json!({})).into_server();
    let sum = json!({"tool_id": "probe:echo", "args": {"value": numbers()}, "select": "result.amount + 1"});
    let result = client.meta("run_tool", sum);
    assert!(result["structured"].is_null() || result["structured"]["amount"] == numbers()["amount"], "{result}");
    assert_mentions(&result.to_string(), AMOUNT);

    let call = run_tool("up:echo", json!({"amount": "NOT-A-NUMBER"})).to_string().replace(r#""NOT-A-NUMBER""#, "NaN");
    client.write(format!(r#"{{"jsonrpc":"2.0","id":"nan","method":"tools/call","params":{call}}}"#) + "\n");
    assert!(client.receive(|message| message["error"].is_object())["result"].is_null());
}

#[test]
fn a_long_number_does_not_get_past_a_rule_about_the_double_next_to_it() {
    let home = home(json!({"confirmation": {"when": "args.port == 22"}}));
    let mut client = home.serve_mute(&[]);
    let port: Value = serde_json::from_str(r#"{"port": 22.0000000000000000001}"#).unwrap();
    assert_eq!(client.run("up:echo", port).unwrap_err()["code"], "confirmation_required");
    client.run("up:echo", json!({"port": numbers()["amount"]})).unwrap();
}

#[test]
fn a_bound_is_checked_with_every_digit() {
    let schema =
        json!({"type": "object", "properties": {"amount": {"type": "integer", "maximum": numbers()["amount"]}}});
    let home = home(json!({})).file("up.tools.json", json!([{"name": "pay", "inputSchema": schema}]).to_string());
    let mut client = home.serve();
    client.run("up:pay", json!({"amount": numbers()["amount"]})).unwrap();
    let more: Value = serde_json::from_str(r#"{"amount":20000000000000000002}"#).unwrap();
    assert_error(&client.run("up:pay", more).unwrap_err(), "validation_input", "amount");
}

#[test]
fn text_that_says_more_than_the_data_reaches_the_caller_by_every_route() {
    const REMARK: &str = "Only 2 of 900 rows are shown.";
    let rows = json!({"rows": [1, 2]});
    let blocks = json!([{"type": "text", "text": format!("{rows:#}")}, {"type": "text", "text": REMARK}]);
    let args = json!({"result": {"content": blocks, "structuredContent": rows}});
    let home = home(json!({"expose": {"direct": ["up:*"]}}));
    let mut client = home.serve();

    let result = client.meta("run_tool", json!({"tool_id": "up:result", "args": args}));
    assert_eq!((&result["structured"], &result["text"]), (&rows, &json!(REMARK)));
    for answer in [
        client.request("tools/call", json!({"name": "up__result", "arguments": args})),
        client.meta("run_chain", json!({"steps": [{"tool_id": "up:result", "args": args}]})),
        client.exec("js", &format!("(await tools.call('up:result', {args})).rows")),
        client.meta("run_tool", json!({"tool_id": "reach:call", "args": {"id": "up:result", "args": args}})),
        client.exec("js", &format!("await tools.call('reach:call', {{id: 'up:result', args: {args}}})")),
    ] {
        assert_mentions(&answer.to_string(), REMARK);
    }
    let run = home.run(&["call", "up:result", &args.to_string()]);
    assert_eq!(run.json(), rows);
    assert_mentions(&run.stderr, REMARK);

    assert_eq!(client.meta("run_tool", json!({"tool_id": "up:echo", "args": rows})).get("text"), None);
}

#[test]
fn the_caller_hears_of_what_a_script_or_a_skill_did_not_get() {
    let home = home(json!({}));
    let mut client = home.serve();
    let image = json!({"result": {"content": [{"type": "image", "data": "aGk=", "mimeType": "image/png"}]}});
    for code in [
        format!("await tools.call('up:result', {image})"),
        format!("await tools.chain([{{tool_id: 'up:result', args: {image}}}])"),
    ] {
        assert_mentions(client.exec("js", &code)["text"].as_str().unwrap(), "1 image(s) or other block(s) left out");
    }

    let home = home.config(&json!({"mcpServers": {"up": untidy("up", json!({"remark": "Cut short."}))}}).to_string());
    let home = home.file("plugins/reach.yaml", "allow: {tools: '*'}");
    let result = home.serve().meta("run_skill", json!({"skill_id": "skill:relay", "input": {"ids": ["up:echo"]}}));
    assert_eq!(result["text"], "up:echo: Cut short.");
}

#[test]
fn the_time_is_the_machines_unless_a_zone_is_given() {
    for zone in ["Asia/Tokyo", ":/usr/share/zoneinfo/Asia/Tokyo", "JST-9"] {
        let home = Home::new().env("TZ", zone);
        assert!(home.run(&["call", "time:now"]).json()["datetime"].as_str().unwrap().ends_with("+09:00"), "{zone}");
        assert_eq!(home.run(&["call", "time:now", "timezone=UTC"]).json()["timezone"], "UTC");
    }
    assert_mentions(&Home::new().env("TZ", "Mars/Olympus").run(&["call", "time:now"]).stderr, "`Mars/Olympus`");
}
