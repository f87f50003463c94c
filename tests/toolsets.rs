//! Toolsets, and clients that are confined to one.

use serde_json::{Value, json};

use crate::harness::{Home, assert_error, assert_mentions, eventually, hello, ids, request, run_tool, untidy, with};

#[test]
fn all_filters_apply_together_and_follow_the_catalogue() {
    let tool = |name, tags: &[&str]| json!({"name": name, "_meta": {"toolcrib/tags": tags}});
    let tools = json!([tool("a", &["safe"]), tool("b", &["safe", "quick"]), tool("c", &[])]);
    let cases = [
        (json!({"namespace_filters": ["m", "local"]}), "local:ping m:a m:b m:c"),
        (json!({"namespace_filters": ["m"], "tag_filters": ["safe"]}), "m:a m:b"),
        (json!({"tag_filters": ["safe", "quick"]}), "m:b"),
        (json!({"tag_filters": ["safe"], "allow_ids": ["*:c", "m:a"]}), "m:a"),
        (json!({"allow_ids": ["m:*"], "deny_ids": ["*:b"]}), "m:a m:c"),
        (json!({"allow_ids": ["m:*"], "policy": "deny_all"}), ""),
        (json!({"namespace_filters": ["probe"], "allow_ids": ["*:echo"]}), ""),
    ];
    let toolsets: Value =
        cases.iter().enumerate().map(|(n, case)| with(case.0.clone(), json!({"name": n.to_string()}))).collect();
    let home = Home::new().mirror("m", tools).config(&json!({"toolsets": toolsets}).to_string());
    let mut client = home.serve();
    let listed = client.meta("list_toolsets", json!({}))["toolsets"].take();
    for (n, (_, expected)) in cases.iter().enumerate() {
        let tools = ids(&client.meta("describe_toolset", json!({"toolset_id": listed[n]["id"]}))["toolset"]);
        assert_eq!((tools.join(" "), &listed[n]["toolCount"]), (expected.to_string(), &json!(tools.len())));
    }
    home.write("plugins/probe.wasm", crate::harness::guest("probe"));
    eventually("it has the new tool", || client.meta("list_toolsets", json!({}))["toolsets"][6]["toolCount"] == 1);
    assert_error(
        &client.meta("describe_toolset", json!({"toolset_id": "toolset:7"}))["error"],
        "toolset_not_found",
        "list_toolsets",
    );
}

#[test]
fn having_no_toolsets_and_no_skills_is_valid() {
    let mut client = Home::new().config("toolsets:\nskills: []\nskill_dirs:\nconfirmation: {when: ''}").into_server();
    assert_eq!(client.meta("list_toolsets", json!({})), json!({"toolsets": []}));
    assert_eq!(client.meta("list_skills", json!({})), json!({"skills": []}));
}

/// Everything outside the toolset `inner` has `hidden` in its name.
fn confined() -> Home {
    let skill = |name, toolset: Option<&str>, tool| json!({"name": name, "toolset_id": toolset, "steps": [{"id": "a", "tool_id": tool}]});
    let config = json!({
        "mcpServers": {"open": untidy("open", json!({"library": true})), "hidden": untidy("hidden", json!({"library": true})), "down": {"command": "no-such-program"}, "hidden-down": {"command": "no-such-program"}},
        "plugins": {"reach": {"allow": {"tools": "*"}}},
        "expose": {"direct": "*:echo"},
        "toolsets": [{"name": "inner", "namespace_filters": ["open", "reach", "down"], "skills": ["guide"]}, {"name": "hidden"}],
        "skills": [skill("own", Some("inner"), "open:echo"), skill("loose", None, "open:echo"), skill("hidden-1", Some("hidden"), "open:echo"), skill("hidden-2", None, "hidden:echo")],
        "skill_dirs": "skills",
    });
    let with_skill = |home: Home, name| {
        home.file(&format!("skills/{name}/SKILL.md"), "---\ndescription: Helps.\n---\n")
            .file(&format!("skills/{name}/a.txt"), "a")
    };
    ["guide", "hidden-3"].into_iter().fold(Home::with_engines().with("reach").config(&config.to_string()), with_skill)
}

