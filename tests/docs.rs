//! The examples in the README and under docs/.
//!
//! Each page gets a home of its own. A `yaml` block whose first line is `# PATH` is written there
//! and validated. In a `console` block, each `$` line is run there, and what follows it must be its
//! output, where `…` stands for any text. `sh` blocks build or install things, and are not run.

use std::fs;
use std::path::{Path, PathBuf};

use toolcrib_core::Pattern;

use crate::harness::{Home, guest, path_with_toolchains, repository};

#[test]
fn every_example_in_the_manual_works() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| !page.file_name().unwrap().to_str().unwrap().starts_with("plugins-"));
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
    let home = || Home::with_engines().file("target/wasm32-wasip2/release/greeter.wasm", guest("greeter"));
    let checked: usize =
        pages.chain([repository().join("README.md")]).map(|page| check_page(&home(), &page, &["rust"])).sum();
    assert!(checked >= 8, "only {checked} examples were found");
}

fn check_guide(language: &str, home: Home) {
    assert!(
        check_page(&home, &repository().join(format!("docs/plugins-{language}.md")), &["rust", "python", "ts", "c"])
            >= 2
    );
}

#[test]
fn the_guide_to_rust_works() {
    check_guide("rust", Home::new().env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/authors/rust")));
}

#[test]
fn the_guide_to_python_works() {
    check_guide("python", Home::new());
}

#[test]
fn the_guide_to_typescript_works() {
    check_guide("js", Home::new());
}

#[test]
fn the_guide_to_c_works() {
    let own = Path::new(env!("CARGO_BIN_EXE_toolcrib")).parent().unwrap();
    check_guide("c", Home::new().env("PATH", &format!("{}:{}", own.display(), path_with_toolchains())));
}

/// Gives how many blocks it has checked. Code in the languages `quoted` has to come from a plugin that is tested.
fn check_page(home: &Home, page: &Path, quoted: &[&str]) -> usize {
    let mut checked = 0;
    for block in fs::read_to_string(page).unwrap().split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("yaml", yaml) => check_yaml(home, yaml),
            ("console", transcript) => check_transcript(home, transcript),
            (language, code) if quoted.contains(&language) => check_quote(code),
            _ => continue,
        }
        checked += 1;
    }
    checked
}

fn check_yaml(home: &Home, yaml: &str) {
    let path = yaml.lines().next().and_then(|line| line.strip_prefix("# ")).expect("a YAML example names its file");
    let mut validate = home.command(&["config", "validate"]);
    // A file in the user's home is validated alone, so that the page's commands do not start its servers.
    if let Some(in_users_home) = path.strip_prefix("~/") {
        let file = format!("user/{in_users_home}");
        home.write(&file, yaml);
        home.write("user/code/app/README", "");
        validate.args(["--config", &file]).env("HOME", home.path("user"));
    } else {
        home.write(path, yaml);
    }
    let run = Home::finish(&mut validate);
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

fn check_quote(code: &str) {
    fn files(path: PathBuf) -> Vec<PathBuf> {
        match fs::read_dir(&path) {
            Ok(_) if path.ends_with("node_modules") || path.ends_with(".toolcrib") => Vec::new(),
            Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
            Err(_) => vec![path],
        }
    }
    let mut sources = ["sdk", "examples", "tests/sdks"].into_iter().flat_map(|folder| files(repository().join(folder)));
    assert!(
        sources.any(|file| fs::read_to_string(file).is_ok_and(|text| text.contains(code))),
        "no plugin has:\n{code}"
    );
}
