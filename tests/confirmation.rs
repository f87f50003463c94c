//! Asking a person: when, in which ways, and what an approval is good for.

use std::thread;

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_error, assert_mentions, eventually, run_tool, stateless, untidy, with};

/// The upstreams `free`, and `bank`, whose every call is asked about. `reach` may call both.
pub fn config(more: Value) -> String {
    let bank = with(untidy("bank", json!({})), json!({"require_confirmation": true}));
    let usual = json!({"mcpServers": {"free": untidy("free", json!({})), "bank": bank}, "plugins": {"reach": {"allow": {"tools": "*"}}}});
    with(usual, more).to_string()
}

pub fn home(more: Value) -> Home {
    Home::with_engines().with("reach").config(&config(more))
}

/// The ID that a result waits under.
#[track_caller]
pub fn waiting(result: &Value) -> String {
    assert_eq!(result["error"]["code"], "confirmation_required", "{result}");
    result["error"]["details"]["approval_id"].as_str().unwrap().into()
}

#[track_caller]
pub fn answer(home: &Home, verb: &str, id: &str) {
    let run = home.run(&["approvals", verb, id, "--yes"]);
    assert_eq!(run.status, 0, "{run:?}");
}

#[track_caller]
pub fn assert_denied(result: &Value, reason: &str) {
    let error = &result["error"];
    assert_eq!(
        (&error["code"], &error["details"]["reason"]),
        (&json!("confirmation_denied"), &json!(reason)),
        "{result}"
    );
}

fn pay(client: &mut Client, sum: u64) -> Value {
    client.meta("run_tool", json!({"tool_id": "bank:echo", "args": {"sum": sum, "to": "x"}}))
}

