//! Which executor runs a script: plugins, profiles and variables. And the commands `exec` and `doctor`.

use serde_json::{Value, json};

use crate::harness::{Home, assert_error, assert_mentions, eventually, is_running};
use crate::scripts::{UNCAUGHT, check_uncaught, javascript_cases, python_cases};

#[test]
fn an_executor_plugin_runs_only_the_languages_that_it_is_granted() {
    let home = Home::with_engines().with("rpn");
    let mut client = home.serve();
    assert_error(&client.exec("rpn", "1")["error"], "no_backends", "javascript, typescript");

    home.write("plugins/rpn.yaml", "allow: {languages: [RPN, js]}");
    eventually("the language is added", || client.exec("rpn", "2 3 + print 4 *")["value"] == json!([20]));
    let result = client.exec("rpn", "1 print\n+");
    assert_eq!((&result["error"]["details"]["line"], &result["stderr"]), (&json!(2), &json!("1\n")));
    assert_error(&client.exec("js", "1")["error"], "no_backends", "`rpn` is granted javascript");
    client.check_values("ts", &[("1", json!(1))]);

    std::fs::remove_file(home.path("plugins/rpn.yaml")).unwrap();
    eventually("the engine is back", || client.exec("js", "1")["value"] == 1);
}

#[test]
fn a_plugin_can_take_the_place_of_an_engine_and_has_only_the_tools_that_it_is_granted() {
    let config = "plugins: {own: {component: engine.wasm, allow: {languages: javascript, tools: 'local:*'}}}";
    let mut client =
        Home::with_engines().file("engine.wasm", crate::harness::built_in("quickjs")).config(config).into_server();
    let code = "[await tools.namespaces(), await tools.call('time:now').catch(e => e.code)]";
    client.check_values("js", &[(code, json!([["local"], "permission_denied"]))]);
    client.check_values("ts", &[("await tools.namespaces()", json!(["local", "text", "time"]))]);
}

#[test]
fn an_engine_takes_settings_like_any_plugin() {
    let config = "plugins: {quickjs: {limits: {memory: 16MiB}}, cpython: {disabled: true}}\nexecution: {backend: wasm}";
    let mut client = Home::with_engines().config(config).into_server();
    client.check_values("js", &[("await tools.call('local:ping')", json!({"message": "pong"}))]);
    assert_error(&client.exec("js", "new ArrayBuffer(1 << 25)")["error"], "limit_exceeded", "memory");
    let mut without = Home::with_engines().config("plugins: {quickjs: {allow: {tools: []}}}").into_server();
    without.check_values("js", &[("await tools.call('local:ping').catch(e => e.code)", json!("permission_denied"))]);
    assert_error(&client.exec("py", "1")["error"], "no_backends", "nothing here runs `python`");
    assert_error(&client.exec("sh", "true")["error"], "no_backends", "nothing here runs `sh`");
}

#[test]
fn without_docker_a_script_says_why_and_never_runs_on_the_host() {
    let home = Home::with_engines().config("execution: {backend: docker}");
    let mut client = home.serve();
    for (language, code) in [("sh", format!("touch {}", home.path("ran").display())), ("python", "1".into())] {
        assert_error(&client.exec(language, &code)["error"], "no_backends", "DOCKER_HOST");
    }
    assert!(!home.path("ran").exists());
}

#[test]
fn the_dev_profile_is_a_plain_process_with_a_warning() {
    let home =
        Home::with_engines().with("probe").config("providers: {execute_code: {sandbox: dev}}").env("SECRET", "x");
    let mut client = home.serve();
    client.await_log("no sandbox");
    client.check_values("js", &javascript_cases());
    client.check_values("py", &python_cases());
    check_uncaught(&mut client, UNCAUGHT);
    let result =
        client.exec("sh", &format!("tools call local:ping > {}; echo ${{SECRET-none}}", home.path("ran").display()));
    assert_eq!((&result["stdout"], home.path("ran").exists()), (&json!("none\n"), true));

    let result =
        client.meta("execute_code", json!({"language": "sh", "code": "sleep 999 & echo $!; wait", "timeout_ms": 2000}));
    assert_eq!(result["error"]["code"], "timeout");
    let sleeper: Value = serde_json::from_str(result["stdout"].as_str().unwrap()).unwrap();
    eventually("what it started has gone", || !is_running(&sleeper));
}

