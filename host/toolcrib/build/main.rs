//! Builds the built-in plugins, and embeds them compressed, so that `cargo build` gives the whole
//! product and no compiled guest is ever committed.
#![expect(clippy::print_stdout, reason = "that is how it speaks to cargo")]

mod guests;
mod kit;
#[path = "../src/author/toolchain.rs"]
mod toolchain;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use self::guests::Workshop;

const PLUGINS: [&str; 5] = ["fetch", "files", "openapi", "text", "time"];
/// The Cargo feature `engines` adds these.
const ENGINES: [&str; 2] = ["cpython", "quickjs"];
/// Names a folder that has `NAME.wasm` for each built-in, for builds that cannot make them.
const PREBUILT: &str = "TOOLCRIB_PREBUILT_PLUGINS";

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn repository() -> Result<PathBuf> {
    Ok(PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../.."))
}

fn main() {
    if let Err(cause) = embed() {
        println!("cargo::error={cause}");
    }
}

fn embed() -> Result {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("kit.rs"), kit::table()?)?;
    let has_engines = env::var_os("CARGO_FEATURE_ENGINES").is_some();
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let folder = match env::var_os(PREBUILT) {
        Some(folder) => {
            println!("cargo::rerun-if-changed={}", folder.display());
            PathBuf::from(folder)
        }
        None => Workshop::new(&out)?.build(has_engines)?,
    };

    let mut table = String::from("[\n");
    for name in PLUGINS.into_iter().chain(ENGINES.into_iter().filter(|_| has_engines)) {
        let path = folder.join(format!("{name}.wasm"));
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
