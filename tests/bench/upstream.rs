//! What it costs to stand in front of other servers.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::measure::{Target, compare, interleave, report};
use crate::peers;
use crate::server::{self, Server, echo, run_tool};

/// With `count` bare servers as upstreams, each of 20 tools.
fn home(count: usize) -> TempDir {
    let entry = json!({"command": std::env::current_exe().unwrap(), "args": [crate::bare::COMMAND]});
    let servers: Value = (0..count).map(|n| (format!("bare{n}"), entry.clone())).collect();
    server::home(&[("config.yaml", json!({"mcpServers": servers}).to_string().as_bytes())])
}

pub fn run() {
    let one = home(1);
    let (mut bare, mut toolcrib) = (Server::bare(), Server::toolcrib(&one));
    for (size, bytes, rounds, target) in
        [("5 B", 5, 20_000, Target::AtMost(2.5)), ("4 MiB", 4 << 20, 60, Target::AtMost(3.0))]
    {
        let args = json!({"text": "x".repeat(bytes)});
        let (direct, through) = (echo(&args), run_tool("bare0:echo", args));
        let [base, ours] = interleave(rounds, [&mut || bare.succeed(&direct), &mut || toolcrib.succeed(&through)]);
        compare(&format!("upstream call of {size} / the same made directly"), ours, base, target);
    }
    let (mut proxy, direct) = (peers::fastmcp_proxy(), echo(&json!({"text": "xxxxx"})));
    let [base, theirs] = interleave(500, [&mut || bare.succeed(&direct), &mut || proxy.succeed(&direct)]);
    compare("  5 B through FastMCP's proxy / made directly", theirs, base, Target::None);

    let search = json!({"name": "search_tools", "arguments": {"query": "echo"}}).to_string();
    let [none, hundred] = [0, 100].map(|count| {
        let home = home(count);
        // The first run saves the lists, so that the second starts no child.
        let mut first = Server::toolcrib(&home);
        first.succeed(&search);
        (0..count).for_each(|n| first.succeed(&run_tool(&format!("bare{n}:echo"), json!({"text": ""}))));
        drop(first);
        let mut second = Server::toolcrib(&home);
        second.succeed(&search);
        server::settle();
        second.resident_mib()
    });
    let detail = format!("{hundred:.1} MiB against {none:.1} MiB, after a search of their 2,000 tools");
    report("MiB for 100 upstreams that are not running", hundred - none, Target::AtMost(10.0), &detail);
}
