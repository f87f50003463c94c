//! `execute_code` in a real Docker engine, with the images that `tests/docker.sh` makes.

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_error, assert_mentions, can_run, eventually, with};
use crate::scripts::{UNCAUGHT, check_uncaught, javascript_cases, python_cases};

/// A home that runs every script in Docker, with more settings for that. There is none without an engine.
fn home(docker: Value) -> Option<Home> {
    let engine = std::env::var("TOOLCRIB_TEST_DOCKER");
    can_run(engine.is_ok(), "there is no Docker engine for the tests; tests/run starts one for root").then_some(())?;
    let languages = json!({
        "js": {"image": "toolcrib-test-node"},
        "python": {"image": "toolcrib-test-python3"},
        "awk": {"command": "awk -f {file}"},
        "inline": {"command": ["sh", "-c"]},
    });
    let docker = with(json!({"image": "toolcrib-test-bash", "languages": languages}), docker);
    let config = json!({"execution": {"backend": "docker", "docker": docker, "max_tool_calls": 20}});
    Some(Home::new().with("probe").config(&config.to_string()).env("DOCKER_HOST", &engine.ok()?))
}

fn docker(home: &Home, args: &[&str]) -> String {
    let run = Home::finish(home.program("docker").args(args));
    assert_eq!(run.status, 0, "{run:?}");
    run.stdout.trim().into()
}

/// The names under which this home's servers have containers.
fn owners(home: &Home) -> Vec<String> {
    let files = std::fs::read_dir(home.path("state/containers")).into_iter().flatten();
    files.map(|file| file.unwrap().file_name().into_string().unwrap()).filter(|name| !name.starts_with('.')).collect()
}

fn containers(home: &Home, owner: &str, which: &str) -> String {
    docker(home, &["ps", which, "--filter", &format!("label=toolcrib.owner={owner}")])
}

/// Starts a script that never ends, and gives its request's ID, its server's name and its container.
fn occupy(home: &Home, client: &mut Client) -> (u64, String, String) {
    let id = client
        .send("tools/call", json!({"name": "execute_code", "arguments": {"language": "sh", "code": "sleep 999"}}));
    eventually("the container runs", || owners(home).iter().any(|owner| !containers(home, owner, "-q").is_empty()));
    let owner = owners(home).remove(0);
    (id, owner.clone(), containers(home, &owner, "-q"))
}

#[test]
fn javascript_and_python_behave_as_in_webassembly() {
    let Some(home) = home(json!({})) else { return };
    let mut client = home.serve();
    client.check_values("js", &javascript_cases());
    client.check_values("py", &python_cases());
    crate::script_values::check_exact_numbers(&mut client);
    check_uncaught(&mut client, UNCAUGHT);
    check_uncaught(&mut client, &[("js", "1;\nlet = = 2", 2, "SyntaxError"), ("py", "1\ndef f(:", 2, "SyntaxError")]);
    assert_error(&client.exec("js", "await new Promise(() => {})")["error"], "execution_failed", "never settles");
    assert_eq!(containers(&home, &owners(&home)[0], "-aq"), "");
}

