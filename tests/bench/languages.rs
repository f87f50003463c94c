//! The same plugin in each language.

use std::time::Instant;

use serde_json::json;

use crate::guests::{built_by_an_author, guest};
use crate::measure::{Target, interleave, report};
use crate::server::{self, Server, run_tool};

pub fn run() {
    let call = run_tool("words:count", json!({"text": "two words"}));
    let start = |language: &str, component: Vec<u8>| {
        let home = server::home(&[
            ("plugins/words.wasm", &component),
            ("config.yaml", b"plugins: {text: {disabled: true}, time: {disabled: true}}"),
        ]);
        let (started, mut server) = (Instant::now(), Server::toolcrib(&home));
        server.succeed(&call);
        let detail = format!("compiled and first called in {:.2?}", started.elapsed());
        report(&format!("KiB of the plugin in {language}"), component.len() as f64 / 1024.0, Target::None, &detail);
        (server, home)
    };
    let (mut rust, _home) = start("Rust", guest("words"));
    for (language, folder, most) in [("C", "c", 1.2), ("TypeScript", "ts", 4.0), ("Python", "python", 20.0)] {
        let (mut other, _home) = start(language, built_by_an_author(&format!("examples/plugins/{folder}/words")));
        let [base, own] = interleave(5000, [&mut || rust.succeed(&call), &mut || other.succeed(&call)]);
        report(
            &format!("a call in {language} / in Rust"),
            own.div_duration_f64(base),
            Target::AtMost(most),
            &format!("{own:.1?} against {base:.1?}"),
        );
    }
}
