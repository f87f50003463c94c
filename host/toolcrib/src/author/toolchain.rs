//! Finds the programs that build components, or installs them in a folder of the build's own.
//!
//! The build script, which makes the built-in plugins, shares this file.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// Rust's target for components.
pub const TARGET: &str = "wasm32-wasip2";
/// The version of componentize-py that is used.
pub const COMPONENTIZE_PY: &str = "0.25.1";
/// The version of zig that is installed from PyPI where there is no C compiler.
const ZIGLANG: &str = "0.17.1";
pub const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// What `program` prints, if it is there and succeeds.
pub fn output_of(program: impl AsRef<OsStr>, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).stdin(Stdio::null()).output().ok()?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Whether `rustc` has the standard library for [`TARGET`].
pub fn has_rust_target(rustc: &str) -> bool {
    output_of(rustc, &["--print", "target-libdir", "--target", TARGET])
        .is_some_and(|folder| Path::new(&folder).is_dir())
}

/// A C compiler for WASI.
pub struct CCompiler {
    /// The command, and its first argument if it has one.
    pub cc: &'static str,
    /// A `PATH` that has the command.
    pub path: OsString,
}

/// A Python environment for tools from PyPI. The environment is made when a tool is first missing.
pub struct PypiTools {
    pub folder: PathBuf,
    /// Is told what is about to be installed.
    pub announce: fn(&str),
}

impl PypiTools {
    /// A `PATH` that has componentize-py.
    pub fn componentize_py(&self) -> Result<OsString, String> {
        if output_of("componentize-py", &["--version"]).is_some_and(|version| version.ends_with(COMPONENTIZE_PY)) {
            return path_with(None);
        }
        self.install("componentize-py", COMPONENTIZE_PY)?;
        path_with(Some(self.bin_folder()))
    }

    /// Finds clang if that has WASI's C library, or else finds or installs zig.
    pub fn c_compiler(&self) -> Result<CCompiler, String> {
        let include_wasi_header = ["--target=wasm32-wasi", "-include", "wasi/api.h", "-fsyntax-only", "-xc", "-"];
        if output_of("clang", &include_wasi_header).is_some() {
            return Ok(CCompiler { cc: "clang", path: path_with(None)? });
        }
        let mut zig_folder = None;
        if output_of("zig", &["version"]).is_none() {
            self.install("ziglang", ZIGLANG)?;
            zig_folder =
                output_of(self.bin_folder().join("python"), &["-c", "import ziglang; print(ziglang.__path__[0])"]);
        }
        Ok(CCompiler { cc: "zig cc", path: path_with(zig_folder.map(PathBuf::from))? })
    }

    fn bin_folder(&self) -> PathBuf {
        self.folder.join(if cfg!(windows) { "Scripts" } else { "bin" })
    }

    fn install(&self, name: &str, version: &str) -> Result<(), String> {
        let stamp_file = self.folder.join(format!("{name}.version"));
        // An environment does not survive being moved, so the stamp says where it was made.
        let stamp = format!("{version} {}", self.folder.display());
        if fs::read_to_string(&stamp_file).is_ok_and(|last_stamp| last_stamp == stamp) {
            return Ok(());
        }
        let requirement = format!("{name}=={version}");
        (self.announce)(&format!("installing {requirement} from PyPI into {}", self.folder.display()));
        if let Err(reason) = self.create_and_pip_install(&requirement) {
            return Err(format!(
                "{requirement} could not be installed ({reason}). \
                 It takes Python 3 with venv, and PyPI: `pip install {requirement}`"
            ));
        }
        fs::write(stamp_file, stamp).map_err(|cause| cause.to_string())
    }

    fn create_and_pip_install(&self, requirement: &str) -> Result<(), String> {
        run_quietly(Command::new(PYTHON).args(["-m", "venv"]).arg(&self.folder))?;
        let mut pip = Command::new(self.bin_folder().join("python"));
        run_quietly(pip.args(["-m", "pip", "install", "--quiet", "--force-reinstall", requirement]))
    }
}

/// Runs `command` without showing its output. If it fails, the error is the last line of its stderr.
fn run_quietly(command: &mut Command) -> Result<(), String> {
    match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().lines().last().unwrap_or_default().into()),
        Err(cause) => Err(format!("{}: {cause}", command.get_program().display())),
    }
}

/// This process's `PATH`, with the folder `first` before the rest if there is one.
fn path_with(first: Option<PathBuf>) -> Result<OsString, String> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::join_paths(first.into_iter().chain(env::split_paths(&path))).map_err(|cause| cause.to_string())
}
