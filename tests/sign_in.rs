//! Keys and tokens: who gets in, what they have, and what stays their own.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::confirmation::{answer, assert_denied, config, waiting};
use crate::harness::{Home, Issuer, Site, assert_error, assert_mentions, eventually, hello, ids, request, with};

const ALL: &str = "key-of-all-tools";
const NARROW: &str = "key-of-one-toolset";

fn keys() -> Value {
    json!([
        {"name": "ada", "key": ALL},
        {"name": "bob", "key": NARROW, "toolsets": ["words"]},
        {"name": "eve", "key": "key-of-nothing", "toolsets": []},
        {"name": "ivy", "key": "key-of-a-blank", "toolsets": null},
    ])
}

fn settings(auth: Value) -> Value {
    let toolsets =
        json!([{"name": "words", "namespace_filters": ["text"]}, {"name": "clock", "allow_ids": ["time:now"]}]);
    json!({"auth": auth, "toolsets": toolsets})
}

fn home(auth: Value) -> Home {
    Home::new().config(&settings(auth).to_string())
}

fn with_extra_roots(issuer: &Issuer, more: Value) -> Value {
    json!({"jwt": with(json!({"issuer": issuer.url, "audience": "toolcrib"}), more)})
}

fn status(site: &Site, credential: &str) -> u16 {
    site.attempt(credential, "list_namespaces", json!({})).status
}

fn namespaces(site: &Site, credential: &str) -> Value {
    site.meta(credential, "list_namespaces", json!({}))["namespaces"].take()
}

#[test]
fn only_health_and_metadata_are_open() {
    let home = home(json!({"api_keys": keys()}));
    let site = home.listen(&["-t", "sse", "--console"]);
    eventually("it is ready", || site.fetch("GET /readyz", &[], "").status == 200);
    assert_eq!(site.fetch("GET /healthz", &[], "").status, 200);
    for line in
        ["POST /mcp", "GET /mcp", "POST /toolsets/words/mcp", "POST /toolsets/no/mcp", "GET /sse", "POST /messages"]
            .into_iter()
            .chain(["GET /metrics", "GET /console", "GET /console/api/approvals", "GET /elsewhere"])
    {
        assert_eq!(site.fetch(line, &[], "").status, 401, "{line}");
    }
    for wrong in
        ["Bearer", "Bearer key-of-all", "Bearer key-of-all-tools2", "Basic key-of-all-tools", ALL, "Bearer a.b.c"]
    {
        assert_eq!(site.fetch("GET /metrics", &[("authorization", wrong)], "").status, 401, "{wrong}");
    }
    assert_eq!(site.fetch(&format!("GET /metrics?access_token={ALL}"), &[], "").status, 401);
    assert_eq!([ALL, NARROW].map(|key| site.get(key, "/metrics").status), [200, 403]);
    assert_eq!(site.get(ALL, "/console/api/approvals").status, 401);
    assert!(!site.process.log().contains("key-of"));
}

#[test]
fn a_key_has_its_toolsets_by_every_route() {
    let home = home(json!({"api_keys": keys()}));
    let site = home.listen(&[]);
    assert_eq!(namespaces(&site, ALL), json!(["local", "text", "time"]));
    let confined = [NARROW, "key-of-nothing", "key-of-a-blank"].map(|key| namespaces(&site, key));
    assert_eq!(confined, [json!(["text"]), json!([]), json!([])]);
    assert!(
        ids(&site.meta(NARROW, "search_tools", json!({"query": "time:now"}))).iter().all(|id| id.starts_with("text:"))
    );
    assert_eq!(site.run(NARROW, "time:now", json!({}))["error"]["code"], "tool_not_found");
    let chain = site.meta(NARROW, "run_chain", json!({"steps": [{"tool_id": "time:now"}]}));
    assert_mentions(&chain.to_string(), "tool_not_found");
    assert_eq!(site.meta(NARROW, "list_toolsets", json!({}))["toolsets"].as_array().unwrap().len(), 1);

    let (bearer, greeting) = (format!("Bearer {NARROW}"), request("initialize", hello("2025-11-25")).to_string());
    let enter =
        |name| site.fetch(&format!("POST /toolsets/{name}/mcp"), &[("authorization", &bearer)], &greeting).status;
    assert_eq!(["words", "clock", "none"].map(enter), [200, 404, 404]);
}

#[test]
fn a_key_that_is_taken_out_stops_working_and_so_do_all_if_auth_is() {
    let home = home(json!({"api_keys": keys()}));
    let site = home.listen(&[]);
    home.write("config.yaml", settings(json!({"api_keys": [keys()[0]]})).to_string());
    eventually("the key is refused", || status(&site, NARROW) == 401);
    assert_eq!(status(&site, ALL), 200);
    home.write("config.yaml", "");
    eventually("the last key is refused", || status(&site, ALL) == 401);
    assert_eq!(status(&site, ""), 401);
}

