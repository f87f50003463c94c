//! What a sandbox adds to a server, beside Anthropic's sandbox-runtime and `docker run`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::guests::repository;
use crate::measure::{Target, compare, interleave, median, report};
use crate::peers;
use crate::server::{self, Server, echo, run_tool};

const LEVELS: [&str; 3] = ["off", "guarded", "confined"];
const SETS_OF_PROCESSES: usize = 21;
/// The image in which Docker runs the bare server. It is a copy of this machine's C library, so that nothing is pulled.
const IMAGE: &str = "toolcrib-bench-bare";

/// A server, and a call that makes it work.
struct Subject {
    name: &'static str,
    command: Vec<PathBuf>,
    tool: &'static str,
    args: Value,
    calls: usize,
}

pub fn run() {
    let work = tempfile::tempdir().unwrap();
    let file = work.path().join("note.txt");
    fs::write(&file, "ahoj").unwrap();
    let clients = repository().join("tests/clients");
    let filesystem = clients.join("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
    let bare = vec![env::current_exe().unwrap(), crate::bare::COMMAND.into()];
    let subjects = [
        Subject { name: "the bare server", command: bare, tool: "echo", args: json!({"text": "xxxxx"}), calls: 3000 },
        Subject {
            name: "the filesystem server",
            command: vec![clients.join(".node/bin/node"), filesystem, work.path().into()],
            tool: "read_text_file",
            args: json!({"path": file}),
            calls: 1500,
        },
    ];
    for subject in &subjects {
        measure_levels(subject, work.path());
    }
    measure_peers();
}

fn home_at(level: &str, subject: &Subject, granted: &Path) -> TempDir {
    let mut entry = json!({"command": subject.command[0], "args": subject.command[1..]});
    match level {
        "off" => entry["sandbox"] = "off".into(),
        "confined" => entry["allow"] = json!({"files": [granted]}),
        _ => {}
    }
    server::home(&[("config.yaml", json!({"mcpServers": {"a": entry}}).to_string().as_bytes())])
}

fn measure_levels(subject: &Subject, granted: &Path) {
    let homes = LEVELS.map(|level| home_at(level, subject, granted));
    let call = run_tool(&format!("a:{}", subject.tool), subject.args.clone());

    // toolcrib is running and has loaded its plugins, so the first call takes the time that the server needs to start.
    let mut starts = [const { Vec::new() }; 3];
    for _ in 0..31 {
        for (home, starts) in homes.iter().zip(&mut starts) {
            let mut toolcrib = Server::toolcrib(home);
            toolcrib.succeed(&run_tool("time:now", json!({})));
            toolcrib.succeed(&run_tool("text:count", json!({"text": ""})));
            let start = Instant::now();
            toolcrib.succeed(&call);
            starts.push(start.elapsed());
        }
    }
    let starts = starts.map(|mut starts| median(&mut starts));

    // Where the system puts a process changes its speed, so calls are timed in many sets of processes, in turning order.
    let mut calls = [const { Vec::new() }; 3];
    let mut memory = [0.0; 3];
    for set in 0..SETS_OF_PROCESSES {
        let order = [set % 3, (set + 1) % 3, (set + 2) % 3];
        let [mut first, mut second, mut third] = order.map(|level| Server::toolcrib(&homes[level]));
        let times = interleave(
            subject.calls,
            [&mut || first.succeed(&call), &mut || second.succeed(&call), &mut || third.succeed(&call)],
        );
        for (position, toolcrib) in [first, second, third].iter().enumerate() {
            calls[order[position]].push(times[position]);
            memory[order[position]] = toolcrib.private_mib() + toolcrib.private_mib_of_children();
        }
    }
    let calls = calls.map(|mut calls| median(&mut calls));

    for (index, level) in LEVELS.iter().enumerate().skip(1) {
        let name = format!("{}, {level}", subject.name);
        report_added_time(&format!("ms added to a start of {name}"), starts[index], starts[0], Target::AtMost(20.0));
        compare("  a call / the same with no sandbox", calls[index], calls[0], Target::AtMost(1.05));
        report("  MiB added to toolcrib and the keeper", memory[index] - memory[0], Target::AtMost(3.0), "private");
    }
}

/// The peers are started directly, as a client would start them.
fn measure_peers() {
    let call = echo(&json!({"text": "xxxxx"}));
    let mut peers = vec![("sandbox-runtime", peers::bare_in_sandbox_runtime as fn() -> Server)];
    if make_image() {
        peers.push(("docker run", bare_in_docker));
    } else {
        println!("docker run is not measured, since TOOLCRIB_TEST_DOCKER names no engine");
    }
    for (name, start) in peers {
        let [base, theirs] = interleave(11, [&mut || Server::bare().succeed(&call), &mut || start().succeed(&call)]);
        report_added_time(&format!("ms added to a start and stop by {name}"), theirs, base, Target::None);
        let (mut bare, mut peer) = (Server::bare(), start());
        let [base, theirs] = interleave(5000, [&mut || bare.succeed(&call), &mut || peer.succeed(&call)]);
        compare("  a call / the same with no sandbox", theirs, base, Target::None);
        report("  MiB of its first process", peer.private_mib(), Target::None, "private");
    }
}

fn report_added_time(what: &str, time: Duration, base: Duration, target: Target) {
    let added_ms = (time.as_secs_f64() - base.as_secs_f64()) * 1e3;
    report(what, added_ms, target, &format!("{time:.1?} against {base:.1?}"));
}

fn make_image() -> bool {
    let Some(engine) = env::var_os("TOOLCRIB_TEST_DOCKER") else {
        return false;
    };
    let script = format!("tar -chP \"$0\" $(ldd \"$0\" | grep -o '/[^ ]*') | docker import - {IMAGE} >/dev/null");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(env::current_exe().unwrap()).env("DOCKER_HOST", engine);
    shell.status().unwrap().success()
}

fn bare_in_docker() -> Server {
    let mut command = Command::new("docker");
    command.env("DOCKER_HOST", env::var_os("TOOLCRIB_TEST_DOCKER").unwrap());
    command.args(["run", "--rm", "--interactive", "--network=none", IMAGE]);
    Server::start(command.arg(env::current_exe().unwrap()).arg(crate::bare::COMMAND))
}
