//! One call, and the way to the first, beside the bare server and the peers.

use std::time::Instant;

use serde_json::json;

use crate::guests::guest;
use crate::measure::{Target, compare, interleave, median, report};
use crate::peers;
use crate::server::{self, Server, echo, run_tool};

const PLUGINS: usize = 200;

pub fn plugin() {
    let home = server::home(&[("plugins/echo.wasm", &guest("echo"))]);
    let (mut bare, mut toolcrib, mut act) = (Server::bare(), Server::toolcrib(&home), peers::act());
    for (size, bytes, rounds, most, of_act) in
        [("5 B", 5, 20_000, 1.75, Target::AtMost(0.85)), ("4 MiB", 4 << 20, 60, 3.0, Target::None)]
    {
        let args = json!({"text": "x".repeat(bytes)});
        let (direct, through) = (echo(&args), run_tool("echo:echo", args));
        let [base, ours, theirs] = interleave(
            rounds,
            [&mut || bare.succeed(&direct), &mut || toolcrib.succeed(&through), &mut || act.succeed(&direct)],
        );
        compare(&format!("plugin call of {size} / bare rmcp echo"), ours, base, Target::AtMost(most));
        compare("  the same in ACT / bare rmcp echo", theirs, base, Target::None);
        compare("  ours / ACT's", ours, theirs, of_act);
    }
}

/// With `count` components, no two of which have the same bytes.
fn home(count: usize) -> tempfile::TempDir {
    let (home, component) = (server::home(&[]), guest("echo"));
    for n in 0..count {
        // A custom section of four bytes: the length of its name, and the name.
        let own = [&component[..], &[0, 4, 3], format!("{n:03}").as_bytes()].concat();
        std::fs::write(home.path().join(format!("plugins/echo{n}.wasm")), own).unwrap();
    }
    home
}

fn call(n: usize) -> String {
    run_tool(&format!("echo{n}:echo"), json!({"text": "x"}))
}

pub fn start() {
    let (one, many, direct) = (home(1), home(PLUGINS), echo(&json!({"text": "x"})));
    let warmed = |home, count| {
        let mut server = Server::toolcrib(home);
        (0..count).for_each(|n| server.succeed(&call(n)));
        server.succeed(&json!({"name": "list_tools"}).to_string());
        server
    };
    drop((warmed(&one, 1), warmed(&many, PLUGINS)));

    // Ending the process is not timed.
    let time = |spawn: &dyn Fn() -> Server, call: &str| {
        let (start, mut server) = (Instant::now(), spawn());
        server.succeed(call);
        start.elapsed()
    };
    let round = |_| {
        let [one, many] = [(&one, 0), (&many, PLUGINS / 2)].map(|(home, n)| time(&|| Server::toolcrib(home), &call(n)));
        (time(&peers::act, &direct), (one, many))
    };
    let (mut act, (mut with_one, mut with_many)): (Vec<_>, (Vec<_>, Vec<_>)) = (0..41).map(round).collect();
    let [act, with_one, with_many] = [&mut act, &mut with_one, &mut with_many].map(|times| median(times));
    compare("from spawn to the first result / ACT's", with_one, act, Target::AtMost(0.8));
    compare(&format!("the same with {PLUGINS} plugins / with one"), with_many, with_one, Target::AtMost(3.0));

    let servers = [warmed(&one, 1), warmed(&many, PLUGINS)];
    server::settle();
    let each = (servers[1].resident_mib() - servers[0].resident_mib()) / (PLUGINS - 1) as f64;
    report("MiB for each idle plugin", each, Target::AtMost(1.0), "after a call to each");
}
