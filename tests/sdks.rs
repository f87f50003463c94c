//! The SDKs, each held to the same cases.

use serde_json::{Value, json};

use crate::harness::{Client, Home, Web, assert_error, assert_mentions, built_by_an_author, guest, respond};

/// A tool, its arguments, and its result or else a code and a part of the message.
type Case<'a> = (&'a str, Value, Result<Value, (&'a str, &'a str)>);

#[track_caller]
fn check(client: &mut Client, plugin: &str, cases: Vec<Case<'_>>) {
    for (tool, args, expected) in cases {
        match (client.run(&format!("{plugin}:{tool}"), args.clone()), expected) {
            (Err(error), Err((code, mention))) => assert_error(&error, code, mention),
            (actual, expected) => {
                assert_eq!(actual.map(|it| it.to_string()), Ok(expected.unwrap().to_string()), "{tool} {args}")
            }
        }
    }
}

fn check_words(component: Vec<u8>) {
    let home =
        Home::new().file("plugins/words.wasm", component).file("plugins/words.yaml", "config: {signature: ', Ž'}");
    let tested = home.run(&["plugin", "test", "plugins/words.wasm", "--json"]);
    assert!(tested.json()["checks"].as_array().unwrap().iter().all(|check| check["status"] == "ok"), "{tested:?}");

    let (mut client, odd) = (home.serve(), "\"\\\n\u{1}é😀");
    let no_word = || Err(("validation_input", "there is no word at that index"));
    let cases = vec![
        ("count", json!({"text": " a\tb\n😀é\u{a0}c "}), Ok(json!({"words": 3, "chars": 10}))),
        ("count", json!({"text": "ab ".repeat(200_000)}), Ok(json!({"words": 200_000, "chars": 600_000}))),
        ("count", json!({}), Err(("validation_input", "text"))),
        ("repeat", json!({"text": odd}), Ok(json!(format!("{odd} {odd}")))),
        ("repeat", json!({"text": "a", "times": 3.0, "separator": ""}), Ok(json!("aaa"))),
        ("repeat", json!({"text": "a", "times": 101}), Err(("validation_input", "times"))),
        ("total", json!({"numbers": [9007199254740993_u64, 1]}), Ok(json!(9007199254740994_u64))),
        ("total", json!({"numbers": [i64::MIN, 1]}), Ok(json!(i64::MIN + 1))),
        ("total", json!({"numbers": []}), Ok(json!(0))),
        ("total", json!({"numbers": [0.5]}), Err(("validation_input", "numbers"))),
        ("pick", json!({"words": ["a", odd], "index": 1}), Ok(json!(odd))),
        ("pick", json!({"words": ["a"], "index": 1}), no_word()),
        ("pick", json!({"words": ["a"], "index": -1}), no_word()),
        ("sign", json!({"text": "Bye"}), Ok(json!("Bye, Ž"))),
    ];
    check(&mut client, "words", cases);

    let described = client.meta("describe_tool", json!({"tool_id": "words:repeat"}));
    assert_eq!(
        (&described["schemaInfo"]["required"], &described["schemaInfo"]["defaults"]),
        (&json!(["text"]), &json!({"times": 2, "separator": " "}))
    );
    assert_eq!(
        client.meta("describe_tool", json!({"tool_id": "words:count"}))["tool"]["annotations"]["readOnlyHint"],
        true
    );
    let arguments = json!({"tool_id": "words:repeat", "args": {"text": "ha"}, "stream": true});
    client.request("tools/call", json!({"name": "run_tool", "arguments": arguments, "_meta": {"progressToken": 1}}));
    let count = |key: &str, value: Value| {
        client
            .backlog
            .iter()
            .filter(|it| it["params"][key] == value && (key != "total" || it["params"]["message"] != "ha"))
            .count()
    };
    assert_eq!([count("message", json!("ha")), count("total", json!(2.0))], [2, 2], "{:?}", client.backlog);

    home.write("plugins/words.yaml", "config: {signature: 1}");
    assert_mentions(&home.run(&["call", "words:sign", "text=x"]).stderr, "config/signature");
}

#[test]
fn the_example_in_rust_does_as_the_others() {
    check_words(guest("words"));
}

#[test]
fn the_example_in_python_does_as_the_others() {
    check_words(built_by_an_author("examples/plugins/python/words"));
}

#[test]
fn the_example_in_typescript_does_as_the_others() {
    check_words(built_by_an_author("examples/plugins/ts/words"));
}

#[test]
fn the_example_in_c_does_as_the_others() {
    check_words(built_by_an_author("examples/plugins/c/words"));
}

