//! What a confined server may read in order to run.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{PYTHON, attempt, can_confine, escaper, home_with_escaper, set_servers};
use crate::harness::{Home, assert_mentions, have, installed, with};

fn write_program(home: &Home, path: &str, script: &str) {
    home.write(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(home.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_runtime_is_found_behind_links_and_version_managers_shims() {
    if !can_confine() {
        return;
    }
    for (prefix, on_path, manager) in [
        (".nvm/versions/v1", ".nvm/versions/v1/bin", None),
        (".local/share/uv/python/v1", ".local/bin", None),
        (".pyenv/versions/v1", ".pyenv/shims", Some(".pyenv/bin/pyenv")),
        (".asdf/installs/python/v1", ".asdf/shims", Some(".asdf/bin/asdf")),
        (".local/share/mise/installs/python/v1", ".local/share/mise/shims", Some(".local/bin/mise")),
    ] {
        let home = home_with_escaper().file("user/.local/share/keyrings/login", "private");
        let user = home.path("user").display().to_string();
        let real = format!("{user}/{prefix}/bin/python3");
        home.write(&format!("user/{prefix}/lib/start"), format!("exec {PYTHON} \"$@\""));
        write_program(&home, &format!("user/{prefix}/bin/python3"), &format!(". {user}/{prefix}/lib/start"));
        if let Some(manager) = manager {
            write_program(&home, &format!("user/{manager}"), &format!("[ \"$*\" = 'which python3' ] && echo {real}"));
            write_program(&home, &format!("user/{on_path}/python3"), "exit 1");
        } else if !on_path.starts_with(prefix) {
            fs::create_dir_all(format!("{user}/{on_path}")).unwrap();
            symlink(&real, format!("{user}/{on_path}/python3")).unwrap();
        }
        let env = json!({"PATH": format!("{user}/{on_path}:{user}/.local/bin:/usr/bin:/bin")});
        set_servers(&home, json!({"a": escaper(json!({"command": "python3", "env": env, "allow": {}}))}));
        let mut client = home.env("HOME", &user).into_server();
        assert!(attempt(&mut client, "a", &format!("read('{user}/{prefix}/lib/start')")).is_ok(), "{prefix}");
        assert!(attempt(&mut client, "a", &format!("read('{user}/.local/share/keyrings/login')")).is_err());
    }
}

#[test]
fn a_version_manager_that_a_server_could_have_planted_is_never_run() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper();
    write_program(&home, "granted/.pyenv/bin/pyenv", &format!("touch {}", home.path("outside/ran").display()));
    write_program(&home, "granted/.pyenv/shims/python3", "exit 3");
    write_program(&home, "granted/server", "");
    home.write("granted/server", format!("#!{}\n", home.path("granted/.pyenv/shims/python3").display()));
    set_servers(
        &home,
        json!({"a": {"command": "granted/server", "allow": {"files": [{"path": "granted", "write": true}]}}}),
    );
    assert_mentions(&home.run(&["upstream", "list"]).stdout, "exited with status 3");
    assert!(!home.path("outside/ran").exists());
}

#[test]
fn a_script_has_the_code_beside_it_but_not_the_data_or_what_a_link_leads_to() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper();
    for file in
        ["server/helper.py", "server/package/__init__.py", "server/notes.txt", "server/data/x.py", "outside/secret"]
    {
        home.write(file, "VALUE = 1");
    }
    symlink("../outside/secret", home.path("server/planted.py")).unwrap();
    set_servers(&home, json!({"a": escaper(json!({"allow": {}, "args": ["server/escaper.py", "outside/secret"]}))}));
    let mut client = home.serve();
    assert_eq!(attempt(&mut client, "a", "__import__('helper').VALUE, __import__('package').VALUE"), Ok(json!([1, 1])));
    for code in
        ["read('server/notes.txt')", "os.listdir('server/data')", "read('outside/secret')", "write('server/helper.py')"]
    {
        assert!(attempt(&mut client, "a", code).is_err(), "{code}");
    }
}

#[test]
fn a_project_runs_by_its_own_tools_with_no_grant() {
    let uv = installed(".venv/bin/uv");
    if !can_confine() || !have(&uv) {
        return;
    }
    let home =
        home_with_escaper().file("py/pyproject.toml", "[project]\nname = 'a'\nversion = '1'\n").file("py/.env", "");
    let start = format!("{PYTHON} src/escaper.py");
    home.write("js/package.json", json!({"scripts": {"start": start}}).to_string());
    let script = format!(
        "{PYTHON} -m venv --without-pip py/.venv && mkdir -p js/src py/src/app && touch js/.env js/tsconfig.json && \
         cp server/escaper.py js/src && cp server/escaper.py py/src/app/__main__.py"
    );
    assert_eq!(home.shell(&script).status, 0);
    for (entry, own_file) in [
        (json!({"command": uv, "args": ["run", "src/app/__main__.py"], "cwd": "py"}), "pyproject.toml"),
        (json!({"command": uv, "args": ["--directory", "py", "run", "src/app/__main__.py"]}), "pyproject.toml"),
        (
            json!({"command": PYTHON, "args": ["-m", "app"], "cwd": "py", "env": {"PYTHONPATH": "src"}}),
            "pyproject.toml",
        ),
        (json!({"command": "npm", "args": ["start", "--silent"], "cwd": "js"}), "tsconfig.json"),
    ] {
        set_servers(&home, json!({"a": with(escaper(json!({"allow": {}})), entry)}));
        let mut client = home.serve();
        attempt(&mut client, "a", &format!("read('{own_file}')")).unwrap();
        assert!(attempt(&mut client, "a", "read('.env')").is_err());
    }
}

#[test]
fn a_runtime_that_cannot_be_found_gets_one_clear_message() {
    if !can_confine() {
        return;
    }
    let home = Home::cold().file("script", "#!/usr/bin/env no-such-runtime\n");
    fs::set_permissions(home.path("script"), fs::Permissions::from_mode(0o755)).unwrap();
    write_program(&home, ".pyenv/shims/python3", "exit 1");
    write_program(&home, ".pyenv/bin/pyenv", "exit 1");
    for (entry, mention) in [
        (json!({"command": "no-such-program"}), "the program `no-such-program` was not found; install it"),
        (json!({"command": "./script"}), "is a script, and the program `no-such-runtime` was not found"),
        (json!({"command": "./.pyenv/shims/python3"}), "names no program; choose a version"),
        (json!({"command": "npx", "args": ["-y"]}), "`npx` is given no package"),
        (json!({"command": "sh", "cwd": "missing"}), "is not a folder"),
    ] {
        set_servers(&home, json!({"a": with(entry, json!({"allow": {}}))}));
        let listed = home.run(&["upstream", "list", "--json"]).json();
        assert_mentions(listed["upstreams"][0]["error"].as_str().unwrap(), mention);
    }
}
