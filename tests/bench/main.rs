//! `just bench`: what toolcrib costs, as ratios to a baseline that is measured in the same run.
//!
//! Each argument selects the sections whose names contain it, or is a folder of data for [`retrieval`]. The program is also the baseline
//! server, so that both are built with the same settings. Memory and CPU are read from `/proc`.
#![expect(clippy::print_stdout)]

mod bare;
mod calls;
mod catalogue;
#[path = "../harness/guests.rs"]
mod guests;
mod http;
mod languages;
mod lister;
mod measure;
mod openapi;
mod peers;
mod retrieval;
mod sandbox;
mod scripts;
mod server;
mod team;
mod upstream;
mod workflows;

use std::time::{Duration, Instant};

use serde_json::json;

use self::measure::{Target, report};
use self::server::{Server, run_tool};

const SECTIONS: &[(&str, fn())] = &[
    ("call", calls::plugin),
    ("start", calls::start),
    ("idle", idle),
    ("openapi", openapi::run),
    ("spinners", spinners),
    ("leak", leak),
    ("scripts", scripts::run),
    ("workflows", workflows::run),
    ("languages", languages::run),
    ("upstream", upstream::run),
    ("sandbox", sandbox::run),
    ("http", http::run),
    ("sessions", http::sessions),
    ("team", team::run),
    ("catalogue", catalogue::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    match &wanted[..] {
        [command] if command == bare::COMMAND => return bare::serve(),
        [command] if command == bare::HTTP_COMMAND => return bare::serve_http(),
        [command, file] if command == lister::COMMAND => return lister::serve(file),
        _ => {}
    }
    wanted.iter().filter(|it| it.contains('/')).for_each(|folder| retrieval::run(&guests::repository().join(folder)));
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|it| name.contains(it)) {
            section();
        }
    }
}

fn idle() {
    let home = server::home(&[]);
    for cache in ["cold", "warm"] {
        let mut server = Server::toolcrib(&home);
        server.succeed(&json!({"name": "search_tools", "arguments": {"query": "time"}}).to_string());
        server.succeed(&run_tool("time:now", json!({})));
        server.succeed(&run_tool("text:count", json!({"text": "x"})));
        server::settle();
        let before = server.cpu_time();
        std::thread::sleep(Duration::from_secs(3));
        let cpu = (server.cpu_time() - before).as_secs_f64() * 1e3;
        let detail = "after a search and a call to each built-in";
        report(&format!("idle memory in MiB, {cache} cache"), server.resident_mib(), Target::AtMost(25.0), detail);
        report("  of which private", server.private_mib(), Target::None, "");
        report(&format!("idle CPU in ms over 3 s, {cache} cache"), cpu, Target::AtMost(0.0), "");
    }
    // The first fills its cache.
    let [_, act] = [peers::act(), peers::act()].map(|mut act| {
        act.succeed(&server::echo(&json!({"text": "x"})));
        act
    });
    report("idle memory in MiB of ACT, with one echo", act.resident_mib(), Target::None, "");
    report("  of which private", act.private_mib(), Target::None, "");
}

fn spinners() {
    const TICK: Duration = Duration::from_millis(2);
    let (probe, echo) = (guests::guest("probe"), guests::guest("echo"));
    let home = server::home(&[
        ("plugins/probe.wasm", &probe),
        ("plugins/probe.yaml", b"limits: {timeout: 1h}"),
        ("plugins/echo.wasm", &echo),
    ]);
    let (mut server, call) = (Server::toolcrib(&home), run_tool("echo:echo", json!({"text": "x"})));
    server.succeed(&json!({"name": "list_tools"}).to_string());
    let count = 4 * std::thread::available_parallelism().unwrap().get();
    (0..count).for_each(|_| server.send("tools/call", &run_tool("probe:spin", json!({}))));
    std::thread::sleep(Duration::from_millis(200));

    let mut time = |_| {
        std::thread::sleep(Duration::from_millis(1));
        let start = Instant::now();
        server.succeed(&call);
        start.elapsed()
    };
    let mut samples: Vec<_> = (0..2000).map(&mut time).collect();
    samples.sort();
    let (median, p99) = (samples[1000], samples[1980]);
    let what = format!("99th percentile beside {count} spinning guests / tick");
    report(&what, p99.div_duration_f64(TICK), Target::AtMost(3.0), &format!("{p99:.1?}; the median is {median:.1?}"));
}

fn leak() {
    let home = server::home(&[("plugins/probe.wasm", &guests::guest("probe"))]);
    let mut server = Server::toolcrib(&home);
    server.succeed(&json!({"name": "list_tools"}).to_string());
    let (good, trap) = (run_tool("probe:echo", json!({"value": "x"})), run_tool("probe:panic", json!({})));
    let [early, late] = [10_000, 90_000].map(|calls| {
        (0..calls).for_each(|n| assert_eq!(server.call(if n % 10 == 0 { &trap } else { &good }), n % 10 != 0));
        server.resident_mib()
    });
    let detail = format!("{late:.1} MiB against {early:.1} MiB; one call in ten traps");
    report("memory after 100,000 calls / after 10,000", late / early, Target::AtMost(1.1), &detail);
}
