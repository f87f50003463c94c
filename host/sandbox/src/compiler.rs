//! Compiling, in a process of its own where there can be one.
//!
//! The compiler cannot be interrupted, takes whatever memory its input makes it, and leaves tens of
//! megabytes resident behind it. A process can be ended, dies alone, and leaves nothing.
//!
//! The helper reads a byte that says whether the engine is pooled, one for the [`Effort`], the component's
//! length as eight bytes, and the component. It writes the code and exits with 0, or writes why it could not and
//! exits with [`REJECTED`]. It gives up as soon as its stdin closes, so it never outlives its server.

use std::io::{self, Read, Write};
use std::process::{self, Child, ChildStdin, Command, ExitCode, Stdio};
use std::sync::Arc;

use toolcrib_core::{Result, ToolError};
use wasmtime::component::Component;
use wasmtime::{Engine, OptLevel, RegallocAlgorithm};

use crate::sandbox::unblock;
use crate::{engine, system};

const REJECTED: u8 = 3;
/// The helper may take half of the machine's memory, and at least this much.
const MIN_MEMORY: usize = 2 << 30;

/// Gives the command that runs [`serve_compilation`] in this very program.
pub type Helper = fn() -> io::Result<Command>;

/// How hard the helper tries to make fast code.
#[derive(Clone, Copy)]
pub(crate) enum Effort {
    Full,
    /// For code that runs once.
    Least,
}

/// An error's message goes after the name of the component's file.
pub(crate) async fn compile(
    engine: &Engine,
    helper: Option<Helper>,
    bytes: Arc<Vec<u8>>,
    effort: Effort,
) -> Result<Component> {
    let start = |helper: Helper| helper()?.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let warn = |cause: &_| tracing::warn!("compiling in this process, since no other could be started: {cause}");
    let (engine, mut child) = (engine.clone(), helper.and_then(|helper| start(helper).inspect_err(warn).ok()));
    // Held here, so that dropping this future closes it.
    let input = child.as_mut().and_then(|child| child.stdin.take()).map(Arc::new);
    let lent = input.as_ref().map(Arc::downgrade).unwrap_or_default();
    unblock(move || match child {
        Some(child) => ask(child, lent.upgrade(), &engine, &bytes, effort),
        None => on_own_threads(|| Component::from_binary(&engine, &bytes)).map_err(rejection),
    })
    .await
}

fn ask(
    child: Child,
    input: Option<Arc<ChildStdin>>,
    engine: &Engine,
    bytes: &[u8],
    effort: Effort,
) -> Result<Component> {
    let head =
        [&[u8::from(engine.get_pooling_config().is_some()), effort as u8][..], &(bytes.len() as u64).to_le_bytes()]
            .concat();
    // If the helper has died, its status says more than a broken pipe.
    let _ = input.map(|input| (&*input).write_all(&head).and_then(|()| (&*input).write_all(bytes)));
    let output = child.wait_with_output().map_err(ToolError::internal)?;
    match output.status.code() {
        #[expect(unsafe_code)]
        // SAFETY: this is what `precompile_component` gave in this same program, whole, as it exited with 0.
        Some(0) => unsafe { Component::deserialize(engine, &output.stdout) }.map_err(rejection),
        Some(code) if code == i32::from(REJECTED) => Err(rejection(String::from_utf8_lossy(&output.stdout))),
        _ => Err(rejection(format_args!("the compiler ended with {}; it may have run out of memory", output.status))),
    }
}

fn rejection(cause: impl std::fmt::Display) -> ToolError {
    ToolError::failed(format!("does not compile: {cause:#}"))
}

/// The whole of the helper's work: it compiles one component, from stdin to stdout.
pub fn serve_compilation() -> ExitCode {
    system::limit_own_memory(system::memory().map_or(MIN_MEMORY, |all| (all / 2).max(MIN_MEMORY)));
    let compile = || {
        let mut head = [0; 10];
        io::stdin().read_exact(&mut head)?;
        let ([is_pooled, effort, length @ ..], mut bytes) = (head, Vec::new());
        io::stdin().take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
        std::thread::spawn(|| io::stdin().read(&mut [0]).map(|_| process::exit(1)));
        let mut config = engine::config(is_pooled == 1);
        if effort == Effort::Least as u8 {
            config.cranelift_opt_level(OptLevel::None).cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
        }
        let engine = Engine::new(&config)?;
        on_own_threads(|| engine.precompile_component(&bytes))
    };
    let (answer, status) = compile().map_or_else(|why| (format!("{why:#}").into(), REJECTED), |code| (code, 0));
    let mut output = io::stdout();
    output.write_all(&answer).and_then(|()| output.flush()).map_or(ExitCode::FAILURE, |()| status.into())
}

/// Threads that give way to those which answer clients, and that end with the work.
pub(crate) fn on_own_threads<T: Send>(work: impl FnOnce() -> wasmtime::Result<T> + Send) -> wasmtime::Result<T> {
    let threads = rayon_core::ThreadPoolBuilder::new().start_handler(|_| system::lower_thread_priority());
    threads.build_scoped(rayon_core::ThreadBuilder::run, |threads| threads.install(work))?
}
