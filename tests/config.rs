//! The config file.

use serde_json::json;

use crate::harness::{Home, assert_mentions};

#[test]
fn an_unknown_key_is_an_error_with_its_place_and_the_nearest_known_key() {
    let home = Home::new().config("server:\n  name: x\nexecution:\n  timout: 5s\n");
    let expected = format!(
        "error: unknown key `timout` in `execution`\n --> {}:4:3\nhint: did you mean `timeout`?\n",
        home.path("config.yaml").display()
    );
    for command in [&["config", "validate"][..], &["serve"], &["tools"]] {
        let run = home.run(command);
        assert_eq!((run.status, run.stdout.as_str(), &run.stderr), (2, "", &expected));
    }
}

#[test]
fn a_wrong_value_is_an_error_with_its_place_and_what_was_expected() {
    let deep = format!("plugins: {}", "[".repeat(100_000));
    for (yaml, place, mention) in [
        ("execution:\n  timeout: 30", ":2:12", "`execution.timeout`: expected a duration with its unit"),
        ("plugins:\n  text:\n    limits: {memory: lots}", ":3:22", "expected a size"),
        ("plugins:\n  text: {disabled: maybe}", ":2:20", "expected true or false"),
        ("plugins:\n  text: {namespace: local}", ":2:21", "reserved"),
        ("plugins:\n  text: {tags: {a: 1}}", ":2:16", "expected a list"),
        ("plugins:\n  t: {component: 'builtin:txt'}", ":2:18", "did you mean `text`?"),
        ("plugins:\n  text: {overrides: {diff: {examples: [{titel: x}]}}}", ":2:41", "did you mean `title`?"),
        ("providers: {run_tol: {enabled: false}}", ":1:13", "did you mean `run_tool`?"),
        ("search: {strategy: bm26}", ":1:20", "did you mean `bm25`?"),
        ("search: {bm25: {name_boost: -1}}", ":1:29", "from 0 to 255"),
        ("server: [a]", ":1:9", "expected keys and values"),
        ("server: {name: '${TOOLCRIB_TEST_UNSET}'}", ":1:16", "`TOOLCRIB_TEST_UNSET` is not set"),
        ("server: {name: a}\nserver: {name: b}", ":2:1", "duplicate"),
        ("server:\n\tname: a", ":2:", "not valid YAML"),
        (&deep, ":1:", "not valid YAML"),
        ("plugins: {ghost: {}}", "", "ghost.wasm"),
    ] {
        let run = Home::new().config(yaml).run(&["config", "validate"]);
        assert_eq!(run.status, 2, "{yaml}");
        assert_mentions(&run.stderr, mention);
        assert_mentions(&run.stderr, &format!("config.yaml{place}"));
    }
}

#[test]
fn an_error_never_repeats_a_value() {
    for yaml in [
        "execution: {timeout: '${SECRET}'}",
        "search: {strategy: '${SECRET}'}",
        "search: {bm25: {name_boost: '${SECRET}'}}",
        "server: '${SECRET}'",
        "plugins: {mirror: {config: {tools: '${SECRET}'}}}",
    ] {
        let run = Home::new().with("mirror").config(yaml).env("SECRET", "hunter2").run(&["call", "mirror:raw"]);
        assert!(run.status != 0 && !run.stderr.contains("hunter2"), "{run:?}");
    }
}

#[test]
fn variables_expand_inside_values_after_parsing() {
    let yaml = r#"
        plugins:
          probe:
            disabled: ${OFF:-false}
            limits: {timeout: "${LIMIT:-1h30m}", output: 16 MB}
            config: {set: "a ${TRICKY}", file: "${file:secrets/token}", literal: "$${TRICKY}", kept: [1, 1.5, true, null, no, 010]}
    "#;
    let home = Home::new().with("probe").config(yaml).file("secrets/token", "t0ken\n").env("TRICKY", "x\ny: [${Z}");
    let expected = json!({"set": "a x\ny: [${Z}", "file": "t0ken", "literal": "${TRICKY}", "kept": [1, 1.5, true, null, "no", "010"]});
    assert_eq!(home.run(&["call", "probe:config"]).json(), expected);
}