fn check_every_role(folder: &str, source: &str) {
    let web = Web::new(|request| respond(201, &[], format!("{} {}", request.line, request.body.len())));
    let files = json!([{"path": "../data", "mount": "/data", "write": true}]);
    let allow = json!({"http": web.origin, "files": files, "storage": true, "tools": "*", "languages": "upper"});
    let home = Home::new().with("probe").file("data/a", "é").file("plugins/kit.wasm", built_by_an_author(folder));
    home.write("plugins/kit.yaml", json!({"config": {"names": ["one"]}, "allow": allow}).to_string());
    home.write("plugins/bare.yaml", "component: kit.wasm");
    let mut client = home.serve();

    let (large, echo) = ("x".repeat(100_000), |value: Value| json!({"value": value}));
    let cases = vec![
        ("crash", json!({}), Err(("execution_failed", "boom"))),
        ("remember", json!({"key": "a/b", "value": [9007199254740993_u64]}), Ok(Value::Null)),
        ("remember", json!({"key": "a/b", "value": 2}), Ok(json!([9007199254740993_u64]))),
        ("keys", json!({"prefix": "a/"}), Ok(json!(["a/b"]))),
        ("fetch", json!({"url": format!("{}/a?b=c", web.origin)}), Ok(json!({"status": 201, "text": "GET /a?b=c 0"}))),
        (
            "fetch",
            json!({"url": format!("{}/", web.origin), "body": large}),
            Ok(json!({"status": 201, "text": "POST / 100000"})),
        ),
        ("read", json!({"path": "/data/a"}), Ok(json!("é"))),
        ("write", json!({"path": "/data/b", "text": large}), Ok(Value::Null)),
        ("read", json!({"path": "/data/b"}), Ok(json!(large))),
        (
            "relay",
            json!({"id": "probe:echo", "args": echo(json!({"z": u64::MAX, "a": 0.5}))}),
            Ok(json!({"z": u64::MAX, "a": 0.5})),
        ),
        (
            "relay",
            json!({"id": "probe:fail", "args": {"code": "rate_limited"}}),
            Err(("rate_limited", "asked to fail")),
        ),
        ("relay_all", json!({"id": "probe:echo", "each": [echo(json!(1)), echo(json!(2))]}), Ok(json!([1, 2]))),
        ("find", json!({"query": "digest"}), Ok(json!(["text:hash"]))),
        ("one", json!({"n": 1}), Ok(json!({"tool": "one", "data": "ONE", "args": {"n": 1}}))),
    ];
    check(&mut client, "kit", cases);
    for (tool, args) in
        [("fetch", json!({"url": web.origin})), ("keys", json!({"prefix": ""})), ("find", json!({"query": "a"}))]
    {
        assert_eq!(client.run(&format!("bare:{tool}"), args).unwrap_err()["code"], "permission_denied", "{tool}");
    }
    assert_ne!(client.run("kit:chance", json!({})), client.run("kit:chance", json!({})));
    client.run("kit:say", json!({"text": "for the log"})).unwrap();
    client.await_log("for the log");
    let line = std::fs::read_to_string(crate::harness::repository().join(folder).join(source))
        .unwrap()
        .lines()
        .position(|it| it.contains("\"boom\""))
        .unwrap()
        + 1;
    assert!(client.log().lines().any(|it| it.contains(source) && it.contains(&line.to_string())), "{}", client.log());

    let picture =
        client.request("tools/call", crate::harness::run_tool("kit:picture", json!({})))["result"]["content"][1].take();
    assert_eq!(picture["data"], "cGl4ZWxz");
    let ran = client.exec("upper", "abc");
    assert_eq!((&ran["value"], &ran["stdout"]), (&json!("ABC"), &json!("ran\n")));

    std::fs::remove_file(home.path("plugins/bare.yaml")).unwrap();
    let (mut client, input) = (home.serve(), json!({"skill_id": "twice", "input": {"id": "local:ping"}}));
    assert_eq!(
        client.meta("plan_skill", input.clone())["plan"]["steps"][1],
        json!({"id": "second", "tool_id": "local:ping", "inputs": {}})
    );
    assert_eq!(
        client.meta("run_skill", input)["results"][1],
        json!({"step_id": "second", "value": {"message": "pong"}})
    );
    let failed = client.meta("run_skill", json!({"skill_id": "twice", "input": {"id": "probe:panic"}}));
    assert_eq!(
        (&failed["error"]["code"], &failed["results"][0]["step_id"]),
        (&json!("chain_step_failed"), &json!("first"))
    );
}

#[test]
fn python_has_every_role_and_capability() {
    check_every_role("tests/sdks/python", "plugin.py");
}

#[test]
fn typescript_has_every_role_and_capability() {
    check_every_role("tests/sdks/ts", "src/plugin.ts");
}

#[test]
fn each_sdk_can_be_packaged_for_its_registry() {
    // Packaging leaves scraps beside the sources.
    let home = Home::new();
    let script = format!(
        "set -e; cp -RL {}/sdk .; mkdir out
        python3 -m pip wheel --quiet --no-deps --wheel-dir out ./sdk/python; python3 -m zipfile --list out/*.whl
        npm pack --silent --pack-destination out ./sdk/js; tar -tf out/*.tgz
        make --silent --directory sdk/c install PREFIX=$PWD/out; find out -name toolcrib.h
        cd sdk/rust; cargo package --list --offline",
        crate::harness::repository().display()
    );
    let run = home.shell(&script);
    assert_eq!(run.status, 0, "{run:?}");
    for file in ["toolcrib_sdk/py.typed", "package/build.js", "toolcrib.h", "wit/exports.wit"] {
        assert_mentions(&run.stdout, file);
    }
}
