//! Going on after a confirmation, with nothing run twice.

use serde_json::{Value, json};

use crate::confirmation::{answer, assert_denied, config, home, waiting};
use crate::harness::{Home, Web, assert_error, assert_mentions, eventually, run_tool, stateless, untidy, with};

/// A request by each route. Each calls `free`, `bank`, `free` and `bank`, and all but the last would hide a failure.
fn routes() -> Vec<(&'static str, Value)> {
    let ids = ["free:echo", "bank:echo", "free:echo", "bank:echo"];
    let step = |(n, id)| json!({"id": format!("s{n}"), "tool_id": id});
    let javascript = "const seen = [Math.random(), Date.now(), crypto.randomUUID(), performance.now()];\n\
        await new Promise(done => setTimeout(done, 5));\n\
        for (const id of IDS) await tools.call(id, {seen, now: Date.now()}).catch(() => {})";
    let python = "import random, time, uuid\nseen = [random.random(), time.time(), str(uuid.uuid4()), time.monotonic()]\n\
        for id in IDS:\n    try: tools.call(id, {'seen': seen, 'now': time.time()})\n    except BaseException: pass";
    let script =
        |language, code: &str| json!({"language": language, "code": code.replace("IDS", &json!(ids).to_string())});
    let chain = json!({"steps": ids.map(|id| json!({"tool_id": id, "use_previous": true}))});
    let nested = json!({"id": "reach:call_after", "args": {"action": "read", "target": "/data/a", "ids": ids}});
    vec![
        ("execute_code", script("js", javascript)),
        ("execute_code", script("py", python)),
        ("execute_code", script("js", &format!("await tools.chain({}).catch(() => {{}})", chain["steps"]))),
        ("run_tool", json!({"tool_id": "reach:call", "args": nested})),
        ("run_skill", json!({"skill_id": "relay", "input": {"ids": ids, "shrug": true}})),
        ("run_skill", json!({"skill": {"steps": ids.into_iter().enumerate().map(step).collect::<Value>()}})),
        ("run_chain", chain),
    ]
}

fn granted(more: Value) -> Value {
    let allow = json!({"tools": "*", "storage": true, "files": {"path": "data", "mount": "/data", "write": true}});
    let mut allow = with(allow, more);
    allow["files"] = json!([allow["files"]]);
    json!({"plugins": {"reach": {"allow": allow}}})
}

fn equipped() -> Home {
    home(granted(json!({}))).file("data/a", "one")
}

fn counts(home: &Home) -> [usize; 2] {
    ["free", "bank"].map(|name| home.calls(name).len())
}

#[test]
fn every_route_goes_on_where_it_stopped_though_the_server_is_killed_at_each_stop() {
    let home = equipped();
    for (round, (meta_tool, input)) in routes().into_iter().enumerate() {
        let (send, done) = (|input: &Value| home.serve_mute(&[]).meta(meta_tool, input.clone()), 2 * round);
        let first = waiting(&send(&input));
        assert_eq!((waiting(&send(&input)), counts(&home)), (first.clone(), [done + 1, done]), "{input}");
        answer(&home, "approve", &first);
        let result = send(&input);
        let second = waiting(&result);
        assert_eq!(result["error"]["details"]["calls_made"], json!(["free:echo", "bank:echo", "free:echo"]));
        assert_eq!(counts(&home), [done + 2, done + 1], "{input}");
        answer(&home, "approve", &second);
        let result = send(&json!({"resume": second}));
        assert_eq!((&result["error"], counts(&home)), (&Value::Null, [done + 2, done + 2]), "{input}");
        assert_eq!(home.calls("free")[done]["seen"], home.calls("bank")[done + 1]["seen"]);
    }
}

#[test]
fn every_route_asks_the_client_and_cannot_catch_a_refusal() {
    let home = equipped();
    let mut client = home.serve();
    for (round, (meta_tool, input)) in routes().into_iter().enumerate() {
        let id = client.send("tools/call", json!({"name": meta_tool, "arguments": input}));
        client.answer("elicitation/create", json!({"action": "accept"}));
        client.answer("elicitation/create", json!({"action": "decline"}));
        let result = client.result(meta_tool, id);
        assert_denied(&result, "denied");
        assert_mentions(result["error"]["message"].as_str().unwrap(), "free:echo, bank:echo, free:echo");
        assert_eq!(counts(&home), [4 * round + 2, 3 * round + 1], "{input}");

        let call = stateless(json!({"name": meta_tool, "arguments": input}));
        let mut result = client.request("tools/call", call.clone())["result"].take();
        for _ in 0..2 {
            let answers =
                json!({"requestState": result["requestState"], "inputResponses": {"confirm": {"action": "accept"}}});
            result = client.request("tools/call", with(call.clone(), answers))["result"].take();
        }
        assert_eq!((&result["isError"], counts(&home)), (&json!(false), [4 * round + 4, 3 * round + 3]), "{result}");
    }
}

