//! Builds the built-in plugins, and embeds them compressed, so that `cargo build` gives the whole
//! product and no compiled guest is ever committed. It also embeds the SDKs, for `plugin new` and `plugin build`.
//!
//! Both come from the workspace. The crate's package has no workspace around it, so `packaging/crates` puts both into
//! it ready-made, in the folder `packaged`.
#![expect(clippy::print_stdout, reason = "that is how it speaks to cargo")]

mod guests;
mod sdk_files;
#[path = "../src/author/toolchain.rs"]
mod toolchain;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use self::guests::GuestBuilder;

const PLUGINS: [&str; 5] = ["fetch", "files", "openapi", "text", "time"];
/// The Cargo feature `engines` adds these.
const ENGINES: [&str; 2] = ["cpython", "quickjs"];
/// Names a folder that has `NAME.wasm` for each built-in, for builds that cannot make them.
const PREBUILT: &str = "TOOLCRIB_PREBUILT_PLUGINS";
const SDK_TABLE: &str = "sdk_files.rs";
const ZSTD_LEVEL: i32 = 12;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    if let Err(cause) = embed() {
        println!("cargo::error={cause}");
    }
}

fn embed() -> Result {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let has_engines = env::var_os("CARGO_FEATURE_ENGINES").is_some();
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let prebuilt = env::var_os(PREBUILT).map(PathBuf::from);
    if let Some(folder) = &prebuilt {
        println!("cargo::rerun-if-changed={}", folder.display());
    }

    // Cargo keeps the manifest that a package was made from under this name.
    let is_packaged = package.join("Cargo.toml.orig").exists();
    if is_packaged {
        let packaged = package.join("packaged");
        fs::copy(packaged.join(SDK_TABLE), out.join(SDK_TABLE))
            .map_err(|_| "this package lacks the built-in plugins; make it with packaging/crates")?;
        return embed_plugins(&prebuilt.unwrap_or(packaged), has_engines, &out);
    }

    let workspace = package.join("../..");
    let sdk_table = sdk_files::table(&workspace)?;
    fs::write(out.join(SDK_TABLE), &sdk_table)?;
    let folder = match prebuilt {
        Some(folder) => folder,
        None => {
            let folder = GuestBuilder::new(workspace, &out).build(has_engines)?;
            // `packaging/crates` finds all that it needs in this one folder.
            fs::write(folder.join(SDK_TABLE), sdk_table)?;
            folder
        }
    };
    embed_plugins(&folder, has_engines, &out)
}

/// Compresses the components in `folder`, and writes the table of them that the program includes.
fn embed_plugins(folder: &Path, has_engines: bool, out: &Path) -> Result {
    let mut names = PLUGINS.to_vec();
    if has_engines {
        names.extend(ENGINES);
    }
    let mut table = String::from("[\n");
    for name in names {
        let path = folder.join(format!("{name}.wasm"));
        let component = fs::read(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        let packed = out.join(format!("{name}.wasm.zst"));
        fs::write(&packed, zstd::encode_all(&*component, ZSTD_LEVEL)?)?;
        let digest = *blake3::hash(&component).as_bytes();
        writeln!(
            table,
            "({name:?}, Binary::Embedded {{ name: {name:?}, digest: {digest:?}, packed: include_bytes!({packed:?}) }}),"
        )?;
    }
    Ok(fs::write(out.join("built_ins.rs"), table + "]")?)
}
