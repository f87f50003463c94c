//! What a chain costs, and a confirmation rule that says no.

use serde_json::json;

use crate::guests;
use crate::measure::{Target, interleave, report};
use crate::server::{self, Server, run_tool};

pub fn run() {
    let (echo, args) = (guests::guest("echo"), json!({"text": "xxxxx"}));
    let rule = br#"confirm_when: "name.startsWith('delete') || size(args.text) > 100""#;
    let homes =
        [&b""[..], rule].map(|settings| server::home(&[("plugins/echo.wasm", &echo), ("plugins/echo.yaml", settings)]));
    let [mut single, mut chained, mut ruled] = [0, 0, 1].map(|at| Server::toolcrib(&homes[at]));
    let call = run_tool("echo:echo", args.clone());
    let chain =
        json!({"name": "run_chain", "arguments": {"steps": vec![json!({"tool_id": "echo:echo", "args": args}); 8]}})
            .to_string();

    let [one, eight] = interleave(10_000, [&mut || single.succeed(&call), &mut || chained.succeed(&chain)]);
    report(
        "a chain of 8 plugin calls / one run_tool",
        eight.div_duration_f64(one),
        Target::AtMost(3.0),
        &format!("{eight:.1?} against {one:.1?}"),
    );
    let [free, asked] = interleave(20_000, [&mut || single.succeed(&call), &mut || ruled.succeed(&call)]);
    let written = if homes[1].path().join("state").exists() { "it WROTE state" } else { "it wrote nothing" };
    let detail = format!("{asked:.1?} against {free:.1?}; {written}");
    report("a call under a rule that says no / under none", asked.div_duration_f64(free), Target::AtMost(1.1), &detail);
}
