//! Clients and upstreams of different revisions, and what an upstream asks or tells a client.

use serde_json::{Value, json};

use crate::harness::{
    Client, Home, assert_error, assert_mentions, eventually, hello, request, run_tool, stateless, untidy, with,
};

const OLD: &str = "2025-11-25";
const NEW: &str = "2026-07-28";

fn accept(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name}})
}

/// A client that has said `hello`, in front of one untidy server whose tools are direct too.
fn greeted(home: &Home, hello: Value) -> Client {
    let mut client = Client::spawn(home.command(&["serve", "--direct", "up:*"]));
    client.introduction = client.request("initialize", hello)["result"].take();
    client
}

#[test]
fn a_client_gets_its_own_revision_and_nothing_that_it_lacks() {
    let tool = json!({"name": "result", "title": "T", "icons": [], "annotations": {}, "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}});
    let home = Home::with_untidy(json!({"revision": NEW}), json!({})).file("up.tools.json", json!([tool]).to_string());
    let content = json!([{"type": "audio", "data": "AA==", "mimeType": "audio/wav"}, {"type": "resource_link", "uri": "a://b", "name": "b"}]);
    let call = json!({"name": "up__result", "arguments": {"result": {"content": content, "structuredContent": [1]}}});
    for (revision, fields, types, data) in [
        ("2024-11-05", "name inputSchema", "text text text", Value::Null),
        ("2025-03-26", "name annotations inputSchema", "audio text text", Value::Null),
        (
            "2025-06-18",
            "name title annotations inputSchema outputSchema",
            "audio resource_link",
            json!({"result": [1]}),
        ),
        (OLD, "name title icons annotations inputSchema outputSchema", "audio resource_link", json!({"result": [1]})),
        (NEW, "name title icons annotations inputSchema outputSchema", "audio resource_link", json!([1])),
    ] {
        let mut client = greeted(&home, hello(revision));
        assert_eq!(client.introduction["protocolVersion"], revision.min(OLD));
        let mut ask = |method, params: Value| {
            client.request(method, if revision == NEW { stateless(params) } else { params })["result"].take()
        };
        let (list, result) = (ask("tools/list", json!({})), ask("tools/call", call.clone()));
        let tool = list["tools"].as_array().unwrap().last().unwrap();
        assert_eq!(Vec::from_iter(tool.as_object().unwrap().keys().cloned()).join(" "), fields);
        assert_eq!(
            Vec::from_iter(result["content"].as_array().unwrap().iter().map(|it| it["type"].as_str().unwrap()))
                .join(" "),
            types
        );
        assert!(
            result["structuredContent"] == data
                && (data.is_null() || jsonschema::is_valid(&tool["outputSchema"], &data)),
            "{revision}"
        );
        assert_eq!(
            [&list["ttlMs"], &list["resultType"], &result["resultType"], &result["_meta"]].map(Value::is_null),
            [revision != NEW; 4]
        );
    }
}

#[test]
fn a_question_reaches_a_client_of_either_era_from_an_upstream_of_either() {
    for upstream in [OLD, NEW] {
        let home = Home::with_untidy(json!({"revision": upstream}), json!({}));
        let mut old = home.serve();
        let call = old.start("up:ask", json!({}));
        assert_eq!(old.answer("elicitation/create", accept("Ada"))["message"], "Who?");
        assert_eq!(old.outcome(call), Ok(json!({"result": accept("Ada")})));

        let (mut new, call) = (Client::spawn(home.command(&["serve"])), stateless(run_tool("up:ask", json!({}))));
        let asked = new.request("tools/call", call.clone())["result"].take();
        let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_eq!((&asked["resultType"], &question["params"]["message"]), (&json!("input_required"), &json!("Who?")));
        let retry = json!({"requestState": asked["requestState"], "inputResponses": {key: accept("Bo")}});

        let forged = with(with(call.clone(), retry.clone()), json!({"requestState": "0".repeat(32)}));
        let diverted = with(stateless(run_tool("up:echo", json!({}))), retry.clone());
        [forged, diverted]
            .into_iter()
            .for_each(|params| assert_eq!(new.request("tools/call", params)["error"]["code"], -32602));
        let done = new.request("tools/call", with(call.clone(), retry.clone()));
        assert_eq!(done["result"]["structuredContent"]["structured"], json!({"result": accept("Bo")}));
        assert_eq!(new.request("tools/call", with(call, retry))["error"]["code"], -32602);
        assert!(
            new.backlog.is_empty() && home.received("up", "tools/call").len() == if upstream == OLD { 2 } else { 4 }
        );
    }
}

#[test]
fn waiting_for_an_answer_is_off_the_calls_clock() {
    let home = Home::with_untidy(json!({}), json!({"timeout": "2s"}));
    let mut client = home.serve();
    let call = client.start("up:ask", json!({}));
    let question = client.receive(|message| message["method"] == "elicitation/create");
    assert_error(&client.run("up:hang", json!({})).unwrap_err(), "timeout", "2s");
    client.write(format!("{}\n", json!({"jsonrpc": "2.0", "id": question["id"], "result": accept("Ada")})));
    assert!(client.outcome(call).is_ok());
}

#[test]
fn a_question_that_is_withdrawn_or_answered_badly_leaves_nothing_waiting() {
    let home = Home::with_untidy(json!({}), json!({"timeout": "3s"}));
    let mut client = home.serve();
    let call = client.start("up:ask", json!({}));
    let id = client.receive(|message| message["method"] == "elicitation/create")["id"].take();
    client.write(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"action":"cut \ud83d"}}}}"#) + "\n");
    assert_eq!((&client.outcome(call).unwrap()["error"]["code"], client.backlog.len()), (&json!(-32700), 0));
    assert_eq!(client.run("up:ask", json!({"withdraw": true})).unwrap_err()["code"], "timeout");
}