#[test]
fn a_change_that_takes_a_restart_to_shut_someone_out_says_so() {
    let home = Home::new().config("console: {enabled: true, token: old}");
    let site = home.listen(&[]);
    home.write("config.yaml", "console: {enabled: true, token: new}");
    site.process.await_log("at the next start");
    home.write("config.yaml", settings(json!({"api_keys": keys()})).to_string());
    site.process.await_log("asks nobody to sign in");
}

#[test]
fn a_refusal_leads_a_client_to_the_issuer() {
    let Some(issuer) = Issuer::start() else { return };
    let home = home(with_extra_roots(&issuer, json!({})));
    let site = home.listen(&[]);
    let challenge = site.attempt("", "list_tools", json!({})).headers["www-authenticate"].clone();
    let path = "/.well-known/oauth-protected-resource/mcp";
    assert_eq!(challenge, format!(r#"Bearer resource_metadata="http://127.0.0.1:{}{path}""#, site.port));
    let metadata = site.fetch(&format!("GET {path}"), &[], "").message();
    assert_eq!((&metadata["resource"], &metadata["authorization_servers"]), (&json!(site.url), &json!([issuer.url])));
}

#[test]
fn a_token_that_is_wrong_in_any_way_is_refused_with_the_reason() {
    let Some((mut issuer, mut stranger)) = Issuer::start().zip(Issuer::start()) else { return };
    let home = home(with_extra_roots(&issuer, json!({})));
    let site = home.listen(&[]);
    let good = issuer.token(json!({"sub": "ada"}));
    assert_eq!(status(&site, &good), 200);

    let [head, claims, signature] = good.split('.').collect::<Vec<_>>().try_into().unwrap();
    let header: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(head).unwrap()).unwrap();
    let claiming = |alg| BASE64_URL_SAFE_NO_PAD.encode(with(header.clone(), json!({"alg": alg})).to_string());
    let other = issuer.token(json!({"sub": "root"}));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    for (token, reason) in [
        (issuer.token(json!({"sub": "ada", "exp": now - 1})), "expired"),
        (issuer.token(json!({"sub": "ada", "nbf": now + 3000})), "not valid yet"),
        (issuer.token(json!({"sub": "ada", "aud": "another"})), "another audience"),
        (issuer.token(json!({"sub": "ada", "iss": "https://id.example"})), "another issuer"),
        (issuer.token(json!({"sub": "ada", "aud": null})), "needs the claims"),
        (issuer.token(json!({"sub": "ada", "exp": null})), "needs the claims"),
        (issuer.token(json!({})), "needs the claims"),
        (stranger.token(json!({"sub": "ada", "iss": issuer.url})), "not signed by"),
        (format!("{head}.{}.{signature}", other.split('.').nth(1).unwrap()), "not signed by"),
        (format!("{head}.{claims}."), "not signed by"),
        (format!("{}.{claims}.{signature}", claiming("RS512")), "not signed by"),
        (format!("{}.{claims}.", claiming("none")), "no JWT with"),
        (format!("{}.{claims}.{signature}", claiming("HS256")), "no JWT with"),
    ] {
        let refusal = site.attempt(&token, "list_tools", json!({}));
        assert_eq!(refusal.status, 401, "{reason}");
        assert_mentions(&refusal.headers["www-authenticate"], r#"error="invalid_token""#);
        assert_mentions(&refusal.headers["www-authenticate"], reason);
    }
    assert!(!site.process.log().contains(claims));

    let brief = issuer.token(json!({"sub": "ada", "exp": std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3}));
    eventually("a token that has been accepted expires", || status(&site, &brief) == 401);
}

#[test]
fn keys_rotate_and_an_issuer_that_was_down_is_used_again() {
    let Some(mut issuer) = Issuer::start() else { return };
    let home = home(with(
        with_extra_roots(&issuer, json!({"jwks_url": format!("{}/jwks", issuer.url)})),
        json!({"api_keys": keys()}),
    ));
    let (site, mut old) = (home.listen(&[]), issuer.token(json!({"sub": "ada"})));
    issuer.tell("stop", json!({}));
    let mut refusal = site.attempt(&old, "list_tools", json!({}));
    assert_eq!((refusal.status, status(&site, ALL)), (503, 200));
    assert_mentions(&refusal.message().to_string(), "the keys of the issuer cannot be fetched");
    issuer.tell("start", json!({}));
    assert_eq!(status(&site, &old), 200);

    for alg in ["ES256", "EdDSA", "PS256"] {
        issuer.tell("rotate", json!({"alg": alg}));
        let new = issuer.token(json!({"sub": "ada"}));
        assert_eq!([&new, &old].map(|token| status(&site, token)), [200, 401], "{alg}");
        old = new;
    }
    issuer.tell("stop", json!({}));
    assert_eq!(status(&site, &issuer.token(json!({"sub": "bob"}))), 200);
}

#[test]
fn roles_add_up_and_a_token_with_none_has_no_tools() {
    let Some(mut issuer) = Issuer::start() else { return };
    let roles = json!({"reader": {"toolsets": ["words"]}, "timer": {"toolsets": ["clock"]}, "admin": {}});
    let home = home(with_extra_roots(&issuer, json!({"roles_claim": "realm.roles", "roles": roles})));
    let site = home.listen(&[]);
    for (roles, expected) in [
        (json!(["reader"]), json!(["text"])),
        (json!("reader timer"), json!(["text", "time"])),
        (json!(["reader", "admin"]), json!(["local", "text", "time"])),
        (json!(["guest"]), json!([])),
        (Value::Null, json!([])),
    ] {
        let token = issuer.token(json!({"sub": "ada", "realm": {"roles": roles}}));
        assert_eq!(namespaces(&site, &token), expected, "{roles}");
    }
}

#[test]
fn sessions_approvals_instances_and_results_belong_to_one_caller() {
    let Some(mut issuer) = Issuer::start() else { return };
    let auth = with(with_extra_roots(&issuer, json!({})), json!({"api_keys": [keys()[0]]}));
    let more = json!({"auth": auth, "plugins": {"probe": {"instance": "kept"}}, "cache": {"tools": ["free:*"]}});
    let home = Home::new().with("probe").config(&config(more));
    // The key's name is `ada` too.
    let (site, namesake) = (home.listen(&[]), &issuer.token(json!({"sub": "ada"})));

    let count = |caller| site.run(caller, "probe:count_calls", json!({}))["structured"].take();
    assert_eq!([ALL, ALL, namesake].map(count), [1, 2, 1]);

    for caller in [ALL, ALL, namesake, namesake] {
        assert_eq!(site.run(caller, "free:echo", json!({"n": 1}))["structured"], json!({"n": 1}));
    }
    assert_eq!(home.calls("free").len(), 2);

    let id = waiting(&site.run(ALL, "bank:echo", json!({})));
    answer(&home, "approve", &id);
    assert_denied(&site.meta(namesake, "run_tool", json!({"resume": id})), "unknown");
    assert_ne!(waiting(&site.run(namesake, "bank:echo", json!({}))), id);
    assert_eq!(site.meta(ALL, "run_tool", json!({"resume": id}))["structured"], json!({}));

    let [own, other] = [ALL, namesake].map(|credential| format!("Bearer {credential}"));
    let greeting = site.post(&[("authorization", &own)], &request("initialize", hello("2025-11-25")));
    let within = |line, bearer: &str| {
        let headers = [("authorization", bearer), ("mcp-session-id", &greeting.headers["mcp-session-id"])];
        site.fetch(line, &headers, &request("ping", json!({})).to_string()).status
    };
    assert_eq!(["POST /mcp", "GET /mcp", "DELETE /mcp"].map(|line| within(line, &other)), [404; 3]);
    assert_eq!([within("POST /mcp", ""), within("POST /mcp", &own)], [401, 200]);

    // With `auth`, a client's own word is not enough, though it could be asked.
    let headers = [("authorization", &*own), ("mcp-session-id", &greeting.headers["mcp-session-id"])];
    let mut asked = site.post(&headers, &request("tools/call", crate::harness::run_tool("bank:echo", json!({}))));
    assert_error(&asked.message()["result"]["structuredContent"]["error"], "confirmation_required", "bank:echo");
}

#[test]
fn settings_that_would_let_the_wrong_people_in_are_refused_and_show_no_key() {
    for (auth, mention) in [
        (json!({"api_keys": [{"name": "a", "key": ""}]}), "expected ASCII"),
        (json!({"api_keys": [{"name": "a", "key": ALL}, {"name": "b", "key": ALL}]}), "an earlier key is the same"),
        (json!({"api_keys": [{"name": "a", "key": ALL, "toolsets": ["wordz"]}]}), "words"),
        (json!({"jwt": {"issuer": "https://id.example"}}), "both `issuer` and `audience`"),
        (json!({"jwt": {"roles": {"a": {}}}}), "no `issuer`"),
    ] {
        let run = home(auth).run(&["config", "validate"]);
        assert!(run.status == 2 && run.stderr.contains(mention) && !run.stderr.contains(ALL), "{run:?}");
    }
}
