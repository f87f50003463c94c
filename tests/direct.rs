//! Direct tools, and the news that tools have changed.

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_mentions, eventually, guest, hello, request, stateless, untidy, with};

fn serve(home: &Home, flags: &[&str]) -> Client {
    Client::spawn(home.command(&[&["serve"], flags].concat())).initialized()
}

fn listed(client: &mut Client) -> Vec<Value> {
    let (mut tools, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let mut page = client.request("tools/list", json!({"cursor": cursor}))["result"].take();
        tools.append(page["tools"].as_array_mut().unwrap());
        cursor = page["nextCursor"].take();
        if cursor.is_null() {
            return tools;
        }
    }
}

fn names(client: &mut Client) -> Vec<String> {
    listed(client).iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

fn call(client: &mut Client, name: &str, args: Value) -> Value {
    client.request("tools/call", json!({"name": name, "arguments": args}))["result"].take()
}

#[test]
fn only_what_the_patterns_name_is_shown_or_can_be_called_directly() {
    let home = Home::new()
        .config(&json!({"expose": {"direct": ["local:*"]}, "mcpServers": {"up": untidy("up", json!({}))}}).to_string());
    let mut client = serve(&home, &["--direct", "text:count"]);
    assert_eq!(
        names(&mut client)[5..].iter().skip_while(|name| !name.contains("__")).collect::<Vec<_>>(),
        ["local__ping", "text__count"]
    );
    assert_eq!(call(&mut client, "local__ping", json!({}))["structuredContent"], json!({"message": "pong"}));
    for name in ["text__hash", "up__echo"] {
        assert_eq!(client.request("tools/call", json!({"name": name}))["error"]["code"], -32602);
    }
    assert!(home.pids("up").is_empty());

    let mut client = serve(&home, &["--no-meta-tools"]);
    assert_eq!(names(&mut client), ["local__ping"]);
    assert_eq!(client.request("tools/call", json!({"name": "run_tool"}))["error"]["code"], -32602);
}

#[test]
fn names_are_made_safe_and_each_reaches_its_own_tool() {
    let bare = |name| with(untidy(name, json!({})), json!({"prefix": false}));
    let home =
        Home::with_upstreams(json!({"a.b": untidy("dotted", json!({})), "one": bare("one"), "two": bare("two")}));
    let long = "x".repeat(80);
    home.offer("dotted", &["c d", &long]);
    home.offer("one", &["whoami", "only", "run_tool"]);
    home.offer("two", &["whoami"]);
    let mut client = serve(&home, &["--direct", "a.b:*", "--direct", "one:*", "--direct", "two:*", "--no-meta-tools"]);

    let shown = names(&mut client);
    let stems: Vec<_> = shown
        .iter()
        .map(|name| name.rsplit_once('_').filter(|(_, suffix)| suffix.len() == 8).map_or(&**name, |it| it.0))
        .collect();
    assert_eq!(stems, ["a_b__c_d", &format!("a_b__{}", &long[..50]), "only", "run_tool", "whoami", "whoami"]);
    assert!(shown[3] != "run_tool" && shown[1].len() == 64);
    // Also in a new process that has listed nothing yet.
    let mut client = Client::spawn(home.command(&["serve", "--direct", "*"]));
    for (name, owner) in shown[4..].iter().zip(["one", "two"]) {
        assert_eq!(
            client.request("tools/call", stateless(json!({"name": name})))["result"]["content"][0]["text"],
            owner
        );
    }
}

#[test]
fn a_long_list_comes_in_pages_in_a_stable_order_and_an_old_cursor_is_refused() {
    let tools = |count| {
        (0..count).map(|n| json!({"name": format!("t{n:03}"), "inputSchema": {"type": "object"}})).rev().collect()
    };
    let home = Home::new().mirror("many", tools(450));
    let mut client = serve(&home, &["--direct", "many:*", "--no-meta-tools"]);
    assert_eq!(names(&mut client), Vec::from_iter((0..450).map(|n| format!("many__t{n:03}"))));

    let cursor = client.request("tools/list", json!({}))["result"]["nextCursor"].take();
    let _home = home.mirror("many", tools(449));
    client.receive(|message| message["method"] == "notifications/tools/list_changed");
    for cursor in [cursor, json!("made up"), json!(1)] {
        assert_eq!(client.request("tools/list", json!({"cursor": cursor}))["error"]["code"], -32602);
    }
}

#[test]
fn a_plugins_result_is_wrapped_to_fit_its_schema_and_our_errors_stay_out_of_its_data() {
    let home = Home::new().with("plain");
    let mut client = serve(&home, &["--direct", "plain:greet", "--no-meta-tools"]);
    let (schema, result) =
        (listed(&mut client)[0]["outputSchema"].take(), call(&mut client, "plain__greet", json!({"name": "Ada"})));
    assert_eq!(
        (&schema["type"], &result["structuredContent"]),
        (&json!("object"), &json!({"result": "Hello, Ada, from edition-1"}))
    );
    assert!(jsonschema::is_valid(&schema, &result["structuredContent"]));

    let failed = call(&mut client, "plain__greet", json!({}));
    assert_eq!(
        (&failed["isError"], &failed["_meta"]["toolcrib/error"]["code"], failed.get("structuredContent")),
        (&json!(true), &json!("validation_input"), None)
    );
    assert_mentions(failed["content"][0]["text"].as_str().unwrap(), "\"name\" is a required property");
}

#[test]
fn an_upstreams_result_passes_as_it_is_and_its_flawed_definition_cannot_spoil_the_list() {
    let tool = json!({"name": "result", "description": null, "inputSchema": {"required": true, "properties": {"a": true}}, "novel": 1});
    let home = Home::with_upstreams(json!({"up": untidy("up", json!({})), "down": {"command": "no-such-program"}}))
        .file("up.tools.json", json!([tool]).to_string());
    let mut client = serve(&home, &["--direct", "up:*", "--direct", "down:*", "--no-meta-tools"]);
    assert_eq!(
        listed(&mut client),
        [json!({"name": "up__result", "inputSchema": {"type": "object", "properties": {"a": {}}}, "novel": 1})]
    );
    for is_error in [false, true] {
        let result = json!({"content": [{"type": "text", "text": "[1]"}, {"type": "hologram"}], "isError": is_error, "_meta": {"n": 9007199254740993_u64}});
        assert_eq!(call(&mut client, "up__result", json!({"result": result})), result);
    }
    assert_eq!(call(&mut client, "down__any", json!({}))["_meta"]["toolcrib/error"]["code"], "no_backends");
}

const CHANGED: &str = "notifications/tools/list_changed";

#[test]
fn a_run_of_changes_makes_one_notification_on_every_transport_and_lifecycle() {
    let home = Home::new().config("notify: {debounce: 3s}");
    let (mut old, mut new, site) = (home.serve(), Client::spawn(home.command(&["serve"])), home.listen(&["-t", "sse"]));
    let filter = json!({"notifications": {"toolsListChanged": true}});
    let subscription = new.send("subscriptions/listen", stateless(filter.clone()));
    assert_eq!(new.receive(|_| true)["params"]["notifications"], filter["notifications"]);
    let (session, mut listening, mut legacy) =
        (site.initialize(), site.alone("subscriptions/listen", filter), site.fetch("GET /sse", &[], ""));
    let mut standing = site.fetch("GET /mcp", &[("mcp-session-id", &session)], "");
    assert_eq!(listening.message()["method"], "notifications/subscriptions/acknowledged");
    site.fetch(
        &format!("POST {}", legacy.next_data().unwrap()),
        &[],
        &request("initialize", hello("2024-11-05")).to_string(),
    );
    legacy.message();

    for name in ["a", "b", "c"] {
        home.write(&format!("plugins/{name}.wasm"), guest("plain"));
        eventually("it has loaded", || old.run(&format!("{name}:greet"), json!({"name": ""})).is_ok());
    }
    old.receive(|message| message["method"] == CHANGED);
    let tagged = new.receive(|_| true);
    assert_eq!(
        (&tagged["method"], &tagged["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"]),
        (&json!(CHANGED), &json!(subscription))
    );
    [&mut listening, &mut standing, &mut legacy]
        .into_iter()
        .for_each(|stream| assert_eq!(stream.message()["method"], CHANGED));
    old.request("ping", json!({}));
    assert!(old.backlog.is_empty(), "{:?}", old.backlog);
}

#[test]
fn the_notification_can_be_switched_off() {
    let config =
        |servers| json!({"notify": {"tool_list_changed": false, "debounce": "0s"}, "mcpServers": servers}).to_string();
    let home = Home::new().config(&config(json!({})));
    let mut client = home.serve();
    assert_eq!(client.introduction["capabilities"]["tools"]["listChanged"], false);
    home.write("config.yaml", config(json!({"up": untidy("up", json!({"library": true}))})));
    for list in ["resources", "prompts"] {
        client.receive(|message| message["method"] == format!("notifications/{list}/list_changed"));
    }
    client.run("up:echo", json!({})).unwrap();
    assert!(client.backlog.is_empty(), "{:?}", client.backlog);
}