#[test]
fn only_a_client_that_can_visit_a_url_is_told_to() {
    let home = Home::with_untidy(json!({}), json!({}));
    let call = json!({"name": "up__fail", "arguments": {"error": {"code": -32042, "message": "Visit"}}});
    for (elicitation, code) in [(json!({"url": {}}), json!(-32042)), (json!({}), Value::Null)] {
        let mut client = greeted(&home, with(hello(OLD), json!({"capabilities": {"elicitation": elicitation}})));
        assert_eq!(client.request("tools/call", call.clone())["error"]["code"], code);
    }
}

#[test]
fn a_client_is_never_asked_what_it_has_not_declared_or_its_revision_lacks() {
    for (upstream, hello) in [
        (OLD, with(hello(OLD), json!({"capabilities": {}}))),
        (NEW, with(hello(OLD), json!({"capabilities": {}}))),
        (OLD, hello("2025-03-26")),
    ] {
        let home = Home::with_untidy(json!({"revision": upstream}), json!({}));
        let mut client = greeted(&home, hello);
        let result = client.request("tools/call", json!({"name": "up__ask"}));
        assert_mentions(result["result"]["content"][0]["text"].as_str().unwrap(), "which this client does not support");
        assert!(client.backlog.is_empty());
    }
}

#[test]
fn a_question_goes_to_the_client_that_caused_it_or_is_refused() {
    let home = Home::with_untidy(json!({}), json!({"timeout": "1h"}));
    let site = home.listen(&[]);
    let (ada, bo) = (site.initialize(), site.initialize());
    let mut bos_stream = site.fetch("GET /mcp", &[("mcp-session-id", &bo)], "");

    let mut call = site.within(&ada, "tools/call", run_tool("up:ask", json!({})));
    let id = call.message()["id"].take();
    for (session, name) in [(&bo, "Bo"), (&ada, "Ada")] {
        site.post(&[("mcp-session-id", session)], &json!({"jsonrpc": "2.0", "id": id, "result": accept(name)}));
    }
    assert_eq!(call.message()["result"]["structuredContent"]["structured"]["result"], accept("Ada"));

    // While another client's call runs, or may still be running, nothing says whose question it is.
    let mut hanging =
        site.within(&bo, "tools/call", with(run_tool("up:hang", json!({})), json!({"_meta": {"progressToken": 1}})));
    hanging.message();
    let refused = || {
        site.within(&ada, "tools/call", run_tool("up:ask", json!({}))).message()["result"]["structuredContent"]["structured"]["error"]["code"].take()
    };
    assert_eq!(refused(), -32601);
    drop(hanging);
    home.await_received("up", "notifications/cancelled");
    assert_eq!(refused(), -32601);

    site.fetch("DELETE /mcp", &[("mcp-session-id", &bo)], "");
    assert_eq!(bos_stream.next_data(), None);
}

