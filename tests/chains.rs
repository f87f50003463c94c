//! `run_chain`.

use serde_json::{Value, json};

use crate::harness::{Home, assert_error};

fn home() -> Home {
    Home::with_untidy(json!({}), json!({})).with("probe")
}

#[test]
fn results_feed_later_steps_exactly() {
    let steps = json!([
        {"tool_id": "probe:echo", "args": r#"{"value": {"n": 9007199254740993}}"#, "bind": null},
        {"tool_id": "up:echo", "args": {"text": "previous.n"}, "use_previous": true},
        {"tool_id": "up:echo", "args": {"n": 0}, "bind": {"n": "steps[0].n + 1", "keys": "previous.map(k, k)"}},
    ]);
    let result = home().into_server().meta("run_chain", json!({"steps": steps}));
    assert_eq!(
        result["results"][1]["structured"],
        json!({"text": "previous.n", "previous": {"n": 9007199254740993_u64}})
    );
    assert_eq!(result["final"], json!({"n": 9007199254740994_u64, "keys": ["text", "previous"]}));
    let first = json!({"tool_id": "probe:echo", "structured": {"n": 9007199254740993_u64}, "backend": {"kind": "provider", "providerId": "probe"}});
    assert_eq!(result["results"][0], first);
}

#[test]
fn definitions_and_backends_come_on_request() {
    let input = json!({"steps": [{"tool_id": "local:ping"}], "include_backends": false, "include_tools": true});
    let step = Home::new().into_server().meta("run_chain", input)["results"][0].take();
    assert_eq!((&step["tool"]["name"], &step["backend"]), (&json!("ping"), &Value::Null));
}

#[test]
fn nothing_runs_unless_every_step_could() {
    let home = home();
    let mut client = home.serve();
    let first = json!({"tool_id": "up:echo"});
    for (second, code, mention) in [
        (json!({"tool_id": "probe:ecko"}), "tool_not_found", "`probe:echo`"),
        (json!({"tool_id": "probe:echo", "bind": {"value": "previous."}}), "validation_input", "`bind.value`"),
        (json!({"tool_id": "probe:echo", "bind": {"value": "prev.n"}}), "validation_input", "there is no `prev`"),
        (json!({"tool_id": "probe:echo", "bind": {"value": "1+".repeat(3000)}}), "validation_input", "longer"),
    ] {
        let error = client.meta("run_chain", json!({"steps": [first, second]}))["error"].take();
        assert_error(&error, code, mention);
        assert_eq!(error["step_index"], 1);
    }
    assert_eq!(client.meta("run_chain", json!({"steps": vec![first; 9]}))["error"]["details"]["limit"], "steps");
    assert_error(&client.meta("run_chain", json!({"steps": []}))["error"], "validation_input", "at least one");
    assert!(home.received("up", "tools/call").is_empty());
}

#[test]
fn a_chain_stops_at_its_first_failure_and_gives_what_it_has() {
    let home = home();
    let mut client = home.serve();
    for (second, code) in [
        (json!({"tool_id": "probe:fail", "args": {"code": "rate_limited"}}), "rate_limited"),
        (json!({"tool_id": "probe:echo", "bind": {"value": "previous.missing"}}), "validation_input"),
    ] {
        let result =
            client.meta("run_chain", json!({"steps": [{"tool_id": "local:ping"}, second, {"tool_id": "up:echo"}]}));
        assert_error(&result["error"], "chain_step_failed", code);
        assert_eq!((&result["error"]["step_index"], &result["error"]["retryable"]), (&json!(1), &json!(false)));
        assert_eq!(result["results"][0]["structured"]["message"], "pong");
        assert_eq!((&result["results"][1]["error"]["code"], &result["results"][2]), (&json!(code), &Value::Null));
    }
    assert!(home.received("up", "tools/call").is_empty());
}
