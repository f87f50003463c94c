//! What filters and patterns let in, and the warning for a name that fits nothing.

use serde_json::{Value, json};

use crate::harness::{Client, Home, ids, untidy, with};

fn listed(client: &mut Client, kind: &str) -> Vec<Value> {
    let list = client.request(&format!("{kind}/list"), json!({}));
    list["result"][kind].as_array().unwrap().iter().map(|item| item["name"].clone()).collect()
}

#[test]
fn include_and_exclude_cover_resources_and_prompts() {
    for filter in [json!({"include": ["echo", "memo://up"]}), json!({"exclude": ["greet", "*shared"]})] {
        let mut client = Home::with_untidy(json!({"library": true}), filter).into_server();
        client.run("up:echo", json!({})).unwrap();
        assert_eq!(listed(&mut client, "resources"), ["memo://up"]);
        assert!(listed(&mut client, "prompts").is_empty());
        assert!(client.request("resources/read", json!({"uri": "memo://shared"}))["error"].is_object());
        let prompt = json!({"name": "up__greet", "arguments": {"who": "Ada"}});
        assert!(client.request("prompts/get", prompt)["error"].is_object());
    }
}

#[test]
fn a_clients_include_tools_covers_tools_alone() {
    let mut client = Home::with_untidy(json!({"library": true}), json!({"includeTools": ["echo"]})).into_server();
    assert_eq!(client.run("up:whoami", json!({})).unwrap_err()["code"], "tool_not_found");
    assert_eq!((listed(&mut client, "resources").len(), listed(&mut client, "prompts").len()), (2, 1));
}

#[test]
fn a_pattern_that_allows_is_split_at_its_first_colon_and_one_that_denies_is_not() {
    let toolsets = json!([
        {"name": "reading", "allow_ids": ["*:read"]},
        {"name": "whole", "allow_ids": ["up:*"]},
        {"name": "blind", "allow_ids": ["up:*"], "deny_ids": ["*:read"]},
    ]);
    let config = json!({
        "mcpServers": {"up": untidy("up", json!({}))},
        "toolsets": toolsets,
        "plugins": {"reach": {"allow": {"tools": "*:read"}}},
    });
    let home = Home::new().with("reach").config(&config.to_string());
    home.offer("up", &["list", "read", "wipe:read"]);
    assert_eq!(home.run(&["call", "reach:call", "id=up:read"]).status, 0);
    assert_eq!(home.run(&["call", "reach:call", "id=up:wipe:read"]).status, 1);

    for (toolset, expected) in
        [("reading", &["up:read"][..]), ("whole", &["up:list", "up:read", "up:wipe:read"]), ("blind", &["up:list"])]
    {
        let mut client = home.serve_mute(&["--toolset", toolset]);
        assert_eq!(client.run("up:wipe:read", json!({})).is_ok(), toolset == "whole");
        assert_eq!(ids(&client.meta("list_tools", json!({}))), expected);
    }
}

#[test]
fn a_rule_or_a_filter_that_names_no_tool_is_warned_of() {
    let upstream = with(untidy("up", json!({})), json!({"confirm_when": r#"name in ["git_comit", "git_push"]"#}));
    let config = json!({
        "mcpServers": {"up": upstream},
        "confirmation": {"when": "tool == 'up:git_psh'"},
        "toolsets": [{"name": "safe", "deny_ids": ["up:git_rest"]}],
        "rate_limit": {"per_tool": {"up:git_pull": {"rate": 1}}},
    });
    let home = Home::new().config(&config.to_string());
    home.offer("up", &["git_commit", "git_push", "git_reset", "git_status"]);
    let mut client = home.serve();
    client.run("up:git_status", json!({})).unwrap();
    for typo in ["`git_comit`", "did you mean `git_commit`?", "`up:git_psh`", "`up:git_rest`", "`up:git_pull`"] {
        client.await_log(typo);
    }
    assert!(!client.log().contains("names `git_push`"));
}
