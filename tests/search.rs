//! Finding a tool by its name, by part of a word, despite a typo, and by meaning.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Client, Home, Web, assert_mentions, can_run, eventually, have, ids, installed, node, respond};

fn shop(config: Value) -> Home {
    let tools = [
        ("get", "Reads one record."),
        ("get_all", "Get, get and get again: gets all there is to get."),
        ("createInvoice", "Bills a customer."),
        ("forecast", "Tomorrow's weather for a city."),
        ("translate", "Puts a text into another language."),
        ("查询天气", "查询城市的天气预报"),
    ];
    let tools = tools.map(|(name, text)| json!({"name": name, "description": text, "inputSchema": {"type": "object"}}));
    Home::new().mirror("shop", json!(tools)).config(&json!({"search": config}).to_string())
}

fn best(client: &mut Client, query: &str) -> Option<String> {
    ids(&client.meta("search_tools", json!({"query": query}))).into_iter().next()
}

fn check_words(client: &mut Client) {
    for (query, expected) in [
        ("get", "get"),
        (" shop:get ", "get"),
        ("SHOP:GET", "get"),
        ("createinvoice", "createInvoice"),
        ("invoices", "createInvoice"),
        ("forec", "forecast"),
        ("wether", "forecast"),
        ("trnaslate", "translate"),
        ("fore cast", "forecast"),
        ("天气", "查询天气"),
    ] {
        assert_eq!(best(client, query), Some(format!("shop:{expected}")), "{query}");
    }
    let long = "word ".repeat(100_000);
    for query in ["\"", "a:b:c AND (", "*", "\\", "\0", "🙂", "=get", ":", "-", "İ", &long] {
        assert!(client.meta("search_tools", json!({"query": query}))["tools"].is_array());
    }
}

#[test]
fn a_plugin_is_found_by_a_name_that_is_only_a_greeting() {
    let mut client = Home::new().file("plugins/hello.wasm", crate::harness::guest("echo")).into_server();
    assert_eq!(best(&mut client, "Hello").as_deref(), Some("hello:echo"));
}

#[test]
fn an_exact_name_comes_first_and_prefixes_and_typos_find_their_tool() {
    check_words(&mut shop(json!({})).into_server());
}

#[test]
fn meaning_finds_what_shares_no_word_and_its_vectors_are_kept() {
    const RAIN: &str = "will I need an umbrella";
    let home = shop(json!({"strategy": "hybrid"}));
    let first = home.run(&["search", RAIN, "--json", "-v"]);
    if !can_run(!first.stderr.contains("cannot be had"), &format!("the model hub is out of reach: {}", first.stderr)) {
        return;
    }
    assert_eq!(ids(&first.json())[0], "shop:forecast");

    // From here on there is no hub, and the model comes from the cache or a folder.
    let folder = home.path("cache/models/sentence-transformers/all-MiniLM-L6-v2");
    let home = home.env("HF_HUB_OFFLINE", "1");
    let mut client = home.serve_mute(&["-v"]);
    eventually("it goes by meaning", || best(&mut client, RAIN).as_deref() == Some("shop:forecast"));
    client.await_log("0 tools were embedded");
    check_words(&mut client);

    let own = shop(json!({"strategy": "semantic", "semantic": {"model": folder}})).env("HF_HUB_OFFLINE", "1");
    assert_eq!(ids(&own.run(&["search", "say this in French", "--json"]).json())[0], "shop:translate");
}

#[test]
fn without_its_model_search_goes_by_words_and_says_so() {
    let hub = Web::new(|request| respond(if request.line.contains("/gone/") { 404 } else { 200 }, &[], "no model"));
    for model in ["gone/model", "garbled/model", "./no-such-folder"] {
        let home = shop(json!({"strategy": "semantic", "semantic": {"model": model}})).env("HF_ENDPOINT", &hub.origin);
        let mut client = home.serve();
        check_words(&mut client);
        client.await_log("search goes by words alone");
        assert!(!home.path("cache/models/gone/model/config.json").exists());
        let _ = fs::remove_dir_all(home.path("cache/models/garbled"));
    }
    hub.take();
    assert_eq!(shop(json!({})).env("HF_ENDPOINT", &hub.origin).run(&["search", "weather"]).status, 0);
    assert!(hub.take().is_empty(), "the default downloads nothing");
}

#[test]
fn the_default_model_is_of_one_commit_and_a_file_with_another_digest_is_refused() {
    let hub = Web::new(|_| respond(200, &[], "{}"));
    let home =
        Home::cold().config("search: {strategy: semantic}\nplugins: {text: {disabled: true}, time: {disabled: true}}");
    let home = home.env("HF_ENDPOINT", &hub.origin);
    assert_mentions(&home.run(&["search", "ping"]).stderr, "its digest is");
    assert_mentions(&hub.take()[0].line, "/resolve/1110a243fdf4706b3f48f1d95db1a4f5529b4d41/");
    assert!(!home.path("cache/models/sentence-transformers/all-MiniLM-L6-v2/config.json").exists());
}

#[test]
fn the_meta_tools_take_under_3000_tokens_as_a_model_sees_them() {
    if !have(&installed("node_modules")) {
        return;
    }
    // With a rule, and more namespaces than are named, their definitions are at their longest.
    let home = (0..45).fold(Home::new(), |home, n| home.mirror(&format!("service-{n}"), json!([{"name": "a"}])));
    let home = home.config("confirmation: {when: 'false'}");
    let listed = home.serve().request("tools/list", json!({}))["result"]["tools"].take();
    let seen =
        |it: &Value| json!({"name": it["name"], "description": it["description"], "input_schema": it["inputSchema"]});
    home.write("tools.json", listed.as_array().unwrap().iter().map(seen).collect::<Value>().to_string());
    let tokens = Home::finish(home.program(node()).arg(installed("tokens.js")).arg("tools.json")).json()[0].as_u64();
    assert!(listed[13].is_object() && tokens.is_some_and(|tokens| tokens < 3000), "{tokens:?}");
}