#[test]
fn the_environment_chooses_where_scripts_run() {
    let place = |config: &str, variables: &[(&str, &str)]| {
        let home =
            variables.iter().fold(Home::with_engines().config(config), |home, (name, value)| home.env(name, value));
        let run = home.run(&["exec", "-l", "js", "-e", "typeof process == 'object' ? 'host' : 'wasm'"]);
        format!("{} {}{}", run.status, run.stdout, run.stderr)
    };
    let dev = "providers: {execute_code: {sandbox: dev}}";
    for (config, variables, expected) in [
        ("", &[("METATOOLS_RUNTIME_PROFILE", "dev")][..], "0 \"host\"\nwarning: the `dev` profile runs"),
        (dev, &[("METATOOLS_RUNTIME_PROFILE", "dev"), ("TOOLCRIB_RUNTIME_PROFILE", "Standard")], "0 \"wasm\""),
        (dev, &[("METATOOLS_RUNTIME_BACKEND", "wasm")], "0 \"wasm\"\nwarning: the `dev` profile is not used"),
        (
            "execution: {backend: docker}",
            &[("TOOLCRIB_RUNTIME_BACKEND", "wasm"), ("METATOOLS_WASM_ENABLED", "true")],
            "0 \"wasm\"",
        ),
        ("", &[("METATOOLS_RUNTIME_BACKEND", "docker")], "1 error: no_backends"),
        ("", &[("METATOOLS_WASM_ENABLED", "false")], "1 error: no_backends"),
        (
            "execution: {backend: wasm}",
            &[("TOOLCRIB_WASM_ENABLED", "0")],
            "2 error: scripts are to run in WebAssembly alone",
        ),
        ("", &[("METATOOLS_RUNTIME_PROFILE", "deev")], "2 error: METATOOLS_RUNTIME_PROFILE: "),
        (
            "execution: {docker: {languages: {ruby: {image: ruby}}}}",
            &[],
            "2 error: `execution.docker.languages.ruby` has no `command`",
        ),
    ] {
        assert_mentions(&place(config, variables), expected);
    }
}

#[test]
fn exec_prints_the_output_and_then_the_value() {
    let home = Home::with_engines().file("count.py", "\u{feff}print('a\\x1b[2Jb')\r\n[1]\r\n");
    assert_eq!(home.run(&["exec", "count.py"]).stdout, "a[2Jb\n[\n  1\n]\n");
    assert_eq!(home.shell("echo 6*7 | toolcrib exec -l ts --json -").json()["value"], 42);
    let failed = home.run(&["exec", "-l", "js", "-e", "console.log(1); oops"]);
    assert_eq!((failed.status, &*failed.stdout), (1, "1\n"));
    assert_mentions(&failed.stderr, "line 1: ReferenceError");
    for wrong in [&["exec", "-e", "1"][..], &["exec", "-l", "js"], &["exec", "missing.js"], &["exec", "-"]] {
        assert_eq!(home.run(wrong).status, 2, "{wrong:?}");
    }
}

#[test]
fn doctor_says_what_does_not_work_and_what_to_do() {
    let home = Home::with_engines()
        .file("plugins/broken.wasm", "<html>")
        .config("mcpServers: {up: {command: no-such-program}}");
    let run = home.run(&["doctor", "--json"]);
    let checks = run.json()["checks"].take();
    assert_eq!(run.status, 1);
    for (name, status, advice) in [
        ("python", "ok", "runs"),
        ("docker", "warning", "start Docker"),
        ("plugin `broken`", "failed", "download the raw file"),
        ("upstream `up`", "failed", "install it"),
    ] {
        let check = checks.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        assert_eq!(check["status"], status, "{check}");
        assert_mentions(check["detail"].as_str().unwrap(), advice);
    }
}
