//! The built-in plugin `files`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_error};

fn files() -> (Client, Home) {
    let home = Home::new()
        .config(
            "plugins: {files: {allow: {files: [{path: work, mount: /work, write: true}, {path: docs, mount: /docs}]}}}",
        )
        .file("work/.gitignore", "target/\n")
        .file("work/src/main.rs", "fn main() {\n    // todo: one\n    run();\n}\n")
        .file("work/src/deep/lib.rs", "// Todo: two\r\n")
        .file("work/target/out.rs", "// todo: built")
        .file("work/blob.bin", b"\0\x01todo")
        .file("docs/guide.md", "# Guide\ntodo\n")
        .file("secret", "todo: outside");
    symlink("..", home.path("work/out")).unwrap();
    (home.serve(), home)
}

#[test]
fn a_file_is_read_by_lines_or_bytes_and_an_image_as_an_image() {
    let (mut client, home) = files();
    let mut read = |args: Value| client.run("files:read", args);
    assert_eq!(
        read(json!({"path": "src/main.rs", "start": 3, "count": 1})),
        Ok(json!({"content": "    run();\n", "size": 42, "next": 4}))
    );
    assert_eq!(read(json!({"path": "/docs/guide.md", "start": -1})).unwrap()["content"], "todo\n");
    assert_eq!(
        read(json!({"path": "blob.bin", "unit": "bytes", "count": 2})),
        Ok(json!({"content": "AAE=", "size": 6, "next": 3}))
    );
    home.shell("mkfifo work/pipe");
    for (path, mention) in [
        ("blob.bin", "`unit: bytes`"),
        ("src", "is a folder"),
        ("none", "does not exist"),
        ("pipe", "not a regular file"),
    ] {
        assert_error(&read(json!({"path": path})).unwrap_err(), "execution_failed", mention);
    }

    home.write("work/dot.png", b"\x89PNG\0");
    let answer = client.request(
        "tools/call",
        json!({"name": "run_tool", "arguments": {"tool_id": "files:read", "args": {"path": "dot.png"}}}),
    );
    assert_eq!(answer["result"]["content"][1], json!({"type": "image", "data": "iVBORwA=", "mimeType": "image/png"}));
}

#[test]
fn files_are_written_edited_and_moved_and_nothing_is_overwritten_unasked() {
    let (mut client, home) = files();
    let text = |path| fs::read_to_string(home.path(path)).unwrap();
    assert_eq!(
        client.run("files:write", json!({"path": "a/b.sh", "content": "one two one, at length\n"})),
        Ok(json!({"path": "/work/a/b.sh"}))
    );
    fs::set_permissions(home.path("work/a/b.sh"), PermissionsExt::from_mode(0o750)).unwrap();
    client.run("files:write", json!({"path": "a/b.sh", "content": "one two one\n"})).unwrap();
    client
        .run("files:write", json!({"path": "a/b.sh", "content": "ZW5kCg==", "base64": true, "append": true}))
        .unwrap();

    let mut edit = |old, dry_run| {
        client.run("files:edit", json!({"path": "a/b.sh", "old_text": old, "new_text": "$1 more", "dry_run": dry_run}))
    };
    assert_error(&edit("one", false).unwrap_err(), "execution_failed", "2 times");
    assert_error(&edit("six", false).unwrap_err(), "execution_failed", "does not hold");
    assert!(edit("end", true).unwrap()["diff"].as_str().unwrap().contains("-end\n+$1 more\n"));
    edit("two", false).unwrap();
    assert_eq!(text("work/a/b.sh"), "one $1 more one\nend\n");

    let onto_main = json!({"source": "a/b.sh", "destination": "src/main.rs"});
    assert_error(&client.run("files:move", onto_main).unwrap_err(), "execution_failed", "exists already");
    client.run("files:move", json!({"source": "a", "destination": "c/d"})).unwrap();
    assert_eq!(fs::metadata(home.path("work/c/d/b.sh")).unwrap().permissions().mode() & 0o777, 0o750);
    client.run("files:mkdir", json!({"path": "e/f"})).unwrap();
    assert!(home.path("work/e/f").is_dir());
}

#[test]
fn edits_that_are_sent_together_are_all_made() {
    let (mut client, home) = files();
    let lines = |word: &str| (0..20).map(|n| format!("<{n}> {word}\n")).collect::<String>();
    home.write("work/list", lines("old"));
    let edit = |n| json!({"path": "list", "old_text": format!("<{n}> old"), "new_text": format!("<{n}> newer")});
    let calls: Vec<_> = (0..20).map(|n| client.start("files:edit", edit(n))).collect();
    assert!(calls.into_iter().all(|id| client.outcome(id).is_ok()));
    assert_eq!(fs::read_to_string(home.path("work/list")).unwrap(), lines("newer"));
}

