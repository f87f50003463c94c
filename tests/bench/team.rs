//! What sign-in, limits, metrics and the audit log cost.

use std::process::Command;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::guests::{guest, repository};
use crate::http::{ALONE, Site, calls_a_second, stateless};
use crate::measure::{Target, report};
use crate::server::{self, Server, resident_mib};

const CALLERS: [usize; 2] = [25_000, 100_000];

fn guarded(issuer: &Value, more: Value) -> tempfile::TempDir {
    let mut config =
        json!({"auth": {"jwt": {"issuer": issuer, "audience": "toolcrib"}}, "audit": {"path": "audit.jsonl"}});
    config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    server::home(&[("plugins/echo.wasm", &guest("echo")), ("config.yaml", config.to_string().as_bytes())])
}

fn call(text: &str) -> Value {
    json!({"name": "run_tool", "arguments": {"tool_id": "echo:echo", "args": {"text": text}}})
}

#[tokio::main(flavor = "current_thread")]
pub async fn run() {
    let mut issuer = Server::spawn(Command::new("node").arg(repository().join("tests/clients/issuer.js")).arg("ES256"));
    let url = issuer.request("start", json!({}));
    let tokens = issuer.request("tokens", json!({"count": CALLERS[1]}));
    let bearers: Vec<_> = tokens
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("authorization: Bearer {}\r\n", it.as_str().unwrap()))
        .collect();

    let limits = json!({"rate": 1e6, "per_tool": {"echo:*": {"rate": 1e6}}});
    let off = server::home(&[("plugins/echo.wasm", &guest("echo")), ("config.yaml", b"metrics: {enabled: false}")]);
    let on = guarded(&url, json!({"rate_limit": limits}));
    let [off, on] = calls_a_second(
        [(&Site::toolcrib(&off), call("hello")), (&Site::toolcrib(&on), call("hello"))],
        &bearers,
        false,
    )
    .await;
    let detail = format!("{on:.0} against {off:.0} a second, from 64 callers");
    report("calls with JWTs, limits, metrics and audit / without", on / off, Target::AtLeast(0.75), &detail);

    // Results this large fill the cache within the first callers.
    let home = guarded(&url, json!({"rate_limit": {"rate": 1}, "cache": {"tools": ["echo:*"]}}));
    let (site, params, mut memory) =
        (Site::toolcrib(&home), stateless(call(&"x".repeat(4096))).to_string(), Vec::new());
    for callers in [&bearers[..CALLERS[0]], &bearers[CALLERS[0]..]] {
        join_all(callers.chunks(callers.len() / 8).map(async |bearers| {
            let mut connection = site.connect().await;
            for bearer in bearers {
                connection.succeed(&format!("{bearer}{ALONE}mcp-name: run_tool\r\n"), &params).await;
            }
        }))
        .await;
        memory.push(resident_mib(&site.process));
    }
    let detail = format!("{:.1} MiB against {:.1} MiB, with a full result cache", memory[1], memory[0]);
    report("memory after 100,000 callers / after 25,000", memory[1] / memory[0], Target::AtMost(1.1), &detail);
}
