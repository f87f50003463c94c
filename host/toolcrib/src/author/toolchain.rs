//! Finds the programs that build components, or installs them in a folder of the build's own.
//!
//! The build script, which makes the built-in plugins, shares this file.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub const TARGET: &str = "wasm32-wasip2";
pub const COMPONENTIZE_PY: &str = "0.25.1";
const ZIGLANG: &str = "0.17.1";
pub const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// What `program` prints, if it is there and succeeds.
pub fn probe(program: impl AsRef<OsStr>, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

pub fn has_rust_target(rustc: &str) -> bool {
    probe(rustc, &["--print", "target-libdir", "--target", TARGET]).is_some_and(|folder| Path::new(&folder).is_dir())
}

/// A C compiler for WASI.
pub struct CCompiler {
    /// The command, and its first argument if it has one.
    pub cc: &'static str,
    /// A `PATH` that has it.
    pub path: OsString,
}

/// A Python environment for tools from PyPI. It is made when the first is missing.
pub struct Wheels {
    pub folder: PathBuf,
    /// Is told what is about to be installed.
    pub announce: fn(&str),
}

impl Wheels {
    /// A `PATH` that has componentize-py.
    pub fn componentize_py(&self) -> Result<OsString, String> {
        if probe("componentize-py", &["--version"]).is_some_and(|it| it.ends_with(COMPONENTIZE_PY)) {
            return path_with(None);
        }
        self.install("componentize-py", COMPONENTIZE_PY).and_then(|()| path_with(Some(self.programs())))
    }

    /// clang if it has WASI's C library, or else zig.
    pub fn c_compiler(&self) -> Result<CCompiler, String> {
        if probe("clang", &["--target=wasm32-wasi", "-include", "wasi/api.h", "-fsyntax-only", "-xc", "-"]).is_some() {
            return Ok(CCompiler { cc: "clang", path: path_with(None)? });
        }
        let mut folder = None;
        if probe("zig", &["version"]).is_none() {
            self.install("ziglang", ZIGLANG)?;
            folder = probe(self.programs().join("python"), &["-c", "import ziglang; print(ziglang.__path__[0])"]);
        }
        Ok(CCompiler { cc: "zig cc", path: path_with(folder.map(PathBuf::from))? })
    }

    fn programs(&self) -> PathBuf {
        self.folder.join(if cfg!(windows) { "Scripts" } else { "bin" })
    }

    fn install(&self, name: &str, version: &str) -> Result<(), String> {
        // An environment does not survive being moved, so the stamp says where it was made.
        let (wheel, stamp) = (format!("{name}=={version}"), self.folder.join(format!("{name}.version")));
        let installed = format!("{version} {}", self.folder.display());
        if fs::read_to_string(&stamp).is_ok_and(|last| last == installed) {
            return Ok(());
        }
        (self.announce)(&format!("installing {wheel} from PyPI into {}", self.folder.display()));
        let run = |command: &mut Command| {
            let why = match command.stdin(Stdio::null()).output() {
                Ok(output) if output.status.success() => return Ok(()),
                Ok(output) => String::from_utf8_lossy(&output.stderr).trim().lines().last().unwrap_or_default().into(),
                Err(cause) => format!("{}: {cause}", command.get_program().display()),
            };
            Err(format!(
                "{wheel} could not be installed ({why}). It takes Python 3 with venv, and PyPI: `pip install {wheel}`"
            ))
        };
        run(Command::new(PYTHON).args(["-m", "venv"]).arg(&self.folder))?;
        run(Command::new(self.programs().join("python")).args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--force-reinstall",
            &wheel,
        ]))?;
        fs::write(stamp, installed).map_err(|cause| cause.to_string())
    }
}

fn path_with(first: Option<PathBuf>) -> Result<OsString, String> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::join_paths(first.into_iter().chain(env::split_paths(&path))).map_err(|cause| cause.to_string())
}
