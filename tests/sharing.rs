//! `plugin add`, `remove` and `push`, and components that the config names by `oci://`.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolcrib_core::Digest;

use crate::harness::{Home, Run, Web, assert_mentions, guest, have, installed, respond, second_edition};

/// It has `probe.wasm`, which asks for the variable TZ, beside its plugin folder.
fn home() -> Home {
    let home = Home::new().file("probe.wasm", guest("probe")).env("TZ", "Mars");
    let docker = home.path("docker");
    home.env("DOCKER_CONFIG", docker.to_str().unwrap())
}

fn plugin_files(home: &Home) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(home.path("plugins"))
        .into_iter()
        .flatten()
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[track_caller]
fn succeed(run: Run) -> String {
    assert_eq!(run.status, 0, "{run:?}");
    run.stdout
}

fn environment(home: &Home, plugin: &str) -> Value {
    home.run(&["call", &format!("{plugin}:environment")]).json()
}

#[test]
fn only_what_the_operator_agrees_to_is_granted() {
    let home = home().file("probe.yaml", "allow: {storage: true}");
    let unanswered = home.run(&["plugin", "add", "probe.wasm"]);
    assert_eq!((unanswered.status, plugin_files(&home).len()), (2, 0));
    assert_mentions(&unanswered.stdout, "+ the variable TZ");

    succeed(home.shell("echo n | toolcrib plugin add probe.wasm"));
    assert_eq!(
        (environment(&home, "probe"), plugin_files(&home)),
        (json!({}), vec!["probe.lock".into(), "probe.wasm".into()])
    );
    succeed(home.run(&["plugin", "add", "probe.wasm", "--name", "none", "--yes", "--no-grants"]));
    succeed(home.shell("echo y | toolcrib plugin add probe.wasm"));
    assert_eq!([environment(&home, "probe"), environment(&home, "none")], [json!({"TZ": "Mars"}), json!({})]);

    ["probe", "none"].into_iter().for_each(|name| drop(succeed(home.run(&["plugin", "remove", name]))));
    assert_eq!((plugin_files(&home).len(), home.run(&["plugin", "remove", "probe"]).status), (0, 1));
}

#[test]
fn neither_an_old_agreement_nor_a_file_of_the_operators_is_taken_for_granted() {
    let home = home().file("plugins/flake.lock", "mine");
    succeed(home.run(&["plugin", "add", "probe.wasm", "--yes"]));
    fs::remove_file(home.path("plugins/probe.yaml")).unwrap();
    succeed(home.run(&["plugin", "add", "probe.wasm", "--no-grants"]));
    assert_eq!(environment(&home, "probe"), json!({}));

    home.write("plugins/probe.yaml", "require_confirmation: true");
    succeed(home.run(&["plugin", "add", "probe.wasm", "--yes", "--plugins", "first"]));
    assert!(home.path("first/probe.wasm").exists() && !home.path("first/probe.yaml").exists());
    assert_eq!(home.run(&["plugin", "add", "probe.wasm", "--yes", "--name", "flake"]).status, 2);
    home.write("plugins/own.yaml", "");
    assert_eq!(home.run(&["plugin", "remove", "own", "--config", "plugins/own.yaml"]).status, 1);
    assert_eq!(plugin_files(&home), ["flake.lock", "own.yaml", "probe.lock", "probe.wasm", "probe.yaml"]);
}

