//! Compiling, in a helper process where there can be one.
//!
//! The compiler cannot be interrupted, takes whatever memory its input makes it, and leaves tens of
//! megabytes resident behind it. A process can be ended, dies alone, and leaves nothing.
//!
//! The helper reads a byte for the engine's [`Allocation`], one for the [`Optimization`], the component's length as
//! eight bytes, and the component. It writes the code and exits with 0, or writes why it could not and
//! exits with [`EXIT_REJECTED`]. It gives up as soon as its stdin closes, so it never outlives its server.

use std::io::{self, Read, Write};
use std::process::{self, Child, ChildStdin, Command, ExitCode, Stdio};
use std::sync::Arc;

use toolcrib_core::{Result, ToolError};
use wasmtime::component::Component;
use wasmtime::{Engine, OptLevel, RegallocAlgorithm};

use crate::blocking::run_blocking;
use crate::engine::{Allocation, engine_config};
use crate::system;

/// The helper's exit status when the component does not compile.
const EXIT_REJECTED: u8 = 3;
/// The bytes that the helper reads before the component.
const HEADER_BYTES: usize = 10;
/// The helper may take half of the machine's memory, and at least this much.
const MIN_MEMORY_LIMIT: usize = 2 << 30;

/// Gives the command that runs [`serve_compilation`] in this very program.
pub type Helper = fn() -> io::Result<Command>;

/// How hard the helper tries to make fast code.
#[derive(Clone, Copy)]
pub(crate) enum Optimization {
    Full = 0,
    /// The quickest compilation, for code that runs once.
    Off = 1,
}

/// Compiles the component in `bytes`. An error's message goes after the name of the component's file.
pub(crate) async fn compile(
    engine: &Engine,
    helper: Option<Helper>,
    bytes: Arc<Vec<u8>>,
    optimization: Optimization,
) -> Result<Component> {
    let engine = engine.clone();
    let Some(mut child) = helper.and_then(start_helper) else {
        return run_blocking(move || compile_in_this_process(&engine, &bytes)).await;
    };
    // This future owns the helper's stdin and only lends it, so that dropping the future closes it and ends the helper.
    let stdin = child.stdin.take().map(Arc::new);
    let lent_stdin = stdin.as_ref().map(Arc::downgrade).unwrap_or_default();
    run_blocking(move || {
        if let Some(stdin) = lent_stdin.upgrade() {
            // If the helper has died, its status says more than a broken pipe.
            let _ = write_request(&stdin, &engine, &bytes, optimization);
        }
        read_compiled_code(child, &engine)
    })
    .await
}

fn compile_in_this_process(engine: &Engine, bytes: &[u8]) -> Result<Component> {
    on_low_priority_threads(|| Component::from_binary(engine, bytes)).map_err(compile_error)
}

fn start_helper(helper: Helper) -> Option<Child> {
    let started = helper()
        .and_then(|mut command| command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn());
    match started {
        Ok(child) => Some(child),
        Err(cause) => {
            tracing::warn!("compiling in this process, since no other could be started: {cause}");
            None
        }
    }
}

fn write_request(mut stdin: &ChildStdin, engine: &Engine, bytes: &[u8], optimization: Optimization) -> io::Result<()> {
    let allocation = if engine.get_pooling_config().is_some() { Allocation::Pooled } else { Allocation::OnDemand };
    let mut header = vec![allocation as u8, optimization as u8];
    header.extend((bytes.len() as u64).to_le_bytes());
    stdin.write_all(&header)?;
    stdin.write_all(bytes)
}

/// Waits for the helper to end, and loads the code that it wrote.
fn read_compiled_code(child: Child, engine: &Engine) -> Result<Component> {
    let output = child.wait_with_output().map_err(ToolError::internal)?;
    match output.status.code() {
        #[expect(unsafe_code)]
        // SAFETY: this is what `precompile_component` gave in this same program, whole, as it exited with 0.
        Some(0) => unsafe { Component::deserialize(engine, &output.stdout) }.map_err(compile_error),
        Some(code) if code == i32::from(EXIT_REJECTED) => Err(compile_error(String::from_utf8_lossy(&output.stdout))),
        _ => {
            Err(compile_error(format_args!("the compiler ended with {}; it may have run out of memory", output.status)))
        }
    }
}

fn compile_error(cause: impl std::fmt::Display) -> ToolError {
    ToolError::failed(format!("does not compile: {cause:#}"))
}

/// The whole of the helper's work: it compiles one component, from stdin to stdout.
pub fn serve_compilation() -> ExitCode {
    let half_of_memory = system::usable_memory().unwrap_or(0) / 2;
    system::limit_own_memory(half_of_memory.max(MIN_MEMORY_LIMIT));
    match compile_from_stdin() {
        Ok(code) => answer(&code, ExitCode::SUCCESS),
        Err(cause) => answer(format!("{cause:#}").as_bytes(), ExitCode::from(EXIT_REJECTED)),
    }
}

fn compile_from_stdin() -> wasmtime::Result<Vec<u8>> {
    let mut header = [0; HEADER_BYTES];
    io::stdin().read_exact(&mut header)?;
    let [allocation, optimization, length @ ..] = header;
    let mut bytes = Vec::new();
    io::stdin().take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    std::thread::spawn(exit_when_stdin_closes);

    let allocation = if allocation == Allocation::Pooled as u8 { Allocation::Pooled } else { Allocation::OnDemand };
    let mut config = engine_config(allocation);
    if optimization == Optimization::Off as u8 {
        config.cranelift_opt_level(OptLevel::None).cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    let engine = Engine::new(&config)?;
    on_low_priority_threads(|| engine.precompile_component(&bytes))
}

/// The server sends nothing after the component, so a read returns only when the server has given up or ended.
fn exit_when_stdin_closes() {
    if let Ok(_bytes_read) = io::stdin().read(&mut [0]) {
        process::exit(1);
    }
}

/// Writes `bytes` to stdout, and gives `status` if that works.
fn answer(bytes: &[u8], status: ExitCode) -> ExitCode {
    let mut stdout = io::stdout();
    if stdout.write_all(bytes).is_err() || stdout.flush().is_err() {
        return ExitCode::FAILURE;
    }
    status
}

/// Runs `work` on threads that give way to those which answer clients, and that end with the work.
pub(crate) fn on_low_priority_threads<T: Send>(
    work: impl FnOnce() -> wasmtime::Result<T> + Send,
) -> wasmtime::Result<T> {
    let threads = rayon_core::ThreadPoolBuilder::new().start_handler(|_| system::lower_thread_priority());
    threads.build_scoped(rayon_core::ThreadBuilder::run, |threads| threads.install(work))?
}
