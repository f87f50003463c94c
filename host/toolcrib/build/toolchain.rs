//! Finds the programs that build the guests, or installs them under the target folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::{PREBUILT, Result};

pub const TARGET: &str = "wasm32-wasip2";
pub const COMPONENTIZE_PY: &str = "0.25.1";
const ZIGLANG: &str = "0.17.1";

/// Gives what `command` prints. If it fails, its complaints are shown, and `failure` is the error.
pub fn run(command: &mut Command, failure: &str) -> Result<String> {
    let program = command.get_program().to_owned();
    let output = command.output().map_err(|cause| format!("{failure} ({}: {cause})", program.display()))?;
    if !output.status.success() {
        String::from_utf8_lossy(&output.stderr).lines().for_each(|line| println!("cargo::warning={line}"));
        return Err(failure.into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// What `program` prints, if it is there and succeeds.
fn probe(program: impl Into<OsString>, args: &[&str]) -> Option<String> {
    let output = Command::new(program.into()).args(args).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

pub fn ensure_target() -> Result {
    let libraries = probe(env::var("RUSTC")?, &["--print", "target-libdir", "--target", TARGET]);
    if libraries.is_some_and(|folder| Path::new(&folder).is_dir()) {
        return Ok(());
    }
    println!("cargo::warning=adding the Rust target {TARGET}, for which the built-in plugins are built");
    let failure = format!("the Rust target {TARGET} is missing: run `rustup target add {TARGET}`, or set {PREBUILT}");
    run(Command::new("rustup").args(["target", "add", TARGET]), &failure).map(drop)
}

pub fn componentize_py(wheels: &Wheels) -> Result<Command> {
    const NAME: &str = "componentize-py";
    if probe(NAME, &["--version"]).is_some_and(|it| it.ends_with(COMPONENTIZE_PY)) {
        return Ok(Command::new(NAME));
    }
    wheels.install(NAME, COMPONENTIZE_PY)?;
    Ok(Command::new(wheels.program(NAME)))
}

/// The variables with which QuickJS's C is compiled for WASI.
pub fn c_compiler(wheels: &Wheels) -> Result<Vec<(&'static str, OsString)>> {
    let has_wasi_libc = ["--target=wasm32-wasi", "-include", "wasi/api.h", "-fsyntax-only", "-xc", "-"];
    let mut path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let (cc, ar) = if probe("clang", &has_wasi_libc).is_some() {
        ("clang", if probe("llvm-ar", &["--version"]).is_some() { "llvm-ar" } else { "ar" })
    } else {
        if probe("zig", &["version"]).is_none() {
            wheels.install("ziglang", ZIGLANG)?;
            let locate = ["-c", "import ziglang; print(ziglang.__path__[0])"];
            path.push(run(Command::new(wheels.program("python")).args(locate), "ziglang cannot be found")?.into());
        }
        ("zig cc", "zig ar")
    };
    Ok(vec![
        ("RQUICKJS_SYS_NO_WASI_SDK", "1".into()),
        // The defaults name a target that zig and older clangs do not know.
        ("CRATE_CC_NO_DEFAULTS", "1".into()),
        ("CFLAGS_wasm32_wasip2", "--target=wasm32-wasi -O2".into()),
        ("CC_wasm32_wasip2", cc.into()),
        ("AR_wasm32_wasip2", ar.into()),
        ("PATH", env::join_paths(path)?),
    ])
}

/// A Python environment of the build's own.
pub struct Wheels(PathBuf);

impl Wheels {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    fn program(&self, name: &str) -> PathBuf {
        self.0.join(if cfg!(windows) { "Scripts" } else { "bin" }).join(name)
    }

    fn install(&self, name: &str, version: &str) -> Result {
        let (wheel, stamp) = (format!("{name}=={version}"), self.0.join(format!("{name}.version")));
        if fs::read_to_string(&stamp).is_ok_and(|installed| installed == version) {
            return Ok(());
        }
        println!("cargo::warning=installing {wheel} from PyPI into {}, to build the script engines", self.0.display());
        let failure = format!(
            "{wheel} could not be installed: it takes Python 3 with venv, and PyPI; or set {PREBUILT}, or leave the \
             script engines out with --no-default-features"
        );
        let python = if cfg!(windows) { "python" } else { "python3" };
        run(Command::new(python).args(["-m", "venv"]).arg(&self.0), &failure)?;
        run(Command::new(self.program("python")).args(["-m", "pip", "install", "--quiet", &wheel]), &failure)?;
        Ok(fs::write(stamp, version)?)
    }
}
