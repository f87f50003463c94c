//! No change to a file is lost or left half made, and no tool leaves a file out in silence.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use serde_json::json;

use crate::harness::{Client, Home, assert_error, assert_mentions};

fn home() -> Home {
    let grant = json!({"allow": {"files": [{"path": "work", "mount": "/work", "write": true}]}});
    let home = Home::new().with("reach").config(&json!({"plugins": {"files": grant, "reach": grant}}).to_string());
    fs::create_dir(home.path("work")).unwrap();
    home
}

fn names(home: &Home) -> Vec<String> {
    home.shell("ls -A work").stdout.lines().map(String::from).collect()
}

#[test]
fn every_edit_of_two_servers_is_in_the_file() {
    let home = home();
    let lines = |word: &str| (0..100).map(|line| format!("<{line}> {word}\n")).collect::<String>();
    home.write("work/list", lines("old"));
    let mut servers = [home.serve(), home.serve()];
    for server in &mut servers {
        server.run("files:stat", json!({"path": "list"})).unwrap();
    }

    let mut calls = Vec::new();
    for line in 0..100 {
        let edit = json!({"path": "list", "old_text": format!("<{line}> old"), "new_text": format!("<{line}> newer")});
        calls.push((line % 2, servers[line % 2].start("files:edit", edit)));
    }
    for (server, id) in calls {
        servers[server].outcome(id).unwrap();
    }
    assert_eq!(fs::read_to_string(home.path("work/list")).unwrap(), lines("newer"));
}

#[test]
fn a_write_that_is_cancelled_or_killed_leaves_the_old_file_or_the_new() {
    const SIZE: usize = 8 << 20;
    let home = home();
    let (old, new) = ("o".repeat(SIZE), "n".repeat(SIZE));
    for is_killed in [false, true] {
        home.write("work/big", &old);
        fs::set_permissions(home.path("work/big"), PermissionsExt::from_mode(0o640)).unwrap();
        let mut server = home.serve();
        let id = server.start("files:write", json!({"path": "big", "content": new}));
        // The first sign of the change is the worst moment to stop.
        let mut first_byte = [b'o'];
        while first_byte == [b'o'] {
            std::io::Read::read_exact(&mut fs::File::open(home.path("work/big")).unwrap(), &mut first_byte).unwrap();
            std::thread::sleep(Duration::from_micros(200));
        }
        if !is_killed {
            server.notify("notifications/cancelled", json!({"requestId": id}));
            server.run("files:stat", json!({"path": "big"})).unwrap();
        }
        drop(server);

        assert!(fs::read_to_string(home.path("work/big")).unwrap() == new, "the file is torn");
        assert_eq!(fs::metadata(home.path("work/big")).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(names(&home), ["big"]);
    }
}

#[test]
fn a_full_disk_is_named_and_leaves_the_old_file() {
    let home = home();
    // The small disk exists only for this shell and its children.
    let script = "mount -t tmpfs -o size=64k tmpfs work && echo old > work/note && \
                  toolcrib call files:write - < args.json; cat work/note; ls -A work";
    if !crate::harness::can_run(home.shell("unshare -rm true").status == 0, "`unshare` cannot make a mount namespace") {
        return;
    }
    home.write("args.json", json!({"path": "note", "content": "n".repeat(1 << 20)}).to_string());
    let run = Home::finish(home.program("unshare").args(["-rm", "sh", "-c", script]));
    assert_mentions(&run.stderr, "disk is full");
    assert_eq!(run.stdout, "old\nnote\n");
}

#[test]
fn names_that_are_not_utf_8_hide_no_other_file_and_are_reported() {
    let home = home();
    for number in 0..20 {
        home.write(&format!("work/plain-{number}.txt"), "needle");
    }
    for name in [&b"caf\xe9.txt"[..], b"na\xefve.txt", b"\xfcber.txt"] {
        fs::write(home.path("work").join(OsStr::from_bytes(name)), "needle").unwrap();
    }
    let mut client = home.serve();
    for (tool, args, key) in [
        ("files:list", json!({"path": "/work"}), "entries"),
        ("files:glob", json!({"pattern": "*.txt"}), "paths"),
        ("files:grep", json!({"pattern": "needle"}), "matches"),
    ] {
        let result = client.run(tool, args).unwrap();
        assert_eq!((result[key].as_array().unwrap().len(), &result["skipped"]), (20, &json!(3)), "{tool}: {result}");
        assert_mentions(result["note"].as_str().unwrap(), "UTF-8");
    }
}

#[test]
fn delete_takes_a_file_or_a_link_and_a_full_folder_only_when_told() {
    let home = home().file("work/a/b/note", "").file("work/note", "").file("outside/kept", "");
    symlink("../outside", home.path("work/link")).unwrap();
    symlink("../../outside", home.path("work/a/link")).unwrap();
    let mut client = home.serve();

    assert_error(&client.run("files:delete", json!({"path": "a"})).unwrap_err(), "execution_failed", "recursive");
    client.run("files:delete", json!({"path": "/work", "recursive": true})).unwrap_err();
    client.run("files:delete", json!({"path": "link/kept"})).unwrap_err();
    assert_eq!(names(&home), ["a", "link", "note"]);

    for args in [json!({"path": "note"}), json!({"path": "link"}), json!({"path": "a", "recursive": true})] {
        client.run("files:delete", args).unwrap();
    }
    assert!(names(&home).is_empty() && home.path("outside/kept").exists());
}

fn link(client: &mut Client, target: &str, path: &str) -> bool {
    client.run("reach:file", json!({"action": "symlink", "path": target, "other": path})).is_ok()
}

#[test]
fn a_plugin_cannot_leave_a_link_that_leads_out_of_its_folder() {
    let home = home().file("work/inner/note", "").file("secret", "");
    let mut client = home.serve();
    for target in ["../secret", "inner/../../secret"] {
        assert!(!link(&mut client, target, "/work/out"), "{target}");
    }
    assert!(link(&mut client, "inner/note", "/work/in"));
    assert_eq!(names(&home), ["in", "inner"]);
}
