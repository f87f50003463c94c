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
