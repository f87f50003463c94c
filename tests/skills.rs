//! Skills of all three kinds, and a config in metatools-mcp's spelling.

use serde_json::{Value, json};

use crate::harness::{Home, assert_error, assert_mentions, eventually, untidy, with};

fn home(more: Value) -> Home {
    let greet = json!({
        "name": "greet", "description": "Greets.", "toolset_id": "toolset:core",
        "input_schema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
        "steps": [
            {"id": "z", "tool_id": "up:echo", "inputs": {"fixed": "input.n"}, "bind": {"n": "input.n + 1"}},
            {"id": "a", "tool_id": "probe:echo", "bind": {"value": "steps.z.n * 2"}},
        ],
    });
    let toolsets = json!([{"name": "core", "deny_ids": ["time:*"]}]);
    let config = json!({"mcpServers": {"up": untidy("up", json!({}))}, "toolsets": toolsets, "skills": [greet]});
    Home::new().with("probe").config(&with(config, more).to_string())
}

fn inline(tools: &[&str], more: Value) -> Value {
    let steps: Value = tools.iter().enumerate().map(|(n, id)| json!({"id": format!("s{n}"), "tool_id": id})).collect();
    json!({"skill": with(json!({"steps": steps}), more)})
}

#[test]
fn a_declared_skill_is_listed_described_planned_and_run() {
    let home = home(json!({}));
    let mut client = home.serve();
    let listed = json!({"id": "skill:greet", "name": "greet", "description": "Greets.", "kind": "steps", "toolset_id": "toolset:core", "stepCount": 2});
    assert_eq!(client.meta("list_skills", json!({}))["skills"], json!([listed]));
    let described = client.meta("describe_skill", json!({"skill_id": "skill:greet"}))["skill"].take();
    assert_eq!(
        (&described["steps"][1]["tool_id"], &described["input_schema"]["required"]),
        (&json!("probe:echo"), &json!(["n"]))
    );

    let input = json!({"skill_id": "skill:greet", "input": {"n": 1}});
    let steps = client.meta("plan_skill", input.clone())["plan"]["steps"].take();
    assert_eq!(
        (&steps[0]["inputs"], &steps[1]["bind"]),
        (&json!({"fixed": "input.n", "n": 2}), &json!({"value": "steps.z.n * 2"}))
    );
    assert!(home.calls("up").is_empty());
    let results = json!([{"step_id": "z", "value": {"fixed": "input.n", "n": 2}}, {"step_id": "a", "value": 4}]);
    assert_eq!(client.meta("run_skill", input)["results"], results);

    assert_eq!(home.run(&["skill", "run", "greet", "n=1"]).json()["results"], results);
    assert_eq!(home.run(&["skill", "plan", "skill:greet", r#"{"n": 1}"#]).json()["plan"]["steps"], steps);
    assert_mentions(&home.run(&["skill", "list"]).stdout, "skill:greet  steps  Greets.");
    assert_eq!(home.run(&["skill", "run", "greet"]).status, 1);
}

#[test]
fn nothing_runs_past_a_guard_a_toolset_or_a_limit() {
    let home = home(json!({"skill_defaults": {"max_steps": 3}}));
    let mut client = home.serve();
    let two = ["up:echo", "time:now"];
    for (input, code, mention) in [
        (json!({"skill_id": "gret"}), "skill_not_found", "`skill:greet`"),
        (json!({}), "validation_input", "either"),
        (json!({"skill_id": "greet", "input": {"n": "x"}}), "validation_input", "input/n"),
        (json!({"skill_id": "greet", "input": {"n": 1}, "max_steps": 1}), "limit_exceeded", "max_steps"),
        (json!({"skill_id": "greet", "input": {"n": 1}, "max_tool_calls": 1}), "limit_exceeded", "max_tool_calls"),
        (
            with(inline(&["up:echo"; 4], json!({"guards": {"max_steps": 9}})), json!({"max_steps": 9})),
            "limit_exceeded",
            "is 3",
        ),
        (inline(&two, json!({"guards": {"max_steps": 1}})), "limit_exceeded", "is 1"),
        (inline(&two, json!({"guards": {"allow_ids": ["up:*"]}})), "permission_denied", "step 1"),
        (inline(&two, json!({"toolset_id": "toolset:core"})), "permission_denied", "step 1"),
        (inline(&two, json!({"toolset_id": "toolset:cor"})), "toolset_not_found", "`toolset:core`"),
        (inline(&["up:echo", "time:never"], json!({})), "tool_not_found", "step 1"),
        (
            json!({"skill": {"steps": [{"id": "a", "tool_id": "up:echo"}, {"id": "a", "tool_id": "up:echo"}]}}),
            "validation_input",
            "`skill.steps[1].id`",
        ),
    ] {
        assert_error(&client.meta("run_skill", input)["error"], code, mention);
    }
    assert!(home.calls("up").is_empty());
}

#[test]
fn a_skill_that_fails_gives_what_it_has_and_its_limits_reach_nested_calls() {
    let mut client = home(json!({"plugins": {"reach": {"allow": {"tools": "*"}}}})).with("reach").into_server();
    let second = |id, inputs| json!({"skill": {"toolset_id": "core", "steps": [{"id": "a", "tool_id": "local:ping"}, {"id": "b", "tool_id": id, "inputs": inputs}]}});
    for (input, code, mention) in [
        (second("probe:panic", json!({})), "chain_step_failed", "panicked"),
        (second("reach:call", json!({"id": "time:now"})), "chain_step_failed", "no tool `time:now`"),
        (with(second("probe:spin", json!({})), json!({"timeout_ms": 500})), "timeout", "500ms"),
        (
            with(second("reach:call_all", json!({"id": "local:ping", "each": [{}, {}]})), json!({"max_tool_calls": 3})),
            "limit_exceeded",
            "3 tool calls",
        ),
    ] {
        let result = client.meta("run_skill", input);
        assert_error(&result["error"], code, mention);
        assert_eq!(
            (&result["results"][0]["value"]["message"], &result["results"][1]["step_id"]),
            (&json!("pong"), &json!("b"))
        );
    }
}

#[test]
fn a_flaw_is_reported_at_load_with_its_place() {
    let skill = "toolsets: [{name: core}]\nskills:\n  - name: s\n    steps:\n      - {id: a, tool_id: 'a:b'}\n";
    for (more, line, mention) in [
        ("    toolset_id: 'toolset:cor'", 6, "did you mean `core`?"),
        ("      - {id: a, tool_id: 'a:b'}", 6, "`skills[0].steps[1].id`"),
        ("      - id: b\n        tool_id: 'a:b'\n        bind: {x: 'input.'}", 8, "not valid CEL"),
        ("      - {id: b, tool_id: 'a:b', bind: {x: steps.c.n}}", 6, "no step before this one has the ID `c`"),
        ("      - {id: b, tool_id: ab}", 6, "`namespace:name`"),
        ("      - {id: b, tool: 'a:b'}", 6, "did you mean `tool_id`?"),
        ("  - {name: s, steps: [{id: a, tool_id: 'a:b'}]}", 6, "repeated"),
        ("middleware:\n  chain: [rate_limit]", 7, "use `rate_limit`"),
        ("backends: {local: {paths: [tools]}}", 6, "use `plugin_dirs`"),
        ("secrets: {providers: {vault: {enabled: true}}}", 6, "${file:PATH}"),
    ] {
        let run = Home::new().config(&format!("{skill}{more}")).run(&["config", "validate"]);
        assert!(
            run.status == 2 && run.stderr.contains(&format!("config.yaml:{line}:")) && run.stderr.contains(mention),
            "{more}: {run:?}"
        );
    }
    assert_mentions(
        &Home::new().config("toolsets: [{name: a, deny_ids: [git]}]").run(&["tools"]).stderr,
        "fits no tool ID",
    );
}

#[test]
fn the_keys_of_metatools_are_read_while_they_have_no_effect() {
    let config = "search: {strategy: lexical, bm25: {max_docs: 0}, semantic: {embedder: x, config: {a: 1}, weight: 0.5}}\n\
        providers: {run_chain: {enabled: false}}\nbackends: {local: {enabled: true, paths: [], watch: true}, mcp: []}\n\
        secrets: {strict: true, providers: {vault: {enabled: false, config: {url: x}}}}\n\
        middleware: {chain: [], configs: {auth: {a: 1}}, cache: {enabled: false, policy: {ttl: 5m}}, resilience: {retry: {enabled: true}, timeout: 30s}}";
    let mut client = Home::new().config(config).into_server();
    assert_eq!(client.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().len(), 13);
}

#[test]
fn a_component_loops_and_calls_only_what_it_is_granted() {
    let home = home(json!({})).with("gather");
    let mut client = home.serve();
    let page = json!({"rows": [1], "nextCursor": "more"});
    let input =
        json!({"skill_id": "skill:gather", "input": {"tool_id": "up:echo", "args": page, "items": "rows", "pages": 3}});
    let result = client.meta("run_skill", input.clone());
    assert_error(&result["error"], "chain_step_failed", "permission_denied");
    assert_eq!(
        (&result["error"]["step_index"], &result["results"][0]["error"]["code"]),
        (&json!(0), &json!("permission_denied"))
    );

    home.write("plugins/gather.yaml", "allow: {tools: 'up:echo'}");
    eventually("it has its grant", || client.meta("plan_skill", input.clone())["plan"]["steps"][0]["inputs"] == page);
    assert_eq!(client.meta("run_skill", input.clone())["results"][0]["value"]["items"], json!([1, 1, 1]));
    assert_eq!(home.calls("up")[2]["cursor"], "more");
    assert_eq!(
        client.meta("run_skill", with(input, json!({"max_tool_calls": 2})))["error"]["details"]["limit"],
        "tool_calls"
    );
    assert_error(&client.meta("run_skill", json!({"skill_id": "gather"}))["error"], "validation_input", "tool_id");

    std::fs::remove_file(home.path("plugins/gather.wasm")).unwrap();
    eventually("it has gone", || client.meta("list_skills", json!({}))["skills"][0]["id"] == "skill:greet");
}

#[test]
fn a_component_that_has_effects_cannot_talk_its_way_into_a_toolset() {
    for (storage, listed, count) in [(false, json!([]), 1), (true, json!([]), 0), (true, json!(["reflect"]), 1)] {
        let toolset = json!({"name": "small", "allow_ids": ["local:ping"], "skills": listed});
        let config = json!({"toolsets": [toolset], "plugins": {"mirror": {"allow": {"storage": storage}}}});
        let home = Home::new().with("mirror").config(&config.to_string());
        let skills = home.serve_mute(&["--toolset", "small"]).meta("list_skills", json!({}));
        assert_eq!(skills["skills"].as_array().unwrap().len(), count, "{config}");
    }
}

#[test]
fn a_plan_has_no_effects_and_a_component_cannot_catch_a_limit() {
    let home = home(json!({"plugins": {"reach": {"allow": {"tools": "*", "storage": true}}}})).with("reach");
    let mut client = home.serve();
    let input = json!({"skill_id": "relay", "input": {"ids": vec!["up:echo"; 5], "shrug": true}});
    assert_eq!(
        client.meta("plan_skill", input.clone())["plan"]["steps"][0]["inputs"]["refused"],
        json!(vec!["permission_denied"; 2])
    );
    assert!(home.calls("up").is_empty());
    assert_eq!(client.meta("run_skill", with(input, json!({"max_tool_calls": 2})))["error"]["code"], "limit_exceeded");
    assert_eq!(home.calls("up").len(), 2);
}

#[test]
fn a_folder_gives_its_instructions_and_its_own_files_and_runs_nothing() {
    let home = Home::new()
        .config("skill_dirs: [skills]")
        .file(
            "skills/pdf/SKILL.md",
            "\u{feff}---\r\nname: pdf-forms\r\ndescription: Use when: a form\r\n---\r\n# Fill\r\nIt.\r\n",
        )
        .file("skills/pdf/scripts/fill in.sh", "touch ran")
        .file("skills/pdf/logo.png", [0xff, 0])
        .file("skills/pdf/.env", "SECRET=1")
        .file("skills/broken/SKILL.md", "# No front matter");
    std::os::unix::fs::symlink(home.path("config.yaml"), home.path("skills/pdf/link")).unwrap();
    let mut client = home.serve();
    client.await_log("it has no front matter");
    let skill = client.meta("describe_skill", json!({"skill_id": "skill:pdf-forms"}))["skill"].take();
    let files = ["skill://pdf-forms/logo.png", "skill://pdf-forms/scripts/fill%20in.sh"];
    assert_eq!(
        [&skill["description"], &skill["instructions"], &skill["resources"]],
        [&json!("Use when: a form"), &json!("# Fill\nIt."), &json!(files)]
    );
    assert_eq!(client.request("resources/list", json!({}))["result"]["resources"][1]["uri"], files[1]);
    assert_error(
        &client.meta("run_skill", json!({"skill_id": "pdf-forms"}))["error"],
        "validation_input",
        "describe_skill",
    );

    let mut read = |uri: &str| client.request("resources/read", json!({"uri": uri}))["result"]["contents"][0].clone();
    assert_eq!((&read(files[0])["blob"], &read(files[1])["text"]), (&json!("/wA="), &json!("touch ran")));
    for path in [".env", "link", "../../config.yaml", "%2e%2e/broken/SKILL.md"] {
        assert_eq!(read(&format!("skill://pdf-forms/{path}")), Value::Null, "{path}");
    }
    home.write("skills/broken/SKILL.md", "---\ndescription: Mended.\n---");
    eventually("it is read again", || client.meta("list_skills", json!({}))["skills"][0]["id"] == "skill:broken");
    assert!(!home.path("ran").exists());
}
