//! Builds a plugin in C. The compilers make a core module, which is wrapped here, so an author needs no more tools.

use std::error::Error;
use std::fs;
use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::error::{Result, io_error_at};
use super::project::{Project, c_files};
use super::steps::{command_in, run, tools_from_pypi};
use super::toolchain::CCompiler;

const INSTALL_HINT: &str =
    "install one with `sudo apt install clang lld wasi-libc libclang-rt-dev-wasm32`, or `brew install zig`";

/// The warnings that are made errors are those by which a tool's table would have a field of the wrong type.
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

/// Returns the component's bytes.
pub fn build(project: &Project) -> Result<Vec<u8>> {
    let module_file = project.build_folder().join("core.wasm");
    compile(project, &module_file)?;
    let module = fs::read(&module_file).map_err(io_error_at(&module_file))?;
    wrap_as_component(module, &project.build_folder().join("wit/deps/toolcrib"))
        .map_err(|cause| format!("what the compiler made cannot be a component: {cause:#}"))
}

/// Compiles the project's files and the SDK's into one core module.
fn compile(project: &Project, module_file: &Path) -> Result {
    let CCompiler { cc, path } = tools_from_pypi(project)
        .c_compiler()
        .map_err(|reason| format!("there is no C compiler for WASI; {INSTALL_HINT}. {reason}"))?;
    let mut words = cc.split(' ');
    let mut compiler = command_in(project, words.next().unwrap_or(cc));
    compiler.env("PATH", path).args(words).args(FLAGS);
    if cc == "clang" {
        // With the stack first, an overflow traps and does not overwrite data. zig does the same unasked.
        compiler.arg("-Wl,--stack-first");
    } else {
        tracing::info!(target: "status", "compiling with zig, which takes a minute the first time on a machine");
    }
    let sdk = project.build_folder().join("sdk");
    compiler.arg("-I").arg(sdk.join("include"));
    compiler.arg("-o").arg(module_file);
    compiler.args(c_files(&project.folder));
    compiler.args(c_files(&sdk).iter().map(|file| sdk.join(file)));
    run(&mut compiler, INSTALL_HINT)?;
    Ok(())
}

fn wrap_as_component(mut module: Vec<u8>, wit_folder: &Path) -> std::result::Result<Vec<u8>, Box<dyn Error>> {
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(wit_folder)?;
    let world = resolve.select_world(&[package], Some("tool-provider-plugin"))?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)?;
    let mut encoder = ComponentEncoder::default();
    Ok(encoder
        .validate(true)
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()?)
}