#[test]
fn a_file_may_be_saved_in_any_usual_way() {
    let yaml = "x-base: &base\n  config: {word: žena}\nserver:\nplugin_dirs:\nplugins:\n  text:\n  probe:\n    <<: *base\n    tags: one\n";
    let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("{mark}{yaml}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    for saved in [
        yaml.into(),
        format!("\u{feff}{}", yaml.replace('\n', "\r\n")).into(),
        format!("---\n{yaml}...\n").into(),
        utf16("\u{feff}", u16::to_le_bytes),
        utf16("\u{feff}", u16::to_be_bytes),
    ] {
        let home = Home::new().with("probe").file("config.yaml", saved);
        assert_eq!(home.run(&["call", "probe:config"]).json(), json!({"word": "žena"}));
    }
    for empty in ["", "# nothing yet\n", "---\n"] {
        assert_eq!(Home::new().config(empty).run(&["config", "validate"]).status, 0, "{empty:?}");
    }
    let latin1 = Home::new().file("config.yaml", b"server:\n  name: caf\xe9\n").run(&["config", "validate"]);
    assert_mentions(&latin1.stderr, "line 2 is not valid UTF-8");
    let unmarked = Home::new().file("config.yaml", utf16("", u16::to_le_bytes)).run(&["config", "validate"]);
    assert_mentions(&unmarked.stderr, "UTF-16 without a byte order mark; save it as UTF-8");
}

#[test]
fn paths_start_at_the_files_folder_or_the_users_home() {
    let probe = crate::harness::guest("probe");
    let home = Home::new()
        .file("etc/crib.yaml", "plugin_dirs: [../more]\nplugins: {beside: {}, tilde: {component: ~/p.wasm}}")
        .file("etc/beside.wasm", &probe)
        .file("more/listed.wasm", &probe)
        .file("more/deeper/ignored.wasm", &probe)
        .file("user/p.wasm", &probe)
        .file("flag/flagged.wasm", &probe);
    let listed = home
        .shell("cd flag; HOME=$TOOLCRIB_HOME/user toolcrib plugin list --json -c ../etc/crib.yaml --plugins .")
        .json();
    let ready = listed["plugins"].as_array().unwrap().iter().filter(|it| it["state"] == "ready");
    assert_eq!(
        ready.map(|it| &it["name"]).collect::<Vec<_>>(),
        ["beside", "flagged", "listed", "text", "tilde", "time"]
    );
}

#[test]
fn a_config_in_the_working_directory_is_never_read_unasked() {
    let home = Home::new().file("project/config.yaml", "nonsense: 1").file("project/toolcrib.yaml", "nonsense: 1");
    assert_eq!(home.shell("cd project && toolcrib call local:ping").status, 0);
}

#[test]
fn a_settings_file_is_strict_too_and_cannot_read_files() {
    let home = Home::new().with("probe").file("plugins/probe.yaml", "config: {key: '${file:../config.yaml}'}");
    for (args, status) in [(&["config", "validate"][..], 2), (&["call", "probe:config"], 1)] {
        let run = home.run(args);
        assert_eq!(run.status, status);
        assert_mentions(&run.stderr, "is refused in a plugin's settings file");
        assert_mentions(&run.stderr, "probe.yaml:1:15");
    }
}

#[test]
fn a_slip_that_would_quietly_drop_a_guard_is_refused() {
    for (yaml, mention) in [
        ("plugins: {text: {confirm_when: !annotations.readOnlyHint }}", "put the value in quotes"),
        ("confirmation:\n  when: ! (name in ['hash'])", "put the value in quotes"),
        ("auth: {api_keys: [{name: a, key: !env KEY}]}", "`${NAME}`"),
        ("auth: {api_keys: [{name: a, key: $KEY}]}", "`${NAME}`"),
        ("toolsets:\n- name: a\n  deny_ids: text:count, text:hash", "expected a list"),
        ("toolsets: [{name: a, deny_ids: [“text:count”]}]", "fits no tool ID"),
        ("rate_limit: {burst: 1}", "without a `rate`"),
        ("plugins: {text: {exclude: [*count]}}", "needs quotes"),
        ("mcpServers: {a: {command: a, envFile: a.env}}", "its quotes do not pair up"),
    ] {
        let run = Home::new().file("a.env", "A=\"one\nB=\"two\"\n").config(yaml).run(&["config", "validate"]);
        assert!(run.status == 2 && run.stderr.contains(mention), "{yaml}: {run:?}");
    }
    let home = Home::new()
        .config("server: {name: !!str 12345678901234567890123}\ntoolsets: [{name: a, deny_ids: ['text:cuont']}]");
    assert!(home.run(&["tools"]).stderr.contains("did you mean `text:count`?"));
}
