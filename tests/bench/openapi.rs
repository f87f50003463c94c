//! GitHub's OpenAPI document: 13 MB, 1,234 operations.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::guests::repository;
use crate::measure::{Target, interleave, median, report};
use crate::server::{self, Server, run_tool};

pub const SPEC: &str = "tests/clients/node_modules/@octokit/openapi/generated/api.github.com.json";

pub fn run() {
    let (spec, origin) = (repository().join(SPEC), serve_empty_objects());
    let large = home(&spec, &origin);
    let call = run_tool("api:repos/get", json!({"owner": "o", "repo": "r"}));
    let mut with_all = Server::toolcrib(&large);
    with_all.succeed(&call);

    let describe = json!({"name": "describe_tool", "arguments": {"tool_id": "api:repos/get"}}).to_string();
    let load = |_| {
        let start = Instant::now();
        let mut server = Server::toolcrib(&large);
        server.succeed(&describe);
        (start.elapsed(), python_load(&spec))
    };
    let (mut ours, mut python): (Vec<_>, Vec<_>) = (0..9).map(load).unzip();
    let (ours, python) = (median(&mut ours), median(&mut python));
    let detail = format!("{ours:.1?} from spawn, against {python:.1?}");
    report(
        "loading GitHub's document / Python's json.load",
        ours.div_duration_f64(python),
        Target::AtMost(3.0),
        &detail,
    );

    let excerpt = server::home(&[("spec.json", ten_operations(&spec).to_string().as_bytes())]);
    let small = home(&excerpt.path().join("spec.json"), &origin);
    let mut with_ten = Server::toolcrib(&small);
    let [few, all] = interleave(3000, [&mut || with_ten.succeed(&call), &mut || with_all.succeed(&call)]);
    report(
        "a call among 1,234 operations / among 10",
        all.div_duration_f64(few),
        Target::AtMost(3.0),
        &format!("{all:.1?} against {few:.1?}"),
    );
}

fn home(spec: &Path, origin: &str) -> TempDir {
    let api = json!({"component": "builtin:openapi", "config": {"spec": spec, "base_url": origin}, "allow": {"http": [origin]}});
    server::home(&[("plugins/api.yaml", api.to_string().as_bytes())])
}

fn ten_operations(spec: &Path) -> Value {
    let whole: Value = serde_json::from_slice(&fs::read(spec).unwrap()).unwrap();
    let paths = whole["paths"].as_object().unwrap().iter().skip_while(|(path, _)| *path != "/repos/{owner}/{repo}");
    let gets = paths.filter_map(|(path, item)| Some((path, json!({"get": item.get("get")?}))));
    json!({"openapi": "3.0.3", "paths": Value::from_iter(gets.take(10)), "components": {"parameters": whole["components"]["parameters"]}})
}

/// Without the time that Python takes to start.
fn python_load(spec: &Path) -> Duration {
    let script = "import json, sys, time; f = open(sys.argv[1]); t = time.perf_counter(); d = json.load(f); print(time.perf_counter() - t)";
    let output = Command::new("python3").args(["-c", script]).arg(spec).output().unwrap();
    Duration::from_secs_f64(String::from_utf8(output.stdout).unwrap().trim().parse().unwrap())
}

fn serve_empty_objects() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || {
                let mut ends = BufReader::new(&stream).lines().map_while(Result::ok).filter(String::is_empty);
                ends.try_for_each(|_| (&stream).write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}"))
            });
        }
    });
    origin
}