#[test]
fn the_digest_is_checked_at_every_load() {
    let home = home();
    succeed(home.run(&["plugin", "add", "probe.wasm", "--yes", "--digest", Digest::of(&guest("probe")).hex()]));
    home.write("plugins/probe.wasm", second_edition(&guest("probe")));
    assert_mentions(&home.run(&["call", "probe:config"]).stderr, "has changed since it was added");
    home.write("plugins/probe.wasm", guest("probe"));
    succeed(home.run(&["call", "probe:config"]));
    home.write("plugins/probe.lock", r#"{"version": 2}"#);
    assert_mentions(&home.run(&["call", "probe:config"]).stderr, "newer toolcrib");
}

#[test]
fn an_upgrade_shows_what_changes_and_keeps_what_the_operator_wrote() {
    let home = home().file("new.wasm", guest("gather"));
    succeed(home.run(&["plugin", "add", "probe.wasm", "--yes"]));
    let refused = home.shell("echo n | toolcrib plugin add new.wasm --name probe");
    for change in ["- echo", "- the variable TZ", "+ the tools *:list*", "skill (it was tool-provider)"] {
        assert_mentions(&refused.stdout, change);
    }
    assert_eq!((refused.status, environment(&home, "probe")), (1, json!({"TZ": "Mars"})));

    succeed(home.shell("printf 'y\\nn\\ny\\n' | toolcrib plugin add new.wasm --name probe"));
    assert!(
        fs::read_to_string(home.path("plugins/probe.yaml"))
            .unwrap()
            .ends_with("allow:\n  tools:\n    - \"*:search*\"\n")
    );
    home.write("plugins/probe.yaml", "config: {mine: 1} # a note");
    assert_mentions(&succeed(home.run(&["plugin", "add", "probe.wasm", "--yes"])), "are left as they are");
    assert_eq!(
        (home.run(&["call", "probe:config"]).json(), environment(&home, "probe")),
        (json!({"mine": 1}), json!({}))
    );
    succeed(home.run(&["plugin", "remove", "probe"]));
    assert_eq!(plugin_files(&home), ["probe.yaml.removed"]);
}

#[test]
fn a_wassette_policy_asks_and_what_cannot_be_enforced_is_an_error() {
    let home = home().file("data/a", "inside");
    let add = |permissions: &str| {
        home.write("policy.yaml", format!("version: '1.0'\ndescription: Any\npermissions:\n  {permissions}"));
        home.run(&["plugin", "add", "probe.wasm", "--policy", "policy.yaml", "--yes"])
    };
    let folder = |uri: &str| format!("storage: {{allow: [{{uri: '{uri}', access: [read]}}]}}");
    for (permissions, mention) in [
        (folder("fs://data/*.txt"), "cannot enforce"),
        (folder(&format!("fs://{}", home.path("").display())), "would hand over the host"),
        (folder("fs://missing"), "is not a folder"),
        ("storage: {allow: [{uri: 'fs://data', access: [write]}]}".into(), "without `read`"),
        (
            "storage: {allow: [{uri: 'fs://data/**', access: [read]}], deny: [{uri: 'fs://data/secret'}]}".into(),
            "a denial",
        ),
        ("network: {allow: [{host: '*.example.com'}], deny: [{host: a.example.com}]}".into(), "a denial"),
        ("network: {allow: [{host: '*.example.com'}], deny: [{host: A.example.com.}]}".into(), "a denial"),
        (
            "storage: {allow: [{uri: 'fs://data', access: [read]}, {uri: 'fs://data/**', access: [read, write]}]}"
                .into(),
            "two folders",
        ),
        ("network: {allow: [{cidr: 10.0.0.0/8}]}".into(), "`cidr`"),
        ("network: {allow: [{host: '${TZ}.example.com'}]}".into(), "variables"),
        ("resources: {limits: {cpu: 500m}}".into(), "`cpu`"),
        ("devices: {}".into(), "unknown key `devices`"),
    ] {
        let run = add(&permissions);
        assert!(
            run.status == 1 && run.stderr.contains(mention) && plugin_files(&home).is_empty(),
            "{permissions}: {run:?}"
        );
    }
    let rest = "network: {allow: [{host: a.example.com}], deny: [{host: b.example.com}]}\n  resources: {limits: {memory: 16}}\n  runtime: {docker: null}";
    assert_mentions(&succeed(add(&format!("{}\n  {rest}", folder("fs://data/**")))), "+ https://a.example.com");
    assert_eq!(home.run(&["call", "probe:read_file", "path=/data/a"]).json(), "inside");
    assert_mentions(&home.run(&["call", "probe:allocate", "mib=32"]).stderr, "limit_exceeded");
}

#[test]
fn a_download_that_is_wrong_changes_nothing() {
    let web = Web::new(|request| match request.line.split([' ', '?']).nth(1).unwrap() {
        "/v@1/moved.wasm" => respond(302, &[("location", "/probe.wasm")], ""),
        "/away.wasm" => respond(302, &[("location", "http://elsewhere.invalid/probe.wasm")], ""),
        "/probe.wasm" => respond(200, &[], guest("probe")),
        "/cut.wasm" => b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\na\r\nbroken\r\n".into(),
        "/page.wasm" => respond(200, &[], "<html>"),
        _ => respond(404, &[], ""),
    });
    let (home, wrong) = (home(), "0".repeat(64));
    let add = |path: &str, more: &[&str]| {
        home.run(&[&["plugin", "add", &format!("{}{path}", web.origin), "--yes"], more].concat())
    };
    for (path, more, mention) in [
        ("/probe.wasm", &["--digest", &wrong][..], "its digest is"),
        ("/cut.wasm", &[], "cut short"),
        ("/page.wasm", &[], "HTML page"),
        ("/away.wasm", &[], "over HTTPS"),
        ("/hush/gone.wasm?key=hush", &[], "404"),
        ("/probe.wasm", &["--name", "../config"], "cannot be a plugin's name"),
        ("/..%2Fx.wasm", &[], "cannot be a plugin's name"),
    ] {
        let run = add(path, more);
        assert!(run.status != 0 && run.stderr.contains(mention) && !run.stderr.contains("hush"), "{path}: {run:?}");
        assert!(!home.path("plugins").exists() && !home.path("config.wasm").exists());
    }
    assert_mentions(&succeed(add("/v@1/moved.wasm?key=hush", &[])), &format!("from {}/…/moved.wasm", web.origin));
    assert_eq!(environment(&home, "moved"), json!({"TZ": "Mars"}));
    assert!(!fs::read_to_string(home.path("plugins/moved.lock")).unwrap().contains("hush"));
}

#[test]
fn oras_reads_what_is_pushed_and_what_it_pushes_is_read() {
    let (home, oras) = (home(), installed(".oras/bin/oras"));
    let Some(registry) = home.registry(json!({})).filter(|_| have(&oras)) else { return };
    let at = |name: &str| format!("{}/{name}", registry.address);
    let oras = |args: &[&str]| succeed(Home::finish(home.program(&oras).args(args).arg("--plain-http")));

    let pinned = succeed(home.run(&["plugin", "push", "probe.wasm", &format!("oci://{}", at("me/probe:1"))]));
    assert_mentions(&pinned, oras(&["resolve", &at("me/probe:1")]).trim());
    oras(&["pull", &at("me/probe:1"), "--output", "pulled"]);
    assert_eq!(fs::read(home.path("pulled/probe.wasm")).unwrap(), guest("probe"));
    let manifest: Value = serde_json::from_str(&oras(&["manifest", "fetch", &at("me/probe:1")])).unwrap();
    assert_eq!(
        [&manifest["config"]["mediaType"], &manifest["layers"][0]["mediaType"]],
        ["application/vnd.wasm.config.v0+json", "application/wasm"]
    );
    assert_mentions(&oras(&["manifest", "fetch-config", &at("me/probe:1")]), "toolcrib:plugin/tool-provider@0.1.0");

    home.write("policy.yaml", "permissions: {environment: {allow: [{key: HOME}]}}");
    oras(&[
        "push",
        &at("theirs:latest"),
        "policy.yaml:application/vnd.wasm.policy.v1+yaml",
        "probe.wasm:application/wasm",
    ]);
    oras(&["push", &at("other:latest"), "policy.yaml:text/plain"]);
    assert_mentions(
        &succeed(home.shell(&format!("printf 'n\\ny\\n' | toolcrib plugin add oci://{}", at("theirs")))),
        "+ the variable HOME",
    );
    assert_eq!(environment(&home, "theirs"), json!({"TZ": "Mars"}));
    assert_mentions(&home.run(&["plugin", "add", &format!("oci://{}", at("other"))]).stderr, "it is no component");

    home.write("config.yaml", format!("plugins: {{named: {{component: '{}'}}}}", pinned.trim()));
    succeed(home.run(&["config", "validate"]));
    assert_eq!(environment(&home, "named"), json!({}));
    let digest = Digest::of(&guest("probe"));
    home.write(
        &format!("registry/docker/registry/v2/blobs/sha256/{}/{}/data", &digest.hex()[..2], digest.hex()),
        second_edition(&guest("probe")),
    );
    assert_mentions(&home.run(&["plugin", "add", pinned.trim(), "--yes"]).stderr, "in place of");
    drop(registry);
    assert_eq!((environment(&home, "named"), plugin_files(&home).len()), (json!({}), 3));
}

#[test]
fn a_registry_gets_the_credentials_that_docker_has_stored() {
    let home = home();
    // The bcrypt hash of `hush`.
    home.write("users", "me:$2b$04$qZeKuo4PpC3J8E5Eeg7fFeenoFgwcADsOzWyeLpP3DZid2KrIpAma");
    let Some(registry) = home.registry(json!({"auth": {"htpasswd": {"realm": "test", "path": home.path("users")}}}))
    else {
        return;
    };
    let (address, reference) = (&registry.address, format!("oci://{}/probe", registry.address));
    assert_mentions(
        &home.run(&["plugin", "push", "probe.wasm", &reference]).stderr,
        &format!("docker login {address}"),
    );
    home.write(
        "docker/config.json",
        json!({"auths": {address: {"auth": BASE64_STANDARD.encode("me:hush")}}}).to_string(),
    );
    succeed(home.run(&["plugin", "push", "probe.wasm", &reference]));

    home.write("docker/config.json", json!({"credHelpers": {address: "test"}}).to_string());
    home.write("docker-credential-test", "#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"hush\"}'");
    succeed(
        home.shell(&format!(
            "chmod +x docker-credential-test && PATH=$PATH:$PWD toolcrib plugin add {reference} --yes"
        )),
    );
}

#[test]
fn a_token_goes_to_its_registry_and_not_to_where_that_redirects() {
    let store = Web::new(|_| respond(200, &[], guest("probe")));
    let blob = format!("{}/blob", store.origin);
    let registry = Web::new(move |request| {
        match (
            request.line.split(' ').nth(1).unwrap_or_default(),
            request.headers.get("authorization").map(String::as_str),
        ) {
            ("/token?service=a%2Cb&scope=repository%3Aprobe%3Apull", Some("Basic bWU6aHVzaA==")) => {
                respond(200, &[], r#"{"token": "t"}"#)
            }
            (path, Some("Bearer t")) if path.contains("/blobs/") => respond(307, &[("location", &blob)], ""),
            (_, Some("Bearer t")) => respond(
                200,
                &[],
                json!({"layers": [{"mediaType": "application/wasm", "digest": Digest::of(&guest("probe"))}]})
                    .to_string(),
            ),
            _ => respond(401, &[("www-authenticate", r#"Bearer realm="/token", service="a,b""#)], ""),
        }
    });
    let home = home().file(
        "docker/config.json",
        json!({"auths": {&registry.origin: {"username": "me", "password": "hush"}}}).to_string(),
    );
    succeed(home.run(&["plugin", "add", &format!("oci://127.0.0.1:{}/probe", registry.port), "--yes"]));
    assert!(!store.only().headers.contains_key("authorization"));
}

#[test]
fn a_push_takes_its_password_through_no_chain_of_redirects() {
    let other = Web::new(|request| match request.line.ends_with("/first") {
        true => respond(307, &[("location", "/second")], ""),
        false => respond(404, &[], ""),
    });
    let first = format!("{}/first", other.origin);
    let registry = Web::new(move |request| match request.headers.contains_key("authorization") {
        true => respond(307, &[("location", &first)], ""),
        false => respond(401, &[("www-authenticate", r#"Basic realm="test""#)], ""),
    });
    let stored =
        json!({"credsStore": "", "auths": {&registry.origin: {"auth": "", "username": "me", "password": "hush"}}});
    let home = home().file("docker/config.json", stored.to_string());
    let run = home.run(&["plugin", "push", "probe.wasm", &format!("oci://127.0.0.1:{}/probe", registry.port)]);
    assert_mentions(&run.stderr, "404");
    let requests = other.take();
    assert!(requests.iter().any(|request| request.line.ends_with("/second")));
    assert!(requests.iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn stored_credentials_are_not_for_whoever_a_registry_redirects_to() {
    let other = Web::new(|request| {
        let challenge = format!(r#"Bearer realm="http://{}/token""#, request.headers["host"]);
        respond(401, &[("www-authenticate", &challenge)], "")
    });
    let elsewhere = other.origin.clone();
    let registry = Web::new(move |request| match request.line.contains("/asking/") {
        true => respond(401, &[("www-authenticate", r#"Bearer realm="/token""#)], ""),
        false => respond(307, &[("location", &elsewhere)], ""),
    });
    let stored = json!({"auths": {&registry.origin: {"identitytoken": "hush"}}});
    let home = home().file("docker/config.json", stored.to_string());
    for (name, mention) in [("moved", "401"), ("asking", "sends a sign-in on")] {
        let run = home.run(&["plugin", "add", &format!("oci://127.0.0.1:{}/{name}", registry.port), "--yes"]);
        assert_mentions(&run.stderr, mention);
    }
    assert!(other.take().iter().all(|request| request.line == "GET /"));
}
/// `strace` kills the upgrade at each of the system calls that change the plugin folder, in turn.
#[test]
fn an_upgrade_that_is_killed_at_any_step_leaves_the_old_plugin_or_the_new() {
    let Some(strace) = crate::harness::service("strace") else { return };
    let home = home().file("next/probe.wasm", second_edition(&guest("probe")));
    let mut kills = 0;
    for call in ["mkdir", "mkdirat", "linkat", "rename", "renameat", "renameat2", "unlink", "unlinkat", "fsync"] {
        for count in 1.. {
            succeed(home.run(&["plugin", "add", "probe.wasm", "--yes"]));
            let mut upgrade = home.program(&strace);
            upgrade.args(["-o", "/dev/null", "-e", &format!("inject=?{call}:signal=KILL:when={count}")]);
            let status =
                upgrade.args(["toolcrib", "plugin", "add", "next/probe.wasm", "--yes"]).output().unwrap().status;
            assert_eq!(environment(&home, "probe"), json!({"TZ": "Mars"}), "{call} {count}");
            assert_eq!(plugin_files(&home), ["probe.lock", "probe.wasm", "probe.yaml"], "{call} {count}");
            if status.success() {
                break;
            }
            assert_eq!(status.code(), None, "strace has failed");
            kills += 1;
        }
    }
    assert!(kills >= 5, "{kills}");
}
