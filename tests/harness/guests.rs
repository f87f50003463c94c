//! The test guests, built on first use.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The component that the crate `name`, under `tests/guests` or `examples`, builds to.
pub fn guest(name: &str) -> Vec<u8> {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
        let crates = ["tests/guests", "examples/plugins/rust"].map(|it| fs::read_dir(repository().join(it)).unwrap());
        let packages =
            crates.into_iter().flatten().map(|it| format!("--package={}", it.unwrap().file_name().display()));
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--locked", "--profile", "guest", "--target", "wasm32-wasip2"]).args(packages);
        let built = cargo.arg("--target-dir").arg(&target_dir).current_dir(repository()).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        target_dir.join("wasm32-wasip2/guest")
    });
    fs::read(FOLDER.join(format!("{name}.wasm"))).unwrap()
}

/// One of the components that are embedded in the binary.
#[allow(dead_code, reason = "the benchmarks share this file")]
pub fn built_in(name: &str) -> Vec<u8> {
    zstd::decode_all(fs::File::open(format!("{}/{name}.wasm.zst", env!("OUT_DIR"))).unwrap()).unwrap()
}

/// A `PATH` that ends with the toolchains which the build script has installed, so that they are fetched once.
pub fn path_with_toolchains() -> String {
    let tools = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests/tools");
    let zig = fs::read_dir(tools.join("lib"))
        .into_iter()
        .flatten()
        .map(|it| it.unwrap().path().join("site-packages/ziglang"));
    zig.chain([tools.join("bin")])
        .fold(std::env::var("PATH").unwrap(), |path, more| format!("{path}:{}", more.display()))
}

/// The component that `toolcrib plugin build` makes of a folder of the repository.
pub fn built_by_an_author(folder: &str) -> Vec<u8> {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("authors").join(folder);
    fs::create_dir_all(&copy).unwrap();
    let mut copying = Command::new("cp");
    assert!(copying.arg("-R").arg(repository().join(folder).join(".")).arg(&copy).status().unwrap().success());
    let mut build = Command::new(env!("CARGO_BIN_EXE_toolcrib"));
    let built =
        build.args(["plugin", "build"]).current_dir(&copy).env("PATH", path_with_toolchains()).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    fs::read(copy.join(copy.file_name().unwrap()).with_extension("wasm")).unwrap()
}
