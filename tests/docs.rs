//! The examples in the README and under docs/.
//!
//! Each page gets a home of its own. A `yaml` block whose first line is `# PATH` is written there
//! and validated. In a `console` block, each `$` line is run there, and what follows it must be its
//! output, where `…` stands for any text. `sh` blocks build or install things, and are not run.

use std::fs;

use toolcrib_core::Pattern;

use crate::harness::{Home, guest, repository};

#[test]
fn every_example_in_the_docs_works() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut checked = 0;
    for page in pages.chain([repository().join("README.md")]) {
        let home = Home::new().file("target/wasm32-wasip2/release/greeter.wasm", guest("greeter"));
        for block in fs::read_to_string(&page).unwrap().split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("yaml", yaml) => check_yaml(&home, yaml),
                ("console", transcript) => check_transcript(&home, transcript),
                ("rust", code) => check_rust(code),
                _ => continue,
            }
            checked += 1;
        }
    }
    assert!(checked >= 8, "only {checked} examples were found");
}

fn check_yaml(home: &Home, yaml: &str) {
    let path = yaml.lines().next().and_then(|line| line.strip_prefix("# ")).expect("a YAML example names its file");
    home.write(path, yaml);
    let run = home.run(&["config", "validate"]);
    assert_eq!(run.status, 0, "{yaml}\n{}", run.stderr);
}

fn check_transcript(home: &Home, transcript: &str) {
    for step in format!("\n{transcript}").split("\n$ ").skip(1) {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let output = home.shell(&format!("exec 2>&1; {command}")).stdout;
        let expected = Pattern::new(&squeeze(expected).replace(" … ", "*").replace(" …", "*").replace('…', "*"));
        assert!(expected.matches(&squeeze(&output)), "`{command}` printed:\n{output}");
    }
}

/// Rust in the docs is quoted from an example, which is built and tested.
fn check_rust(code: &str) {
    let example = fs::read_to_string(repository().join("examples/plugins/rust/greeter/src/lib.rs")).unwrap();
    assert!(example.contains(code), "the example does not have:\n{code}");
}