#[test]
fn log_messages_reach_the_caller_from_the_level_that_it_asked_for() {
    let home = Home::with_untidy(json!({}), json!({}));
    let mut client = home.serve();
    let heard = |client: &mut Client, params| {
        client.request("tools/call", params);
        std::mem::take(&mut client.backlog)
            .iter()
            .map(|it| it["params"]["level"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let call = run_tool("up:log", json!({}));
    assert_eq!(heard(&mut client, call.clone()), "error");
    assert_eq!(client.request("logging/setLevel", json!({"level": "loud"}))["error"]["code"], -32602);
    client.request("logging/setLevel", json!({"level": "debug"}));
    assert_eq!(heard(&mut client, call.clone()), "debug error");
    assert_eq!(home.await_received("up", "logging/setLevel")["params"]["level"], "debug");

    let mut call = stateless(call);
    assert_eq!(heard(&mut client, call.clone()), "");
    call["_meta"]["io.modelcontextprotocol/logLevel"] = "warning".into();
    assert_eq!(heard(&mut client, call), "error");
}

#[test]
fn each_resource_prompt_and_completion_goes_to_its_owner() {
    let library = |name, revision| untidy(name, json!({"library": true, "revision": revision}));
    let home = Home::with_upstreams(
        json!({"a": library("a", OLD), "b": with(library("b", NEW), json!({"prefix": false})), "dead": {"command": "false"}}),
    );
    let mut client = home.serve();
    let keys = |client: &mut Client, method, list: &str, key: &str| {
        client.request(method, json!({}))["result"][list]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[key].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        keys(&mut client, "resources/list", "resources", "uri"),
        ["memo://shared", "memo://a", "toolcrib://b/memo://shared", "memo://b"]
    );
    assert_eq!(
        keys(&mut client, "resources/templates/list", "resourceTemplates", "uriTemplate"),
        ["a://{id}/text", "b://{id}/text"]
    );
    assert_eq!(keys(&mut client, "prompts/list", "prompts", "name"), ["a__greet", "greet"]);

    let link = json!({"content": [{"type": "resource_link", "uri": "made://up", "name": "n"}, {"type": "resource_link", "uri": "a://7/text", "name": "n"}]});
    client.run("b:result", json!({"result": link})).unwrap();
    for (uri, owner) in [
        ("memo://shared", "a"),
        ("toolcrib://b/memo://shared", "b"),
        ("memo://b", "b"),
        ("b://7/text", "b"),
        ("made://up", "b"),
        ("a://7/text", "a"),
    ] {
        assert_eq!(
            client.request("resources/read", json!({"uri": uri}))["result"],
            json!({"contents": [{"uri": uri, "text": owner}]})
        );
    }
    let unknown = json!({"uri": "secret://x"});
    assert_eq!(
        [unknown.clone(), stateless(unknown)].map(|it| client.request("resources/read", it)["error"]["code"].take()),
        [-32002, -32602]
    );
    assert!(!json!([home.noted("a"), home.noted("b")]).to_string().contains("secret://"));

    for (name, owner) in [("a__greet", "a"), ("greet", "b")] {
        let prompt = client.request("prompts/get", json!({"name": name, "arguments": {"who": "Ada"}}));
        assert_eq!(prompt["result"]["messages"][0]["content"]["text"], format!("{owner} greets Ada"));
        let completion = client.request(
            "completion/complete",
            json!({"ref": {"type": "ref/prompt", "name": name}, "argument": {"name": "who", "value": ""}}),
        );
        assert_eq!(completion["result"]["completion"]["values"], json!([owner, "greet"]));
    }
    assert_eq!(client.request("prompts/get", json!({"name": "b__greet"}))["error"]["code"], -32602);

    drop(client);
    let down = Home::with_upstreams(json!({"dead": {"command": "false"}}))
        .serve()
        .request("prompts/get", json!({"name": "dead__greet"}));
    assert_eq!(down["error"]["data"]["code"], "no_backends");
    assert_eq!(keys(&mut home.serve(), "prompts/list", "prompts", "name").len(), 2);
    assert_eq!(home.pids("a").len(), 1);
}

#[test]
fn a_resource_is_followed_once_for_all_its_followers_and_across_a_restart() {
    let home = Home::with_untidy(json!({"library": true}), json!({}));
    let (site, memo) = (home.listen(&[]), json!({"uri": "memo://up"}));
    let (follower, bystander) = (site.initialize(), site.initialize());
    let [mut followed, mut unfollowed] =
        [&follower, &bystander].map(|session| site.fetch("GET /mcp", &[("mcp-session-id", session)], ""));
    assert_eq!(site.within(&follower, "resources/subscribe", memo.clone()).message()["result"], json!({}));
    let mut listening =
        site.alone("subscriptions/listen", json!({"notifications": {"resourceSubscriptions": ["memo://up"]}}));
    listening.message();
    assert_eq!(home.received("up", "resources/subscribe").len(), 1);

    site.within(&follower, "tools/call", run_tool("up:crash", json!({}))).message();
    eventually("it subscribes again", || home.received("up", "resources/subscribe").len() == 2);
    let update = json!({"method": "notifications/resources/updated", "params": memo});
    site.within(&bystander, "tools/call", run_tool("up:notify", update)).message();
    [&mut followed, &mut listening]
        .into_iter()
        .for_each(|stream| assert_eq!(stream.message()["params"]["uri"], "memo://up"));

    site.within(&follower, "resources/unsubscribe", memo).message();
    drop(listening);
    home.await_received("up", "resources/unsubscribe");
    site.fetch("DELETE /mcp", &[("mcp-session-id", &bystander)], "");
    assert_eq!(unfollowed.next_data(), None);
}

#[test]
fn ids_that_repeat_or_are_strings_each_get_an_answer_and_only_old_revisions_have_batches() {
    let home = Home::with_untidy(json!({}), json!({}));
    let call = |id: Value, n| {
        with(request("tools/call", json!({"name": "up__echo", "arguments": {"n": n}})), json!({"id": id}))
    };
    let calls = [
        call(json!("a"), 0),
        call(json!("a"), 1),
        call(json!(7), 2),
        call(json!("7"), 3),
        call(json!(9007199254740993_u64), 4),
    ];

    let mut client = greeted(&home, hello(OLD));
    calls.iter().for_each(|call| client.write(format!("{call}\n")));
    for call in &calls {
        client.receive(|it| it["id"] == call["id"] && it["result"]["structuredContent"] == call["params"]["arguments"]);
    }
    client.write(format!("{}\n", json!(calls)));
    assert_eq!(client.receive(|_| true)["error"]["code"], -32600);

    let batch = json!([calls[0], {"jsonrpc": "2.0", "method": "notifications/initialized"}, 5, calls[2]]);
    home.write("requests", format!("{}\n{batch}\n", request("initialize", hello("2025-03-26"))));
    let printed = home.shell("toolcrib serve --direct 'local:*' < requests").stdout;
    let answers: Value = serde_json::from_str(printed.lines().nth(1).unwrap()).unwrap();
    assert_eq!(
        Vec::from_iter(answers.as_array().unwrap().iter().map(|it| it["id"].clone())),
        [json!("a"), Value::Null, json!(7)]
    );
}