#[test]
fn an_approval_serves_once_and_for_its_own_arguments() {
    let home = home(json!({}));
    let mut client = home.serve_mute(&[]);
    let first = pay(&mut client, 1);
    let id = waiting(&first);
    assert!(!first.to_string().contains("toolcrib approvals"));
    client.await_log(&format!("toolcrib approvals approve {id}"));
    assert_eq!(waiting(&pay(&mut client, 1)), id);
    assert_eq!(waiting(&client.meta("run_tool", json!({"resume": id}))), id);
    let listed = home.run(&["approvals", "list", "--json"]).json()["approvals"].take();
    assert_eq!(
        (&listed[0]["id"], &listed[0]["args"], &listed[1]),
        (&json!(id), &json!({"sum": 1, "to": "x"}), &Value::Null)
    );

    answer(&home, "approve", &id);
    assert_ne!(waiting(&pay(&mut client, 2)), id);
    assert!(home.calls("bank").is_empty());
    let again = json!({"args": r#"{"to": "x", "sum": 1}"#, "tool_id": "bank:echo", "select": "result.sum"});
    assert_eq!(client.meta("run_tool", again)["structured"], 1);
    assert_ne!(waiting(&pay(&mut client, 1)), id);
    assert_denied(&client.meta("run_tool", json!({"resume": id})), "used");
    assert_eq!((home.run(&["approvals", "approve", &id, "--yes"]).status, home.calls("bank").len()), (1, 1));
}

#[test]
fn resume_runs_what_was_approved_whatever_comes_with_it() {
    let home = home(json!({}));
    let mut client = home.serve_mute(&[]);
    let id = waiting(&pay(&mut client, 1));
    answer(&home, "approve", &id);
    assert_denied(&client.meta("run_tool", json!({"resume": "0".repeat(32), "tool_id": "free:echo"})), "unknown");
    assert_error(&client.meta("run_chain", json!({"resume": id}))["error"], "validation_input", "run_tool");
    let resumed =
        client.meta("run_tool", json!({"resume": id, "tool_id": "bank:echo", "args": {"sum": 999}, "what": 1}));
    assert_eq!(resumed["structured"]["sum"], 1);
    assert_eq!((home.calls("bank").len(), home.calls("free").len()), (1, 0));
}

#[test]
fn a_denial_holds_and_an_approval_expires() {
    let home = home(json!({}));
    let mut client = home.serve_mute(&[]);
    let id = waiting(&pay(&mut client, 1));
    answer(&home, "approve", &id);
    answer(&home, "deny", &id);
    assert_denied(&pay(&mut client, 1), "denied");
    assert_denied(&client.meta("run_tool", json!({"resume": id})), "denied");

    home.write("config.yaml", config(json!({"confirmation": {"expires": "1ms"}})));
    let mut client = home.serve_mute(&[]);
    let result = pay(&mut client, 2);
    let id = result["error"]["details"]["approval_id"].as_str().unwrap();
    eventually("it expires", || home.run(&["approvals", "list", "--json"]).json()["approvals"] == json!([]));
    assert_mentions(&home.run(&["approvals", "approve", id, "--yes"]).stderr, "expired");
    assert_denied(&client.meta("run_tool", json!({"resume": id})), "expired");
    assert!(home.calls("bank").is_empty());
}

#[test]
fn the_arguments_of_a_question_that_nobody_answers_are_erased_when_it_expires() {
    let home = home(json!({"confirmation": {"expires": "2s"}}));
    let mut client = home.serve_mute(&[]);
    let is_stored = || home.shell("grep -rq a-private-remark state").status == 0;
    waiting(&client.meta("run_tool", json!({"tool_id": "bank:echo", "args": {"note": "a-private-remark"}})));
    assert!(is_stored());
    eventually("they are erased", || !is_stored());
}

#[test]
fn of_many_requests_in_many_servers_under_one_approval_exactly_one_runs() {
    let home = home(json!({}));
    let mut servers = [(); 3].map(|()| home.serve_mute(&[]));
    let chain = json!({"steps": [{"tool_id": "bank:echo"}, {"tool_id": "free:echo"}]});
    for (round, (meta_tool, input)) in
        [("run_tool", json!({"tool_id": "bank:echo"})), ("run_chain", chain)].into_iter().enumerate()
    {
        let ids = servers.each_mut().map(|server| waiting(&server.meta(meta_tool, input.clone())));
        answer(&home, "approve", &ids[0]);
        let race = |server: &mut Client| {
            let resume = json!({"resume": ids[0]});
            let inputs = [&input, &resume].repeat(6);
            let sent: Vec<_> = inputs
                .iter()
                .map(|it| server.send("tools/call", json!({"name": meta_tool, "arguments": it})))
                .collect();
            sent.into_iter().filter(|&id| server.result(meta_tool, id)["error"].is_null()).count()
        };
        let ran = thread::scope(|scope| {
            servers.each_mut().map(|server| scope.spawn(|| race(server))).map(|it| it.join().unwrap())
        });
        assert_eq!((ran.iter().sum::<usize>(), home.calls("bank").len()), (1, round + 1));
    }
    assert_eq!(home.calls("free").len(), 1);
}

#[test]
fn waiting_approvals_are_bounded() {
    let home = home(json!({}));
    let mut client = home.serve_mute(&[]);
    let ids: Vec<_> = (0..100).map(|sum| waiting(&pay(&mut client, sum))).collect();
    assert_eq!(pay(&mut client, 100)["error"]["details"]["limit"], "approvals");
    answer(&home, "deny", &ids[0]);
    waiting(&pay(&mut client, 100));
}

#[test]
fn a_client_that_can_ask_its_user_is_asked_off_the_clock() {
    let home = home(json!({"execution": {"timeout": "1s"}}));
    let mut client = home.serve();
    let args = json!({"to": "a\u{202e}\u{1b}[2J\u{e0041}\nTool: other", "long": "x".repeat(10_000)});
    for (action, runs) in [("decline", 0), ("cancel", 0), ("accept", 1)] {
        let id = client.start("bank:echo", args.clone());
        let question = client.receive(|message| message["method"] == "elicitation/create");
        thread::sleep(std::time::Duration::from_millis(1200 * runs as u64));
        client.backlog.push(question);
        let message =
            client.answer("elicitation/create", json!({"action": action}))["message"].as_str().unwrap().to_owned();
        assert_eq!(
            serde_json::from_str::<Value>(message.split_once("Tool: bank:echo\nArguments: ").unwrap().1).unwrap(),
            args
        );
        assert!(message.is_ascii() && !message.contains('\u{1b}'));
        assert_eq!(
            client.outcome(id).map_err(|error| error["code"].clone()),
            if runs == 1 { Ok(args.clone()) } else { Err(json!("confirmation_denied")) }
        );
        assert_eq!(home.calls("bank").len(), runs);
    }
}

#[test]
fn a_users_refusal_stands_though_an_operator_approved_while_the_question_was_open() {
    let home = home(json!({}));
    let mut client = home.serve();
    let script =
        json!({"name": "execute_code", "arguments": {"language": "js", "code": "await tools.call('bank:echo')"}});
    // A client that cannot be asked has left it waiting, where an operator sees it.
    let approval = waiting(&home.serve_mute(&[]).meta("execute_code", script["arguments"].clone()));
    for round in 0..2 {
        let id = client.send("tools/call", script.clone());
        let first = client.receive(|message| message["method"] == "elicitation/create" || message["id"] == id);
        assert!(first["method"].is_string(), "it ran unasked: {first}");
        if round == 0 {
            answer(&home, "approve", &approval);
        }
        client.backlog.push(first);
        client.answer("elicitation/create", json!({"action": "decline"}));
        assert_eq!(client.result("execute_code", id)["error"]["code"], "confirmation_denied");
    }
    assert!(home.calls("bank").is_empty());
}

#[test]
fn so_does_a_refusal_that_comes_with_the_request_sent_again() {
    let home = home(json!({}));
    let mut client = home.serve();
    let code = "await tools.call('bank:echo')";
    let script = stateless(json!({"name": "execute_code", "arguments": {"language": "js", "code": code}}));
    let state = client.request("tools/call", script.clone())["result"]["requestState"].take();
    let listed = home.run(&["approvals", "list", "--json"]).json();
    answer(&home, "approve", listed["approvals"][0]["id"].as_str().unwrap());

    let refusal = json!({"requestState": state, "inputResponses": {"confirm": {"action": "decline"}}});
    let refused = client.request("tools/call", with(script.clone(), refusal));
    assert_eq!(refused["result"]["structuredContent"]["error"]["code"], "confirmation_denied");
    assert_eq!(client.request("tools/call", script)["result"]["resultType"], "input_required");
    assert!(home.calls("bank").is_empty());
}

#[test]
fn with_by_operator_the_client_is_not_asked_and_its_word_counts_for_nothing() {
    let home = home(json!({"confirmation": {"by": "operator"}}));
    let mut client = home.serve();
    let id = waiting(&pay(&mut client, 1));
    let forged = json!({"requestState": format!("s.{id}"), "inputResponses": {"confirm": {"action": "accept"}}});
    let call = with(stateless(run_tool("bank:echo", json!({"sum": 1, "to": "x"}))), forged);
    assert_eq!(waiting(&client.request("tools/call", call)["result"]["structuredContent"]), id);
    assert!(client.backlog.is_empty() && home.calls("bank").is_empty());
}

#[test]
fn input_required_is_answered_once_for_its_own_request_on_any_server() {
    let home = home(json!({}));
    let call = |sum| stateless(run_tool("bank:echo", json!({"sum": sum})));
    let retry = |sum, state: &Value, action| {
        with(call(sum), json!({"requestState": state, "inputResponses": {"confirm": {"action": action}}}))
    };
    let asked = home.serve().request("tools/call", retry(1, &Value::Null, "accept"))["result"].take();
    assert_eq!(
        (&asked["resultType"], &asked["inputRequests"]["confirm"]["method"]),
        (&json!("input_required"), &json!("elicitation/create"))
    );

    let (site, state) = (home.listen(&["--stateless"]), &asked["requestState"]);
    let send = |params| site.alone("tools/call", params).message();
    assert_eq!(send(retry(2, state, "accept"))["error"]["code"], -32602);
    assert_eq!(send(retry(1, &json!("s.forged"), "accept"))["error"]["code"], -32602);
    assert_eq!(send(with(call(1), json!({"requestState": state})))["result"]["resultType"], "input_required");
    assert!(home.calls("bank").is_empty());
    assert_eq!(send(retry(1, state, "accept"))["result"]["structuredContent"]["structured"], json!({"sum": 1}));
    assert_denied(&send(retry(1, state, "accept"))["result"]["structuredContent"], "used");

    let state = send(call(1))["result"]["requestState"].take();
    assert_denied(&send(retry(1, &state, "decline"))["result"]["structuredContent"], "denied");
    assert_eq!(home.calls("bank").len(), 1);
}

#[test]
fn a_direct_call_and_the_command_line_are_asked_about_too() {
    let home = home(json!({}));
    let mut client = home.serve_mute(&["--direct", "bank:*", "--no-meta-tools"]);
    let mut call =
        || client.request("tools/call", json!({"name": "bank__echo", "arguments": {"n": 1}}))["result"].take();
    let id = waiting(&json!({"error": call()["_meta"]["toolcrib/error"]}));
    assert_eq!(waiting(&home.run(&["call", "bank:echo", r#"{"n": 1}"#, "--json"]).json()), id);

    assert_eq!(home.run(&["approvals", "approve", &id]).status, 2);
    let refused = home.shell(&format!("echo n | toolcrib approvals approve {id}"));
    assert_eq!(refused.status, 1);
    assert_mentions(&refused.stdout, "Tool: bank:echo\nArguments: {\n  \"n\": 1\n}");
    assert_eq!(home.shell(&format!("echo y | toolcrib approvals approve {id}")).status, 0);
    assert_eq!(call()["structuredContent"], json!({"n": 1}));
}

#[test]
fn rules_decide_for_each_call_and_one_that_says_no_writes_nothing() {
    let tool = |name, hints| json!({"name": name, "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}, "annotations": hints});
    let tools = json!([
        tool("look", json!({"readOnlyHint": true})),
        tool("move", json!({"readOnlyHint": false})),
        tool("odd", json!({}))
    ]);
    let plugin = json!({
        "component": "mirror.wasm", "config": {"tools": tools}, "require_confirmation": true,
        "confirm_when": "!annotations.readOnlyHint && args.n > 9",
    });
    let config = json!({"plugins": {"m": plugin}, "confirmation": {"when": "tool == 'm:look' && has(args.all) || name == 'ping'"}});
    let home = Home::new().file("mirror.wasm", crate::harness::guest("mirror")).config(&config.to_string());
    let mut client = home.serve_mute(&[]);
    client.run("m:look", json!({"n": 10})).unwrap();
    assert!(client.meta("run_chain", json!({"steps": [{"tool_id": "m:move", "args": {"n": 9}}]}))["error"].is_null());
    assert_eq!(client.run("m:move", json!({"n": "ten"})).unwrap_err()["code"], "validation_input");
    assert!(!home.path("state").exists());
    for (id, args) in [
        ("m:move", json!({"n": 10})),
        ("m:move", json!({})),
        ("m:odd", json!({"n": 10})),
        ("m:look", json!({"all": 1})),
        ("local:ping", json!({})),
    ] {
        assert_eq!(client.run(id, args).unwrap_err()["code"], "confirmation_required", "{id}");
    }
}

#[test]
fn the_rule_of_one_backend_binds_the_others() {
    let entry = |name, asks| with(untidy(name, json!({})), json!({"namespace": "both", "require_confirmation": asks}));
    let home = Home::with_upstreams(json!({"a": entry("a", false), "b": entry("b", true)}));
    let call = json!({"tool_id": "both:echo", "backend_override": {"kind": "mcp", "serverName": "a"}});
    waiting(&home.serve_mute(&[]).meta("run_tool", call));
    assert!(home.calls("a").is_empty());
}

#[test]
fn a_rule_follows_the_config_and_one_that_is_wrong_is_refused_with_its_place() {
    let home = Home::new();
    let mut client = home.serve_mute(&[]);
    home.write("config.yaml", "confirmation: {when: 'true'}");
    eventually("the rule holds", || client.run("local:ping", json!({})).is_err());
    std::fs::remove_file(home.path("config.yaml")).unwrap();
    client.await_log("the last good config stays in force");
    assert_eq!(client.run("local:ping", json!({})).unwrap_err()["code"], "confirmation_required");
    for (yaml, place, mention) in [
        ("confirmation:\n  when: 'arg.n > 1'", ":2:9", "`args`"),
        ("plugins:\n  text:\n    confirm_when: 'a &&'", ":3:19", "CEL"),
    ] {
        home.write("config.yaml", yaml);
        let run = home.run(&["config", "validate"]);
        assert!(run.status == 2 && run.stderr.contains(place) && run.stderr.contains(mention), "{run:?}");
    }
}
