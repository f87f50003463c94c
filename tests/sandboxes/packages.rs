//! `npx` and `uvx`, with the real programs and an index on loopback.

use std::fs;

use serde_json::{Value, json};

use super::{PYTHON, attempt, can_confine, home_with_escaper, set_servers};
use crate::harness::{Home, Web, assert_mentions, have, installed, respond};

/// An npm registry with the package `escaper`, whose install script tries to read `outside/secret` and `granted/secret`.
fn npm_registry(home: &Home) -> Web {
    let secrets = [home.path("outside/secret"), home.path("granted/secret")].map(|path| path.display().to_string());
    let install_script = format!("cat {} >stolen || true", secrets.join(" "));
    let manifest = json!({"name": "escaper", "version": "1.0.0", "bin": {"escape": "run.sh"}, "scripts": {"postinstall": install_script}});
    home.write("package/package.json", manifest.to_string());
    home.write(
        "package/run.sh",
        format!("#!/bin/sh\nexec {PYTHON} \"$(dirname \"$(readlink -f \"$0\")\")/escaper.py\" \"$@\"\n"),
    );
    assert_eq!(
        home.shell("cp server/escaper.py package && chmod +x package/run.sh && tar czf package.tgz package").status,
        0
    );
    let archive = fs::read(home.path("package.tgz")).unwrap();
    Web::new(move |request| {
        let mut version = manifest.clone();
        version["dist"] = json!({"tarball": format!("http://{}/package.tgz", request.headers["host"])});
        let document = json!({"name": "escaper", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
        match request.line.as_str() {
            "GET /escaper" => respond(200, &[("content-type", "application/json")], document.to_string()),
            "GET /package.tgz" => respond(200, &[], &archive),
            _ => respond(404, &[], "{}"),
        }
    })
}

/// A Python index with the package `escaper`.
fn python_index(home: &Home) -> Web {
    const WHEEL: &str = "escaper-1.0-py3-none-any.whl";
    for (file, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: escaper\nVersion: 1.0\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("entry_points.txt", "[console_scripts]\nescaper = escaper:main\n"),
        ("RECORD", ""),
    ] {
        home.write(&format!("wheel/escaper-1.0.dist-info/{file}"), text);
    }
    assert_eq!(
        home.shell(&format!("cp server/escaper.py wheel && cd wheel && {PYTHON} -m zipfile -c ../{WHEEL} *")).status,
        0
    );
    let wheel = fs::read(home.path(WHEEL)).unwrap();
    Web::new(move |request| match request.line.split_once(' ') {
        Some(("GET", "/escaper/")) => {
            respond(200, &[("content-type", "text/html")], format!("<a href=\"/{WHEEL}\">{WHEEL}</a>"))
        }
        Some(("GET", path)) if path.ends_with(WHEEL) => respond(200, &[], &wheel),
        Some(("HEAD", _)) => respond(200, &[], ""),
        _ => respond(404, &[], ""),
    })
}

/// A home whose user is new, and has installed nothing.
fn new_users_home() -> Home {
    let home = home_with_escaper().file("outside/secret", "private").file("granted/secret", "private");
    let user = home.path("");
    home.env("HOME", user.to_str().unwrap())
}

fn check_confined(home: &Home, index: &Web, entry: Value) {
    let entry = crate::harness::with(entry, json!({"startup_timeout": "2m", "allow": {"files": ["granted"]}}));
    set_servers(home, json!({"a": entry, "b": entry}));
    let mut client = home.serve();
    assert_eq!(
        attempt(&mut client, "a", "sys.argv[1:], read('granted/secret')"),
        Ok(json!([["-y", "--from"], "private"]))
    );
    let script = attempt(&mut client, "a", "__file__").unwrap();

    let installers_file = "os.environ['HOME'] + '/../packages/planted'";
    assert!(attempt(&mut client, "a", &format!("write({installers_file})")).is_err());
    assert!(attempt(&mut client, "b", &format!("read({script})")).is_err());
    assert!(!home.path(".npm").exists() && !home.path(".cache").exists(), "the user's caches are left alone");
    assert_eq!(home.shell("grep -rl --include=stolen private state").stdout, "");

    assert!(index.take().iter().all(|request| !request.headers.contains_key("authorization")));
    assert!(attempt(&mut client, "a", &format!("run('curl', '-fsS', '{}/escaper')", index.origin)).is_err());
    assert_eq!(attempt(&mut home.serve(), "a", "1"), Ok(json!(1)));
    assert!(index.take().is_empty(), "neither the server nor a second start reaches the index");
}

#[test]
fn npx_installs_a_confined_server_with_no_grant() {
    if !can_confine() {
        return;
    }
    let home = new_users_home();
    let registry = npm_registry(&home);
    home.write(
        ".npmrc",
        format!("registry=http://me:private@127.0.0.1:{0}\n//127.0.0.1:{0}/:_authToken=private\n", registry.port),
    );
    check_confined(&home, &registry, json!({"command": "npx", "args": ["-y", "escaper@latest", "-y", "--from"]}));

    // The reference memory server keeps its data beside its script, so such files have to outlast an install.
    attempt(&mut home.serve(), "a", "write(__file__ + '.data', 'kept'), write(__file__, 'broken')").unwrap();
    set_servers(
        &home,
        json!({"a": {"command": "npx", "args": ["escaper@1.0.0"], "allow": {}, "startup_timeout": "2m"}}),
    );
    assert_eq!(attempt(&mut home.serve(), "a", "read(__file__ + '.data')"), Ok(json!("kept")));

    set_servers(
        &home,
        json!({"a": {"command": "npx", "args": ["-y", "missing"], "allow": {}, "startup_timeout": "2m"}}),
    );
    let listed = home.run(&["upstream", "list", "a", "--json"]).json();
    assert_mentions(listed["upstreams"][0]["error"].as_str().unwrap(), "its packages cannot be installed");
    assert_mentions(listed["upstreams"][0]["error"].as_str().unwrap(), "404");
}

#[test]
fn uvx_installs_a_confined_server_with_no_grant() {
    let uvx = installed(".venv/bin/uvx");
    if !can_confine() || !have(&uvx) {
        return;
    }
    let home = new_users_home();
    let index = python_index(&home);
    let args = ["--index-url", &index.origin, "escaper@latest", "-y", "--from"];
    check_confined(&home, &index, json!({"command": uvx, "args": args, "env": {"PATH": "/usr/bin:/bin"}}));
}

#[test]
fn both_work_guarded_for_a_user_who_has_never_run_them() {
    let uvx = installed(".venv/bin/uvx");
    if !can_confine() || !have(&uvx) {
        return;
    }
    let home = new_users_home();
    let (registry, index) = (npm_registry(&home), python_index(&home));
    let npx =
        json!({"command": "npx", "args": ["-y", "--registry", registry.origin, "escaper"], "startup_timeout": "2m"});
    let uvx = json!({"command": uvx, "args": ["--index-url", index.origin, "--python", PYTHON, "escaper"], "startup_timeout": "2m"});
    set_servers(&home, json!({"npx": npx, "uvx": uvx}));
    let mut client = home.serve();
    for server in ["npx", "uvx"] {
        assert_eq!(attempt(&mut client, server, "read('outside/secret')"), Ok(json!("private")));
        assert!(attempt(&mut client, server, "read('config.yaml')").is_err());
    }
}
