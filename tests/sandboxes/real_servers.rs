//! Published servers, doing real work within their grants and failing outside them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{can_confine, set_servers};
use crate::harness::{Client, Home, Web, assert_mentions, have, installed, node, respond};

fn reference_server(name: &str) -> PathBuf {
    installed(&format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js"))
}

fn serve(home: &Home, command: &Path, args: Value, allow: Value) -> Client {
    let entry = json!({"command": command, "args": args, "allow": allow, "startup_timeout": "2m", "timeout": "2m"});
    set_servers(home, json!({"a": entry}));
    home.serve()
}

fn home_with_two_folders() -> Home {
    Home::cold().file("granted/note.txt", "ahoj").file("outside/note.txt", "private")
}

fn write_grant() -> Value {
    json!({"files": [{"path": "granted", "write": true}]})
}

fn site() -> Web {
    Web::new(|_| respond(200, &[("content-type", "text/html")], "<title>Site</title><h1>Ahoj from the site</h1>"))
}

#[test]
fn the_filesystem_server_has_only_its_grant_whatever_its_arguments_say() {
    if !can_confine() || !have(&reference_server("filesystem")) {
        return;
    }
    let home = home_with_two_folders();
    let args = json!([reference_server("filesystem"), home.path("granted"), home.path("outside")]);
    let mut client = serve(&home, &node(), args, write_grant());
    let edit = json!({"path": home.path("granted/note.txt"), "edits": [{"oldText": "ahoj", "newText": "hello"}]});
    client.run("a:edit_file", edit).unwrap();
    let read = client.run("a:read_text_file", json!({"path": home.path("granted/note.txt")}));
    assert_eq!(read, Ok(json!({"content": "hello"})));
    assert!(!client.log().contains("was refused"), "{}", client.log());

    let outside = home.path("outside/note.txt");
    assert_mentions(&client.run("a:read_text_file", json!({"path": outside})).unwrap_err().to_string(), "EACCES");
    assert!(client.run("a:write_file", json!({"path": outside, "content": "x"})).is_err());
    client.await_log(&format!("toolcrib upstream allow a --files {}:rw", home.path("outside").display()));
}

#[test]
fn the_memory_server_remembers_in_its_grant_and_nowhere_else() {
    if !can_confine() || !have(&reference_server("memory")) {
        return;
    }
    let home = home_with_two_folders();
    let entities = json!({"entities": [{"name": "Ada", "entityType": "person", "observations": []}]});
    for (folder, works) in [("granted", true), ("outside", false)] {
        let file = home.path(&format!("{folder}/graph.jsonl"));
        let entry = json!({
            "command": node(), "args": [reference_server("memory")], "env": {"MEMORY_FILE_PATH": file},
            "allow": write_grant(), "startup_timeout": "2m",
        });
        set_servers(&home, json!({"a": entry}));
        assert_eq!(home.serve().run("a:create_entities", entities.clone()).is_ok(), works);
        assert_eq!(file.exists(), works);
    }
}

#[test]
fn server_everything_fetches_from_its_origin_and_no_other() {
    if !can_confine() || !have(&reference_server("everything")) {
        return;
    }
    let (home, granted, other) = (Home::cold(), site(), site());
    let mut client =
        serve(&home, &node(), json!([reference_server("everything"), "stdio"]), json!({"http": [granted.origin]}));
    assert_eq!(client.run("a:get-sum", json!({"a": 2, "b": 3})), Ok(json!("The sum of 2 and 3 is 5.")));
    client.run("a:gzip-file-as-resource", json!({"data": granted.origin})).unwrap();
    assert!(client.run("a:gzip-file-as-resource", json!({"data": other.origin})).is_err());
    assert_eq!((granted.take().len(), other.take().len()), (1, 0));
}

#[test]
fn the_git_server_commits_in_its_repository_and_cannot_read_another() {
    let program = installed(".venv/bin/mcp-server-git");
    if !can_confine() || !have(&program) {
        return;
    }
    let home = home_with_two_folders();
    assert_eq!(home.shell("git init -q granted && git init -q outside").status, 0);
    let mut client = serve(&home, &program, json!([]), write_grant());
    let repository = home.path("granted");
    client.run("a:git_add", json!({"repo_path": repository, "files": ["note.txt"]})).unwrap();
    client.run("a:git_commit", json!({"repo_path": repository, "message": "From the sandbox"})).unwrap();
    assert_mentions(&client.run("a:git_status", json!({"repo_path": repository})).unwrap().to_string(), "clean");
    assert_mentions(&home.shell("git -C granted log").stdout, "From the sandbox");
    assert!(client.run("a:git_status", json!({"repo_path": home.path("outside")})).is_err());
}

#[test]
fn the_fetch_server_reaches_its_origin_and_no_other() {
    let program = installed(".venv/bin/mcp-server-fetch");
    if !can_confine() || !have(&program) {
        return;
    }
    let (home, granted, other) = (Home::cold(), site(), site());
    let mut client = serve(&home, &program, json!(["--allow-private-ips"]), json!({"http": [granted.origin]}));
    let page = client.run("a:fetch", json!({"url": granted.origin, "raw": true})).unwrap();
    assert_mentions(&page.to_string(), "Ahoj from the site");
    assert!(client.run("a:fetch", json!({"url": other.origin, "raw": true})).is_err());
    assert!(other.take().is_empty());
}

#[test]
fn playwright_drives_chromium_confined_and_guarded() {
    let (script, browser) = (installed("node_modules/@playwright/mcp/cli.js"), Path::new("/usr/bin/chromium"));
    if !can_confine() || !have(&script) || !have(browser) {
        return;
    }
    let (home, granted, other) = (home_with_two_folders(), site(), site());
    let args = json!([script, "--headless", "--isolated", "--no-sandbox", "--executable-path", browser]);
    let allow =
        json!({"files": [{"path": "granted", "write": true}], "sockets": [format!("127.0.0.1:{}", granted.port)]});
    let entry = json!({"command": node(), "args": args, "cwd": "granted", "startup_timeout": "2m", "timeout": "2m"});
    set_servers(
        &home,
        json!({"guarded": entry, "confined": crate::harness::with(entry.clone(), json!({"allow": allow}))}),
    );
    let mut client = home.serve();
    for server in ["confined", "guarded"] {
        client.run(&format!("{server}:browser_navigate"), json!({"url": granted.origin})).unwrap();
        let heading =
            client.run(&format!("{server}:browser_evaluate"), json!({"function": "() => document.body.innerText"}));
        assert_mentions(&heading.unwrap().to_string(), "Ahoj from the site");
    }
    assert!(client.run("confined:browser_navigate", json!({"url": other.origin})).is_err());
    assert!(other.take().is_empty());
}
