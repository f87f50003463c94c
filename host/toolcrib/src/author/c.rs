//! Building C. Its compilers make a core module, which is wrapped here, so that an author needs no more tools.

use std::fs;
use std::path::{Path, PathBuf};

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::drivers::run;
use super::toolchain::CCompiler;
use super::{Project, Result, at};

const GET_CLANG: &str =
    "install one with `sudo apt install clang lld wasi-libc libclang-rt-dev-wasm32`, or `brew install zig`";

/// The errors are those by which a tool's table would have a field of the wrong type.
const FLAGS: [&str; 9] = [
    "--target=wasm32-wasi",
    "-mexec-model=reactor",
    "-O2",
    "-s",
    "-UNDEBUG",
    "-Wl,-z,stack-size=1048576",
    "-Werror=implicit-function-declaration",
    "-Werror=int-conversion",
    "-Werror=incompatible-pointer-types",
];

/// The C files in `folder` and in its `src`, by their paths from there.
pub(super) fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = [folder.into(), folder.join("src")]
        .into_iter()
        .flat_map(|it: PathBuf| fs::read_dir(it).into_iter().flatten().flatten());
    let paths = entries.filter_map(|entry| Some(Path::new(".").join(entry.path().strip_prefix(folder).ok()?)));
    let mut files: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "c")).collect();
    files.sort();
    files
}

pub(super) fn build(project: &Project) -> Result<Vec<u8>> {
    let CCompiler { cc, path } =
        project.wheels().c_compiler().map_err(|why| format!("there is no C compiler for WASI; {GET_CLANG}. {why}"))?;
    let (workshop, mut words) = (project.workshop(), cc.split(' '));
    let (sdk, module) = (workshop.join("sdk"), workshop.join("core.wasm"));
    let mut compiler = project.command(words.next().unwrap_or(cc));
    compiler.env("PATH", path).args(words).args(FLAGS);
    if cc == "clang" {
        // So that an overflow traps, and does not overwrite data. zig does the same unasked.
        compiler.arg("-Wl,--stack-first");
    } else {
        tracing::info!(target: "status", "compiling with zig, which takes a minute the first time on a machine");
    }
    compiler.arg("-I").arg(sdk.join("include")).arg("-o").arg(&module).args(sources(&project.folder));
    run(compiler.args(sources(&sdk).iter().map(|file| sdk.join(file))), GET_CLANG)?;

    let module = fs::read(&module).map_err(at(&module))?;
    wrap(module, &workshop.join("wit/deps/toolcrib"))
        .map_err(|why| format!("what the compiler made cannot be a component: {why:#}"))
}

fn wrap(mut module: Vec<u8>, wit: &Path) -> std::result::Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(wit)?;
    let world = resolve.select_world(&[package], Some("tool-provider-plugin"))?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)?;
    let mut encoder = ComponentEncoder::default();
    Ok(encoder
        .validate(true)
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()?)
}
