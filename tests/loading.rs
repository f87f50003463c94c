//! Files that are no plugin, and the compile cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use crate::harness::{Client, Home, assert_error, assert_mentions, eventually, guest, repository};

#[test]
fn a_file_that_is_no_plugin_is_named_for_what_it_is_and_stops_no_other() {
    let mut resolve = wit_parser::Resolve::new();
    let (package, _) = resolve.push_dir(repository().join("wit")).unwrap();
    let wat = |text| wat::parse_str(text).unwrap();
    let files = [
        ("empty", Vec::new(), "is empty"),
        ("module", wat("(module)"), "wasm-tools component new"),
        ("package", wit_component::encode(&resolve, package, false).unwrap(), "is a WIT package"),
        ("page", b"\n<!doctype html>".into(), "is an HTML page"),
        ("pointer", b"version https://git-lfs.github.com/spec/v1".into(), "git lfs pull"),
        ("source", b"(component)".into(), "is WebAssembly text"),
        ("noise", vec![7; 100], "is not WebAssembly"),
        ("cut", guest("probe")[..5000].into(), "is incomplete"),
        ("hollow", wat("(component)"), "exports no function"),
        ("invalid", wat("(component (core module (func (result i32))))"), "does not compile"),
        (
            "future",
            wat(r#"(component (instance $i) (export "toolcrib:plugin/backend@0.2.0" (instance $i)))"#),
            "upgrade",
        ),
        (
            "forged",
            wat(r#"(component (instance $i) (export "toolcrib:plugin/backend@0.1.0" (instance $i)))"#),
            "not ours",
        ),
    ];
    let home =
        files.iter().fold(Home::new(), |home, (name, bytes, _)| home.file(&format!("plugins/{name}.wasm"), bytes));
    fs::File::create(home.path("plugins/vast.wasm")).unwrap().set_len(1 << 30).unwrap();

    let mut client = home.serve();
    for (name, _, reason) in files.into_iter().chain([("vast", Vec::new(), "larger than 128 MiB")]) {
        assert_error(&client.run(&format!("{name}:any"), json!({})).unwrap_err(), "no_backends", reason);
        client.await_log(&format!(
            "plugin `{name}` did not load: {}",
            home.path(&format!("plugins/{name}.wasm")).display()
        ));
    }
    assert_eq!(client.meta("list_namespaces", json!({}))["namespaces"], json!(["local", "text", "time"]));
}

fn cache_files(home: &Home) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(home.path("cache/components-v1")).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    files
}

/// Calls the plugin, and gives the log.
fn call(home: &Home) -> String {
    let run = home.run(&["call", "-v", "echo:echo", "text=hi"]);
    assert_eq!(run.json(), "hi");
    run.stderr
}

#[test]
fn a_component_is_compiled_once_under_however_many_names() {
    let home = Home::cold().with("echo").file("plugins/twin.wasm", guest("echo"));
    assert_eq!(home.run(&["tools", "-v"]).stderr.matches("compiling").count(), 1);
    assert!(!call(&home).contains("compiling"));
    assert_eq!(fs::metadata(home.path("cache/components-v1")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_damaged_cache_entry_is_reported_and_compiled_again() {
    let home = Home::cold().with("echo");
    call(&home);
    let flip: fn(&mut Vec<u8>) = |bytes| *bytes.iter_mut().rev().nth(200).unwrap() ^= 1;
    for damage in [flip, |bytes| bytes.truncate(100), Vec::clear] {
        for file in cache_files(&home) {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(&file, bytes).unwrap();
            assert_mentions(&call(&home), "is damaged, and will be compiled again");
            assert!(!call(&home).contains("compiling"));
        }
    }
}

#[test]
fn a_cache_that_others_can_write_or_that_cannot_be_written_is_not_used() {
    let open = Home::cold().with("echo");
    call(&open);
    fs::set_permissions(open.path("cache/components-v1"), PermissionsExt::from_mode(0o777)).unwrap();
    let log = call(&open);
    assert_mentions(&log, "other users can write to it");
    assert_mentions(&log, "compiling");

    assert_mentions(&call(&Home::cold().with("echo").file("cache", "a file")), "plugins will compile at every start");
}

#[test]
fn the_cache_can_be_deleted_under_a_running_server() {
    let home = Home::cold().with("echo");
    call(&home);
    let mut client = home.serve();
    client.meta("list_tools", json!({}));
    fs::remove_dir_all(home.path("cache")).unwrap();
    assert_eq!(client.run("echo:echo", json!({"text": "hi"})), Ok(json!("hi")));
}

#[test]
fn plugins_run_where_no_pool_can_be_reserved() {
    let run = Home::cold().with("echo").shell("ulimit -v 4000000; toolcrib call echo:echo text=hi");
    assert_eq!(run.json(), "hi");
    assert_mentions(&run.stderr, "no pool of instances could be reserved");
}

#[test]
#[cfg(target_os = "linux")]
fn a_compiler_that_dies_costs_only_its_plugin_and_none_outlives_the_server() {
    // Stopped, a compiler cannot finish before the test has had its turn.
    let stop_compiler = |client: &Client, home: &Home| {
        let has = |pid: &str, file: &str, text: &str| {
            fs::read_to_string(format!("/proc/{pid}/{file}")).is_ok_and(|it| it.contains(text))
        };
        let is_compiler =
            |pid: &String| has(pid, "status", &format!("PPid:\t{}\n", client.pid())) && has(pid, "cmdline", "compile");
        let find = || {
            fs::read_dir("/proc").unwrap().filter_map(|it| it.ok()?.file_name().into_string().ok()).find(is_compiler)
        };
        eventually("a compiler runs", || find().is_some());
        let pid = find().unwrap();
        assert_eq!(home.shell(&format!("kill -STOP {pid}")).status, 0);
        pid
    };
    let home = Home::cold().file("plugins/big.yaml", "component: builtin:files");
    let mut client = home.serve();
    home.shell(&format!("kill -KILL {}", stop_compiler(&client, &home)));
    assert_error(&client.run("big:list", json!({})).unwrap_err(), "no_backends", "the compiler ended");
    assert!(client.run("local:ping", json!({})).is_ok());

    let client = home.serve();
    let pid = stop_compiler(&client, &home);
    drop(client);
    home.shell(&format!("kill -CONT {pid}"));
    eventually("the compiler ends", || {
        fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |it| it.contains(") Z "))
    });
}