#[test]
fn a_slip_in_a_path_changes_nothing() {
    let (mut client, home) = files();
    symlink("blob.bin", home.path("work/link")).unwrap();
    let before = home.shell("ls -lR work").stdout;
    for (tool, args) in [
        ("files:write", json!({"path": "~/note", "content": ""})),
        ("files:write", json!({"path": "new/", "content": ""})),
        ("files:move", json!({"source": "blob.bin", "destination": "new/"})),
        ("files:move", json!({"source": "src", "destination": "src/a/b"})),
        ("files:move", json!({"source": "link", "destination": "blob.bin", "overwrite": true})),
    ] {
        assert!(client.run(tool, args).is_err());
    }
    assert_eq!(home.shell("ls -lR work").stdout, before);
}

#[test]
fn a_search_below_the_top_honours_the_gitignore_above_it_and_reads_past_a_byte_order_mark() {
    let (mut client, home) = files();
    home.write("work/src/target/a", "first");
    home.write("work/src/marked", "\u{feff}first");
    let found = client.run("files:grep", json!({"pattern": "^first", "path": "src"})).unwrap();
    assert_eq!(found["matches"], json!([{"path": "/work/src/marked", "line": 1, "text": "first"}]));
    home.write("work/src/.gitignore", "!target/");
    let found = client.run("files:glob", json!({"pattern": "a", "path": "src"})).unwrap();
    assert_eq!(found["paths"], json!(["/work/src/target/a"]));
}

#[test]
fn an_edit_of_a_huge_line_is_made_and_its_diff_is_cut() {
    let (mut client, home) = files();
    home.write("work/huge", "x".repeat(9 << 20) + "old");
    let edited = client.run("files:edit", json!({"path": "huge", "old_text": "old", "new_text": "new"})).unwrap();
    assert!(edited["diff"].as_str().unwrap().ends_with("is left out\n"));
    assert_eq!(home.shell("tail -c 4 work/huge").stdout, "xnew");
}

#[test]
fn folders_are_listed_and_searched() {
    let (mut client, _home) = files();
    let granted = json!([{"name": "/work", "kind": "folder", "writable": true}, {"name": "/docs", "kind": "folder", "writable": false}]);
    assert_eq!(client.run("files:list", json!({})).unwrap()["entries"], granted);
    let page = json!({"entries": [{"name": "blob.bin", "kind": "file", "size": 6}, {"name": "out", "kind": "link"}], "next": 4});
    assert_eq!(client.run("files:list", json!({"path": ".", "start": 2, "count": 2})), Ok(page));
    let facts = client.run("files:stat", json!({"path": "/docs/guide.md"})).unwrap();
    assert_eq!(
        (&facts["size"], &facts["writable"], facts["modified"].as_str().unwrap().len()),
        (&json!(13), &json!(false), 20)
    );

    for (args, paths) in [
        (json!({"pattern": "*.rs"}), json!(["/work/src/deep/lib.rs", "/work/src/main.rs"])),
        (json!({"pattern": "src/*.{rs,md}"}), json!(["/work/src/main.rs"])),
        (json!({"pattern": "/docs/**"}), json!(["/docs/guide.md"])),
        (json!({"pattern": "o*.rs", "include_ignored": true}), json!(["/work/target/out.rs"])),
    ] {
        let found = client.run("files:glob", args).unwrap();
        assert_eq!((&found["paths"], &found["truncated"]), (&paths, &json!(false)));
    }

    let found = client.run("files:grep", json!({"pattern": "todo", "ignore_case": true})).unwrap();
    let lines: Vec<_> = found["matches"].as_array().unwrap().iter().map(|it| &it["text"]).collect();
    assert_eq!(lines, ["// Todo: two", "    // todo: one", "todo"]);
    let one = json!({"path": "/work/src/main.rs", "line": 2, "text": "    // todo: one", "before": ["fn main() {"], "after": ["    run();"]});
    let found = client.run("files:grep", json!({"pattern": "todo", "context": 1, "limit": 1})).unwrap();
    assert_eq!([&found["matches"], &found["truncated"], &found["skipped"]], [&json!([one]), &json!(true), &json!(1)]);
    assert_eq!(
        client.run("files:grep", json!({"pattern": "#", "path": "/docs/guide.md", "glob": "*.md"})).unwrap()["matches"]
            [0]["line"],
        1
    );
}

#[test]
fn what_is_not_granted_is_permission_denied_and_the_log_has_the_remedy() {
    let (mut client, _home) = files();
    for (tool, args, mention) in [
        ("files:read", json!({"path": "../secret"}), "outside the granted folders: /work, /docs"),
        ("files:read", json!({"path": "/workshop/a"}), "outside the granted folders"),
        ("files:read", json!({"path": "out/secret"}), "leads out of the granted folder"),
        ("files:write", json!({"path": "out/new", "content": ""}), "leads out of the granted folder"),
        ("files:grep", json!({"pattern": "todo", "path": "out"}), "leads out of the granted folder"),
        ("files:write", json!({"path": "/docs/guide.md", "content": ""}), "only for reading"),
        ("files:move", json!({"source": "/docs/guide.md", "destination": "g"}), "only for reading"),
    ] {
        let error = client.run(tool, args).unwrap_err();
        assert_error(&error, "permission_denied", mention);
        assert_eq!(error.get("details"), None);
    }
    client.await_log(r#"allow: {"files":[{"path":"/workshop","write":false}]}"#);
}
