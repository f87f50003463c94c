//! Driving the toolchains of Rust, Python and JavaScript. Each function gives the component's bytes.

use std::fs;
use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::toolchain::{self, PYTHON, TARGET, Wheels};
use super::{Project, Result, at};

const GET_RUST: &str = "install Rust from https://rustup.rs";
const GET_PYTHON: &str =
    "install Python 3.11 or later: `sudo apt install python3 python3-venv`, or `brew install python`";
const GET_NODE: &str = "install Node 20 or later from https://nodejs.org, or with `brew install node`";

impl Project {
    /// All that it prints goes to stderr, unless its stdout is taken.
    pub(super) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(io::stderr());
        command
    }

    pub(super) fn wheels(&self) -> Wheels {
        Wheels { folder: self.workshop().join("tools"), announce: |what| tracing::info!(target: "status", "{what}") }
    }

    /// Runs `install` unless that has succeeded since the file `list` last changed, and `product` is there.
    fn install_for(&self, list: &str, product: &str, install: impl FnOnce() -> Result) -> Result {
        let Ok(wanted) = fs::read(self.folder.join(list)) else { return Ok(()) };
        let stamp = self.workshop().join(format!("{list}.installed"));
        if self.folder.join(product).exists() && fs::read(&stamp).is_ok_and(|installed| installed == wanted) {
            return Ok(());
        }
        tracing::info!(target: "status", "installing what {list} names");
        install().and_then(|()| fs::write(&stamp, wanted).map_err(at(&stamp)))
    }

    /// Has one of the SDKs' own builders make the component.
    fn delegate(&self, builder: &mut Command, remedy: &str) -> Result<Vec<u8>> {
        let output = self.workshop().join("component.wasm");
        run(builder.args(["--name", &self.name, "--output"]).arg(&output), remedy)?;
        fs::read(&output).and_then(|bytes| fs::remove_file(&output).map(|()| bytes)).map_err(at(&output))
    }
}

/// Gives its stdout, if that was taken. `remedy` is for when the program is missing.
pub(super) fn run(command: &mut Command, remedy: &str) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    match command.spawn().and_then(|child| child.wait_with_output()) {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(format!("the build failed, and {program} says why above ({})", output.status)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Err(format!("there is no {program}; {remedy}")),
        Err(cause) => Err(format!("{program} cannot be started: {cause}")),
    }
}

pub(super) fn rust(project: &Project) -> Result<Vec<u8>> {
    if toolchain::probe("rustc", &["--version"]).is_some() && !toolchain::has_rust_target("rustc") {
        return Err(format!("Rust's target for components is missing; run `rustup target add {TARGET}`"));
    }
    let mut cargo = project.command("cargo");
    cargo.args(["build", "--release", "--lib", "--target", TARGET, "--message-format=json-render-diagnostics"]);
    let messages = run(cargo.stdout(Stdio::piped()), GET_RUST)?;
    let files = serde_json::Deserializer::from_slice(&messages).into_iter::<Value>().map_while(std::result::Result::ok);
    let files = files
        .flat_map(|mut message| serde_json::from_value::<Vec<String>>(message["filenames"].take()).unwrap_or_default());
    let file = files.filter(|file| file.ends_with(".wasm")).last();
    let file = file.ok_or("cargo made no component; put `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")?;
    fs::read(&file).map_err(at(file.as_ref()))
}

pub(super) fn python(project: &Project) -> Result<Vec<u8>> {
    toolchain::probe(PYTHON, &["--version"]).ok_or(format!("there is no {PYTHON}; {GET_PYTHON}"))?;
    let (path, packages) = (project.wheels().componentize_py()?, ".toolcrib/packages");
    project.install_for("requirements.txt", packages, || {
        let _ = fs::remove_dir_all(project.folder.join(packages));
        let install = ["-m", "pip", "install", "--quiet", "--requirement", "requirements.txt", "--target", packages];
        run(project.command(PYTHON).env("PATH", &path).args(install), GET_PYTHON).map(drop)
    })?;
    let mut builder = project.command(PYTHON);
    builder.env("PATH", path).env("PYTHONPATH", ".toolcrib/sdk/src").args(["-m", "toolcrib_sdk.build"]);
    project.delegate(&mut builder, GET_PYTHON)
}

pub(super) fn javascript(project: &Project) -> Result<Vec<u8>> {
    project.install_for("package.json", "node_modules", || {
        let npm = if cfg!(windows) { "npm.cmd" } else { "npm" };
        run(project.command(npm).args(["install", "--include=dev", "--no-audit", "--no-fund"]), GET_NODE).map(drop)
    })?;
    project.delegate(project.command("node").arg(".toolcrib/sdk/build.js"), GET_NODE)
}
