//! The other tool hosts, each on stdio.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::guests::repository;
use crate::server::Server;

/// It has the one tool `echo`, in a component.
pub fn act() -> Server {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
        assert!(Command::new(repository().join("tests/bench/peers.sh")).arg(&folder).status().unwrap().success());
        folder
    });
    let mut command = Command::new(FOLDER.join("bin/act"));
    // Its cache, and any config of the user's, go by these.
    command.envs(["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|name| (name, FOLDER.join(name))));
    Server::start(command.args(["run", "--mcp", "--no-audit"]).arg(FOLDER.join("echo.wasm")).env("RUST_LOG", "error"))
}

/// The bare server in Anthropic's sandbox-runtime, with no network and nothing to write.
pub fn bare_in_sandbox_runtime() -> Server {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sandbox-runtime");
        let installer = repository().join("tests/bench/sandbox_runtime.sh");
        assert!(Command::new(installer).arg(&folder).status().unwrap().success());
        folder
    });
    let path = format!("{}:{}", FOLDER.join("tools/bin").display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(FOLDER.join("node_modules/.bin/srt"));
    command.env("PATH", path).arg("--settings").arg(FOLDER.join("settings.json")).current_dir(&*FOLDER);
    Server::start(command.arg(std::env::current_exe().unwrap()).arg(crate::bare::COMMAND))
}

fn fastmcp(mode: &str) -> Command {
    let mut command = Command::new(repository().join("tests/clients/.venv/bin/python"));
    command.arg(repository().join("tests/bench/fastmcp_peer.py")).arg(mode).env("FASTMCP_CHECK_FOR_UPDATES", "off");
    command
}

/// In front of the bare server.
pub fn fastmcp_proxy() -> Server {
    Server::start(fastmcp("proxy").arg(std::env::current_exe().unwrap()).arg(crate::bare::COMMAND))
}

/// Each file is a list of tools.
pub fn fastmcp_search(files: impl Iterator<Item = PathBuf>) -> Server {
    Server::start(fastmcp("search").args(files))
}