#[test]
fn what_lies_outside_is_never_shown_or_suggested() {
    let home = confined();
    let mut client = home.serve_mute(&["--toolset", "inner"]);
    let mut shown = client.introduction.to_string();
    for method in ["tools/list", "resources/list", "resources/templates/list", "prompts/list"] {
        shown += &client.request(method, json!({})).to_string();
    }
    shown += &client.request("tools/call", json!({"name": "hiden__echo"})).to_string();
    for (meta_tool, input) in [
        ("search_tools", json!({"query": "echo"})),
        ("list_tools", json!({"limit": 100})),
        ("list_namespaces", json!({})),
        ("list_toolsets", json!({})),
        ("list_skills", json!({})),
        ("describe_tool", json!({"tool_id": "hiden:echo"})),
        ("describe_toolset", json!({"toolset_id": "hiden"})),
        ("describe_skill", json!({"skill_id": "hiden-1"})),
        ("run_tool", json!({"tool_id": "reach:look_around", "args": {"query": "echo"}})),
        ("execute_code", json!({"language": "js", "code": "[await tools.namespaces(), await tools.search('echo')]"})),
    ] {
        shown += &client.meta(meta_tool, input).to_string();
    }
    assert!(!shown.contains("hidden") && !shown.contains("local:ping"), "{shown}");
    for own in
        ["open__echo", "memo://open", "open__greet", "skill://guide/a.txt", "skill:own", "skill:loose", "toolset:inner"]
    {
        assert_mentions(&shown, own);
    }
    let codes = ["down:x", "hidden-down:x"].map(|id| client.run(id, json!({})).unwrap_err()["code"].take());
    assert_eq!(codes, ["no_backends", "tool_not_found"]);
}

#[test]
fn what_lies_outside_is_reached_by_no_route() {
    let home = confined();
    let mut client = home.serve_mute(&["--toolset", "toolset:inner"]);
    let steps = json!([{"id": "a", "tool_id": "hidden:echo"}]);
    for (meta_tool, input, code) in [
        ("run_tool", json!({"tool_id": "hidden:echo"}), "tool_not_found"),
        ("list_tool_examples", json!({"tool_id": "hidden:echo"}), "tool_not_found"),
        ("run_tool", json!({"tool_id": "reach:call", "args": {"id": "hidden:echo"}}), "tool_not_found"),
        ("run_chain", json!({"steps": [{"tool_id": "hidden:echo"}]}), "tool_not_found"),
        ("execute_code", json!({"language": "py", "code": "tools.call('hidden:echo')"}), "tool_not_found"),
        ("run_skill", json!({"skill": {"steps": steps}}), "tool_not_found"),
        ("run_skill", json!({"skill": {"steps": steps, "toolset_id": "toolset:hidden"}}), "toolset_not_found"),
        ("run_skill", json!({"skill_id": "hidden-2"}), "skill_not_found"),
        ("plan_skill", json!({"skill_id": "skill:hidden-1"}), "skill_not_found"),
    ] {
        assert_mentions(&client.meta(meta_tool, input)["error"].to_string(), code);
    }
    for (method, params) in [
        ("tools/call", json!({"name": "hidden__echo"})),
        ("prompts/get", json!({"name": "hidden__greet", "arguments": {"who": "x"}})),
        ("resources/read", json!({"uri": "memo://hidden"})),
        ("resources/read", json!({"uri": "toolcrib://hidden/memo://shared"})),
        ("resources/read", json!({"uri": "skill://hidden-3/a.txt"})),
    ] {
        // A URI that nobody has goes to the one source that has any, which makes up a text.
        let response = client.request(method, params);
        assert!(response["error"].is_object() || response["result"]["contents"][0]["text"] == "open", "{response}");
    }
    for method in ["tools/call", "prompts/get", "resources/read"] {
        assert!(home.received("hidden", method).is_empty());
    }
}

#[test]
fn a_path_confines_its_clients_and_their_sessions() {
    let home =
        Home::new().config("toolsets: [{name: só ping, allow_ids: 'local:*'}, {name: clock, allow_ids: 'time:*'}]");
    let site = home.listen(&[]);
    let post = |path: &str, session: &[(&str, &str)], method, params| {
        site.fetch(&format!("POST {path}"), session, &request(method, params).to_string())
    };
    let path = "/toolsets/s%C3%B3%20ping/mcp";
    let id = post(path, &[], "initialize", hello("2025-11-25")).headers["mcp-session-id"].clone();
    let (session, call) = ([("mcp-session-id", &*id)], |id| run_tool(id, json!({})));
    let failed = |id| post(path, &session, "tools/call", call(id)).message()["result"]["isError"].take();
    assert_eq!([failed("local:ping"), failed("time:now")], [false, true]);
    for other in ["/mcp", "/toolsets/clock/mcp"] {
        assert_eq!(post(other, &session, "tools/call", call("time:now")).status, 404);
    }
    assert_eq!(post("/toolsets/none/mcp", &[], "initialize", hello("2025-11-25")).status, 404);

    let site = home.listen(&["--toolset", "clock"]);
    assert_eq!(site.alone("tools/call", call("local:ping")).message()["result"]["isError"], true);
    assert_eq!(site.fetch(&format!("POST {path}"), &[], "{}").status, 404);
    let run = home.run(&["serve", "--toolset", "clok"]);
    assert!(run.status == 2 && run.stderr.contains("`clock`"), "{run:?}");
}

#[test]
fn a_client_whose_toolset_is_removed_has_nothing_left() {
    let home = Home::new().config("toolsets: [{name: all}]");
    let mut client = home.serve_mute(&["--toolset", "all"]);
    client.run("local:ping", json!({})).unwrap();
    home.write("config.yaml", "");
    client.receive(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(client.meta("list_tools", json!({}))["tools"], json!([]));
}
