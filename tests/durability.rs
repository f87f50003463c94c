//! Kills, a full disk, state that cannot be written, and several processes on one home. Nothing acknowledged is lost.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::confirmation::{answer, waiting};
use crate::harness::{Client, Home, assert_error, assert_mentions, guest, second_edition, untidy, with};

/// `reach` has storage, and every call to the upstream `bank` waits for an operator.
fn home() -> Home {
    let bank = with(untidy("bank", json!({})), json!({"require_confirmation": true}));
    let config = json!({
        "mcpServers": {"bank": bank},
        "plugins": {"reach": {"allow": {"storage": true}}},
        "confirmation": {"by": "operator"},
    });
    Home::new().with("reach").config(&config.to_string())
}

fn store(action: &str) -> Value {
    json!({"action": action, "key": "n"})
}

fn pay(client: &mut Client, sum: Value) -> Value {
    client.meta("run_tool", json!({"tool_id": "bank:echo", "args": {"sum": sum}}))
}

#[test]
fn a_kill_among_writes_keeps_every_one_that_was_answered() {
    let (home, mut highest, mut approvals) = (home(), 0, Vec::new());
    for round in 1..=5 {
        let mut client = home.serve();
        let mut start =
            |n| (client.start("reach:store", store("increment")), client.start("bank:echo", json!({"n": n})));
        let calls: Vec<_> = (0..10).map(|n| start(round * 10 + n)).collect();
        let before = highest;
        // The rest are under way when the client is dropped, which kills its server.
        for &(increment, question) in &calls[..round] {
            let count = client.outcome(increment).unwrap().as_u64().unwrap();
            assert!(count > before, "{count} came after {before}");
            highest = highest.max(count);
            approvals.push(waiting(&client.result("run_tool", question)));
        }
    }
    let total = home.serve().run("reach:store", store("get")).unwrap().as_u64().unwrap();
    assert!((highest..=50).contains(&total), "{total} came after {highest}");
    let listed = home.run(&["approvals", "list", "--json"]).stdout;
    approvals.iter().for_each(|id| assert_mentions(&listed, id));
}

#[test]
fn a_write_that_finds_no_room_fails_alone() {
    let (home, large) = (home(), json!("x".repeat(1 << 20)));
    // A limit on the size of files stands in for a full disk, which only root could mount.
    let mut limited = home.program("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 800; exec toolcrib serve"]);
    let mut client = Client::spawn(limited).initialized();
    assert_eq!(client.run("reach:store", store("increment")), Ok(json!(1)));
    let id = waiting(&pay(&mut client, json!(1)));

    let unstored = client.run("reach:store", with(store("set"), json!({"value": large}))).unwrap_err();
    assert_error(&unstored, "execution_failed", "state.db");
    assert_error(&pay(&mut client, large)["error"], "execution_failed", "state.db");
    assert_eq!(client.run("reach:store", store("increment")), Ok(json!(2)));

    drop(client);
    answer(&home, "approve", &id);
    let mut client = home.serve();
    assert_eq!(client.run("reach:store", store("get")), Ok(json!(2)));
    assert_eq!(pay(&mut client, json!(1))["structured"], json!({"sum": 1}));
    assert_eq!(home.calls("bank").len(), 1);
}

#[test]
fn state_that_cannot_be_written_stops_only_what_needs_it_and_only_until_it_can() {
    // A file is in the folder's way, since modes do not bind root.
    let home = home().file("state", "");
    let mut client = home.serve();
    assert_error(&client.run("reach:store", store("increment")).unwrap_err(), "execution_failed", "state.db");
    assert_error(&pay(&mut client, json!(1))["error"], "execution_failed", "state.db");
    assert!(home.calls("bank").is_empty());
    client.await_log("cannot be saved");
    assert!(client.run("text:count", json!({"text": ""})).is_ok());

    fs::remove_file(home.path("state")).unwrap();
    assert_eq!(client.run("reach:store", store("increment")), Ok(json!(1)));
    waiting(&pay(&mut client, json!(1)));
}

#[test]
fn an_upgrade_that_is_cut_off_after_its_lock_says_how_to_finish_it() {
    let home = Home::new().file("old.wasm", guest("probe")).file("new.wasm", second_edition(&guest("probe")));
    let add = |file| assert_eq!(home.run(&["plugin", "add", file, "--name", "probe", "--yes"]).status, 0);
    add("old.wasm");
    add("new.wasm");
    // The component is still the old one, and half of the new one lies beside it.
    home.write("plugins/probe.wasm", guest("probe"));
    home.write("plugins/.tmpAbC123", &guest("probe")[..1000]);
    assert_mentions(&home.run(&["call", "probe:sleep", "ms=0"]).stderr, "add it again with `toolcrib plugin add`");
    add("new.wasm");
    assert_eq!(home.run(&["call", "probe:sleep", "ms=0"]).json(), "edition-2");
}

#[test]
fn processes_that_compile_one_component_at_once_leave_one_good_entry() {
    let (home, call) = (Home::cold().with("echo"), ["call", "echo:echo", "text=hi", "-v"]);
    let start = |_| home.command(&call).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    for mut process in [(); 3].map(start) {
        assert!(process.wait().unwrap().success());
    }
    assert_eq!(fs::read_dir(home.path("cache/components-v1")).unwrap().count(), 2);
    let later = home.run(&call);
    assert_eq!((later.json(), later.stderr.contains("compil")), (json!("hi"), false), "{later:?}");
}