#[test]
fn a_shell_has_a_tools_command() {
    let Some(home) = home(json!({})) else { return };
    let mut client = home.serve();
    let code = r#"
        tools call local:ping
        echo '{"value":
            9007199254740993}' | tools call probe:echo - 2>/dev/null
        for n in 1 2 3; do tools call probe:echo "{\"value\": $n}" > $n & done; wait; cat 1 2 3
        { printf '{"value": "'; head -c 200000 /dev/zero | tr '\0' x; echo '"}'; } | tools call probe:echo - | wc -c
        tools call probe:fail '{"code": "rate_limited"}' || echo "status $?"
        tools call probe:echo 'not JSON' 2>&1 | grep -o validation_input
        tools namespaces
        __out=$(printf 'two\nlines')"#;
    for language in ["sh", "bash"] {
        let result = client.exec(language, code);
        let expected = "{\"message\":\"pong\"}\n9007199254740993\n1\n2\n3\n200003\nstatus 1\nvalidation_input\n\
            [\"local\",\"probe\",\"text\",\"time\"]\n";
        assert_eq!((&result["stdout"], &result["value"]), (&json!(expected), &json!("two\nlines")), "{result}");
        assert_mentions(result["stderr"].as_str().unwrap(), "tools call probe:fail: {\"code\":\"rate_limited\"");
    }
    for (code, value) in [
        ("trap 'echo bye' EXIT; __out=5", json!(5)),
        ("set -eu; __out=-; exit 0", json!("-")),
        ("__out=$(head -c 200000 /dev/zero | tr '\\0' x)", json!("x".repeat(200_000))),
    ] {
        assert!(client.exec("sh", code)["value"] == value, "{code}");
    }
    let failed = client.exec("sh", "echo before; echo why >&2; exit 3");
    assert_error(&failed["error"], "execution_failed", "status 3: why");
    assert_eq!((&failed["stdout"], &failed["error"]["details"]["exit_code"]), (&json!("before\n"), &json!(3)));
    assert_eq!(client.exec("awk", r#"BEGIN { system("tools call probe:echo {\\\"value\\\":1}") }"#)["stdout"], "1\n");
    assert_eq!(client.exec("inline", "echo $((6 * 7))")["stdout"], "42\n");
}

#[test]
fn a_container_has_no_way_out() {
    let Some(home) = home(json!({"cpus": 0.5})).map(|home| home.env("SECRET", "x")) else { return };
    let mut client = home.serve();
    let code = "id -u; ls /sys/class/net | grep -c eth; touch /bin/x 2>&1 | grep -o Read-only; echo ${SECRET-none}\n\
        grep -E 'CapBnd|NoNewPrivs' /proc/self/status | cut -f2; ls /tmp; touch /tmp/left";
    for _ in 0..2 {
        assert_eq!(client.exec("sh", code)["stdout"], "65534\n0\nRead-only\nnone\n0000000000000000\n1\n");
    }
    let (_, _, container) = occupy(&home, &mut client);
    let format = "{{with .HostConfig}}{{.NetworkMode}} {{.Memory}} {{.NanoCpus}} {{.PidsLimit}}{{end}} {{len .Mounts}}";
    assert_eq!(docker(&home, &["inspect", "--format", format, &container]), "none 268435456 500000000 64 0");
    client.close_stdin();
    assert!(client.exit_status().success());
    assert_eq!(
        (docker(&home, &["ps", "-aq", "--filter", &format!("id={container}")]), owners(&home)),
        Default::default()
    );
}

#[test]
fn a_container_that_goes_past_a_limit_is_stopped_and_removed() {
    let Some(home) = home(json!({"memory": "64MiB"})) else { return };
    let mut client = home.serve();
    for (code, expected, limit) in [
        ("while :; do :; done", "timeout", None),
        ("yes", "limit_exceeded", Some("output")),
        ("while :; do tools call local:ping >/dev/null; done", "limit_exceeded", Some("tool_calls")),
        ("a=x; while :; do a=$a$a; done", "limit_exceeded", Some("memory")),
        ("while :; do sleep 999 & done", "execution_failed", None),
    ] {
        let timeout = (expected == "timeout").then_some(3000);
        let result = client.meta(
            "execute_code",
            json!({"language": "sh", "code": format!("echo before; {code}"), "timeout_ms": timeout}),
        );
        let error = &result["error"];
        assert_eq!((&error["code"], &error["details"]["limit"]), (&json!(expected), &json!(limit)), "{code}: {error}");
        assert!(result["stdout"].as_str().unwrap().starts_with("before\n"));
        assert_eq!(containers(&home, &owners(&home)[0], "-aq"), "");
    }
    let bomb = "b() { b | b & }; b 2>/dev/null; while :; do :; done";
    assert_eq!(
        client.meta("execute_code", json!({"language": "sh", "code": bomb, "timeout_ms": 3000}))["error"]["code"],
        "timeout"
    );
    assert_eq!(client.exec("sh", "echo clean")["stdout"], "clean\n");

    let (id, owner, _) = occupy(&home, &mut client);
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("the cancelled one is removed", || containers(&home, &owner, "-aq").is_empty());
}

#[test]
fn the_next_start_removes_the_containers_of_a_killed_server_and_not_of_a_live_one() {
    let Some(home) = home(json!({})) else { return };
    let mut first = home.serve();
    let (_, owner, container) = occupy(&home, &mut first);
    assert_eq!(home.run(&["exec", "-l", "sh", "-e", "true"]).status, 0);
    drop(first);
    assert_eq!(containers(&home, &owner, "-q"), container);

    let _second = home.serve();
    eventually("the leftover is removed", || owners(&home).is_empty());
    assert_eq!(containers(&home, &owner, "-aq"), "");
}

#[test]
fn a_missing_image_is_pulled_with_progress() {
    let Some(home) = home(json!({})) else { return };
    let Some(registry) = home.registry(json!({})) else { return };
    let address = &registry.address;
    let image = format!("{address}/shell");
    for args in [&["tag", "toolcrib-test-bash", &image][..], &["push", &image], &["rmi", &image]] {
        docker(&home, args);
    }
    let home = home.env("METATOOLS_DOCKER_IMAGE", &image);
    let mut client = home.serve();
    let call = json!({"name": "execute_code", "arguments": {"language": "sh", "code": "echo pulled"}, "_meta": {"progressToken": 1}});
    let id = client.send("tools/call", call);
    assert_eq!(client.result("execute_code", id)["stdout"], "pulled\n");
    assert_eq!(client.backlog[0]["params"]["message"], format!("pulling the image {image}"));
    docker(&home, &["rmi", &image]);

    let mut client = home.env("TOOLCRIB_DOCKER_IMAGE", &format!("{address}/none")).into_server();
    assert_error(&client.exec("sh", "true")["error"], "no_backends", "could not be pulled");
}
