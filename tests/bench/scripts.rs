//! What a script costs, beside the other ways to run one.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::guests;
use crate::measure::{Target, interleave, report};
use crate::server::{self, Server, run_tool};

/// How many calls the script makes whose cost for each is wanted.
const CALLS: u32 = 60;

fn execute(language: &str, code: &str) -> String {
    json!({"name": "execute_code", "arguments": {"language": language, "code": code}}).to_string()
}

pub fn run() {
    let home = server::home(&[("plugins/echo.wasm", &guests::guest("echo"))]);
    let (mut bare, mut toolcrib) = (Server::bare(), Server::toolcrib(&home));
    let echo = json!({"name": "echo", "arguments": {"text": "xxxxx"}}).to_string();
    let mut compare = |what: &str, rounds, target, work: &mut dyn FnMut()| {
        let [base, ours] = interleave(rounds, [&mut || bare.succeed(&echo), work]);
        report(
            &format!("{what} / bare rmcp echo"),
            ours.div_duration_f64(base),
            target,
            &format!("{ours:.1?} against {base:.1?}"),
        );
    };

    for (language, target) in
        [("javascript", Target::AtMost(5.0)), ("typescript", Target::None), ("python", Target::AtMost(40.0))]
    {
        let script = execute(language, "1 + 1");
        compare(&format!("`1 + 1` in {language}"), 3000, target, &mut || toolcrib.succeed(&script));
    }
    for (program, flag) in [("node", "-e"), ("python3", "-c")] {
        let mut command = Command::new(interpreter(program));
        command.args([flag, "1 + 1"]);
        compare(&format!("`{program} {flag} '1 + 1'`"), 50, Target::None, &mut || {
            assert!(command.status().unwrap().success())
        });
    }
    if std::env::var_os("TOOLCRIB_TEST_DOCKER").is_some() {
        let languages = json!({"js": {"image": "toolcrib-test-node"}, "python": {"image": "toolcrib-test-python3"}});
        let config = json!({"execution": {"backend": "docker", "docker": {"languages": languages}}});
        let home = server::home(&[("config.yaml", config.to_string().as_bytes())]);
        let mut docker = Server::toolcrib(&home);
        for language in ["javascript", "python"] {
            let script = execute(language, "1 + 1");
            compare(&format!("`1 + 1` in {language}, in Docker"), 20, Target::None, &mut || docker.succeed(&script));
        }
    } else {
        println!("skipped: there is no Docker engine for the benchmarks; `just bench` starts one for root");
    }

    let from_client = run_tool("echo:echo", json!({"text": "xxxxx"}));
    for (language, code) in [
        ("javascript", "for (let n = 0; n < COUNT; n++) await tools.call('echo:echo', {text: 'xxxxx'})"),
        ("python", "for n in range(COUNT): tools.call('echo:echo', {'text': 'xxxxx'})"),
    ] {
        let [one, many] = [1, 1 + CALLS].map(|count| execute(language, &code.replace("COUNT", &count.to_string())));
        let shared = std::cell::RefCell::new(&mut toolcrib);
        let send = |params: &str| shared.borrow_mut().succeed(params);
        let [outside, one, many] = interleave(
            300,
            [&mut || (0..CALLS).for_each(|_| send(&from_client)), &mut || send(&one), &mut || send(&many)],
        );
        let [outside, inside]: [Duration; 2] = [outside, many.saturating_sub(one)].map(|time| time / CALLS);
        let what = format!("a call from {language} / one from the client");
        report(
            &what,
            inside.div_duration_f64(outside),
            Target::AtMost(1.0),
            &format!("{inside:.1?} against {outside:.1?}"),
        );
    }
}

/// The program itself, and no version manager's wrapper around it.
fn interpreter(name: &str) -> String {
    let ask = if name == "node" { ["-p", "process.execPath"] } else { ["-c", "import sys; print(sys.executable)"] };
    String::from_utf8(Command::new(name).args(ask).output().unwrap().stdout).unwrap().trim().into()
}