#[test]
fn calls_under_way_finish_first_and_end_in_the_same_order_again() {
    let home = home(json!({})).with("probe");
    let code = "const order = [], note = name => () => order.push(name);\n\
        await Promise.all([tools.call('probe:sleep', {ms: 200}).then(note('slow')), tools.call('free:echo', {}).then(note('quick'))]);\n\
        const slow = tools.call('free:steps', {count: 1, seconds: 0.5}); await tools.call('local:ping');\n\
        return await Promise.all([slow, tools.call('bank:echo', {order}), tools.call('bank:echo', {n: 2})])";
    let mut client = home.serve_mute(&[]);
    client.run("free:whoami", json!({})).unwrap();
    let mut result = client.exec("js", code);
    assert_mentions(&result["error"]["details"]["calls_made"].to_string(), "free:steps");
    for _ in 0..2 {
        answer(&home, "approve", &waiting(&result));
        result = client.exec("js", code);
    }
    assert_eq!((&result["value"], counts(&home)), (&json!(["done", {"order": ["quick", "slow"]}, {"n": 2}]), [3, 2]));
}

#[test]
fn a_replay_that_diverges_makes_no_call() {
    let home = equipped();
    let mut client = home.serve_mute(&[]);
    let call = json!({"tool_id": "reach:call_after", "args": {"action": "read", "target": "/data/a", "ids": ["free:echo", "bank:echo"]}});
    answer(&home, "approve", &waiting(&client.meta("run_tool", call.clone())));
    home.write("data/a", "two");
    assert_denied(&client.meta("run_tool", call), "diverged");
    assert_eq!(counts(&home), [1, 0]);
}

#[test]
fn a_run_that_cannot_be_replayed_waits_in_place_or_fails_and_says_why() {
    let web = Web::agreeable();
    let mut settings = granted(json!({"http": web.origin}));
    settings["plugins"]["kept"] =
        json!({"component": "plugins/reach.wasm", "instance": "kept", "allow": {"tools": "*"}});
    settings["providers"] = json!({"execute_code": {"sandbox": "dev"}});
    let home = home(settings).file("data/a", "");
    let after = |action, target: &str| {
        run_tool("reach:call_after", json!({"action": action, "target": target, "ids": ["bank:echo"]}))
    };
    let shell =
        json!({"name": "execute_code", "arguments": {"language": "sh", "code": "tools call bank:echo '{}' || true"}});
    let (mut mute, mut client) = (home.serve_mute(&[]), home.serve());
    for (round, (call, why)) in [
        (after("request", &web.origin), "HTTP"),
        (after("increment", "n"), "storage"),
        (after("write", "/data/b"), "written files"),
        (run_tool("kept:call", json!({"id": "bank:echo"})), "`kept`"),
        (shell, "outside the WebAssembly sandbox"),
    ]
    .into_iter()
    .enumerate()
    {
        let result = mute.request("tools/call", call.clone())["result"]["structuredContent"].take();
        assert_denied(&result, "not_replayable");
        assert_mentions(result["error"]["message"].as_str().unwrap(), why);

        let id = client.send("tools/call", call.clone());
        client.answer("elicitation/create", json!({"action": "accept"}));
        assert!(client.result(call["name"].as_str().unwrap(), id)["error"].is_null());

        let asked = client.request("tools/call", stateless(call.clone()))["result"].take();
        let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let answers = json!({"requestState": asked["requestState"], "inputResponses": {key: {"action": "accept"}}});
        assert_eq!(client.request("tools/call", with(stateless(call), answers))["result"]["isError"], false);
        assert_eq!(home.calls("bank").len(), 2 * round + 2);
    }
    assert_eq!(web.take().len(), 3);
    assert_denied(
        &mute.request("tools/call", after("mkdir", "/data/c"))["result"]["structuredContent"],
        "not_replayable",
    );
}

#[test]
fn a_run_that_is_killed_after_its_approval_is_not_started_again() {
    let home = home(json!({}));
    let chain = json!({"steps": [{"tool_id": "free:echo"}, {"tool_id": "bank:hang"}]});
    let mut client = home.serve_mute(&[]);
    let id = waiting(&client.meta("run_chain", chain.clone()));
    answer(&home, "approve", &id);
    client.send("tools/call", json!({"name": "run_chain", "arguments": chain}));
    home.await_received("bank", "tools/call");
    drop(client);

    let mut client = home.serve_mute(&[]);
    for input in [chain, json!({"resume": id})] {
        let result = client.meta("run_chain", input);
        assert_denied(&result, "used");
        assert_eq!(result["error"]["details"]["calls_made"], json!(["free:echo"]));
    }
    assert_eq!(counts(&home), [1, 1]);
    answer(&home, "deny", &id);
    waiting(&client.meta("run_chain", json!({"steps": [{"tool_id": "free:echo"}, {"tool_id": "bank:hang"}]})));
}

