//! Builds the built-in plugins, and embeds them compressed, so that `cargo build` gives the whole
//! product and no compiled guest is ever committed.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const BUILT_INS: [&str; 5] = ["fetch", "files", "openapi", "text", "time"];
const TARGET: &str = "wasm32-wasip2";
/// Names a folder that has `NAME.wasm` for each built-in, for builds that cannot make them.
const PREBUILT: &str = "TOOLCRIB_PREBUILT_PLUGINS";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    if let Err(cause) = embed() {
        println!("cargo::error={cause}");
    }
}

fn embed() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let (folder, prefix) = match env::var_os(PREBUILT) {
        Some(folder) => {
            println!("cargo::rerun-if-changed={}", folder.display());
            (PathBuf::from(folder), "")
        }
        None => (build(&out)?, "toolcrib_plugin_"),
    };

    let mut table = String::from("[\n");
    for name in BUILT_INS {
        let path = folder.join(format!("{prefix}{name}.wasm"));
        let component = fs::read(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        let (digest, packed) = (blake3::hash(&component), out.join(format!("{name}.wasm.zst")));
        fs::write(&packed, zstd::encode_all(&*component, 12)?)?;
        let digest = digest.as_bytes();
        writeln!(
            table,
            "({name:?}, Binary::Embedded {{ name: {name:?}, digest: {digest:?}, packed: include_bytes!({packed:?}) }}),"
        )?;
    }
    Ok(fs::write(out.join("built_ins.rs"), table + "]")?)
}

/// Gives the folder that the components are in.
fn build(out: &Path) -> Result<PathBuf> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in ["plugins", "sdk/rust", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    ensure_target()?;

    // The outer build holds the lock on its own folder. This one is beside its profiles', so that
    // they all share one build of the guests.
    let profiles = out.ancestors().find(|dir| dir.ends_with("build")).and_then(|build| build.parent()?.parent());
    let target_dir = profiles.unwrap_or(out).join("guests");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(&root).args(["build", "--quiet", "--locked", "--profile", "guest", "--target", TARGET]);
    cargo.arg("--target-dir").arg(&target_dir).args(BUILT_INS.map(|name| format!("--package=toolcrib-plugin-{name}")));
    // These are meant for the host, or for clippy.
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_BUILD_DIR"] {
        cargo.env_remove(variable);
    }
    let output = cargo.output()?;
    if !output.status.success() {
        String::from_utf8_lossy(&output.stderr).lines().for_each(|line| println!("cargo::warning={line}"));
        return Err("the built-in plugins did not build".into());
    }
    Ok(target_dir.join(TARGET).join("guest"))
}

fn ensure_target() -> Result<()> {
    let libraries = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir() {
        return Ok(());
    }
    println!("cargo::warning=adding the Rust target {TARGET}, for which the built-in plugins are built");
    match Command::new("rustup").args(["target", "add", TARGET]).output() {
        Ok(output) if output.status.success() => Ok(()),
        _ => {
            Err(format!("the Rust target {TARGET} is missing: run `rustup target add {TARGET}`, or set {PREBUILT}")
                .into())
        }
    }
}