#[test]
fn a_server_that_is_killed_while_its_client_is_asked_has_lost_nothing() {
    let home = home(json!({}));
    let call =
        json!({"name": "run_chain", "arguments": {"steps": [{"tool_id": "free:echo"}, {"tool_id": "bank:echo"}]}});
    let mut client = home.serve();
    client.send("tools/call", call.clone());
    client.receive(|message| message["method"] == "elicitation/create");
    drop(client);

    let mut client = home.serve();
    let id = client.send("tools/call", call);
    client.answer("elicitation/create", json!({"action": "accept"}));
    assert_eq!((&client.result("run_chain", id)["error"], counts(&home)), (&Value::Null, [1, 1]));
}

#[test]
fn an_approval_outlasts_a_source_that_is_down_and_its_rule_and_serves_only_its_own_config() {
    let home = home(json!({})).file("other.yaml", config(json!({})));
    let chain = json!({"steps": [{"tool_id": "free:echo"}, {"tool_id": "bank:echo"}]});
    let id = waiting(&home.serve_mute(&[]).meta("run_chain", chain.clone()));
    answer(&home, "approve", &id);
    assert_denied(&home.serve_mute(&["-c", "other.yaml"]).meta("run_chain", json!({"resume": id})), "unknown");

    let servers =
        |bank| config(json!({"mcpServers": {"free": untidy("free", json!({})), "bank": untidy("bank", bank)}}));
    home.write("config.yaml", servers(json!({"exit": 1})));
    let error = home.serve_mute(&[]).meta("run_chain", json!({"resume": id}))["error"].take();
    assert_error(&error, "no_backends", "still holds");
    home.write("config.yaml", servers(json!({})));
    assert_eq!((&home.serve_mute(&[]).meta("run_chain", chain)["error"], counts(&home)), (&Value::Null, [1, 1]));
}

#[test]
fn a_failure_is_replayed_whole() {
    let home = home(json!({}));
    let code = "const {details} = await tools.chain([{tool_id: 'free:fail', args: {error: {code: 1, message: 'x'}}}]).catch(e => e);\n\
        (await tools.call('bank:echo', details)).results[0].error.op";
    let mut client = home.serve_mute(&[]);
    answer(&home, "approve", &waiting(&client.exec("js", code)));
    assert_eq!((&client.exec("js", code)["value"], counts(&home)), (&json!("execute"), [1, 1]));
}

#[test]
fn the_scope_is_checked_again_and_a_full_journal_fails_clearly() {
    let toolset = |deny| json!({"toolsets": [{"name": "t", "deny_ids": deny}]});
    let home = home(toolset("x:y")).with("probe");
    let mut client = home.serve_mute(&["--toolset", "t"]);
    let id = waiting(&client.exec("js", "await tools.call('free:echo'); await tools.call('bank:echo')"));
    answer(&home, "approve", &id);
    home.write("config.yaml", config(toolset("free:*")));
    eventually("the toolset changes", || {
        client.meta("describe_tool", json!({"tool_id": "free:echo"}))["error"].is_object()
    });
    assert_eq!(client.meta("execute_code", json!({"resume": id}))["error"]["code"], "tool_not_found");

    let large = json!({"tool_id": "probe:produce", "args": {"bytes": 9 << 20}});
    assert_denied(
        &client.meta("run_chain", json!({"steps": [large, large, {"tool_id": "bank:echo"}]})),
        "not_replayable",
    );
    assert_eq!(counts(&home), [1, 0]);
}

#[test]
fn the_rule_of_a_plugin_covers_its_skills() {
    let home = home(json!({"plugins": {"reach": {"allow": {"tools": "*"}, "require_confirmation": true}}}));
    let (mut client, input) =
        (home.serve_mute(&[]), json!({"skill_id": "relay", "input": {"ids": ["free:echo", "bank:echo"]}}));
    for (tool, made) in [("skill:relay", [0, 0]), ("bank:echo", [1, 0])] {
        let result = client.meta("run_skill", input.clone());
        assert_eq!((&result["error"]["tool_id"], counts(&home)), (&json!(tool), made));
        answer(&home, "approve", &waiting(&result));
    }
    assert_eq!((&client.meta("run_skill", input)["error"], counts(&home)), (&Value::Null, [1, 1]));
}

#[test]
fn the_rule_for_all_sources_covers_a_skill_that_can_do_more_than_call_tools() {
    for (storage, code) in [(false, Value::Null), (true, json!("confirmation_required"))] {
        let home =
            home(json!({"confirmation": {"when": "true"}, "plugins": {"reach": {"allow": {"storage": storage}}}}));
        let result = home.serve_mute(&[]).meta("run_skill", json!({"skill_id": "relay", "input": {"ids": []}}));
        assert_eq!(result["error"]["code"], code);
    }
}
