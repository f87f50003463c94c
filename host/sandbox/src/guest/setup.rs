//! Putting together what a guest runs with: the linker, once, and the host's side of each new instance.

use std::sync::Arc;

use bytes::Bytes;
use toolcrib_core::{CallContext, Result};
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;

use super::log::Log;
use super::state::Guest;
use crate::limits::MAX_RANDOM_BYTES;
use crate::memory::TotalMemory;
use crate::settings::PluginSpec;
use crate::{bindings, capability};

/// A linker with every host function. All of WASI is linked, because toolchains import far more than a plugin uses.
pub(crate) fn new_linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    bindings::types::add_to_linker::<Guest, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    bindings::config::add_to_linker::<Guest, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    bindings::progress::add_to_linker::<Guest, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    bindings::log::add_to_linker::<Guest, HasSelf<Log>>(&mut linker, |guest| &mut guest.log)?;
    capability::link_all(&mut linker)?;
    Ok(linker)
}

/// The host's side of a new instance of `plugin`, whose first call has `context`.
pub(crate) fn new_guest(
    plugin: Arc<PluginSpec>,
    context: CallContext,
    stdin: Option<Bytes>,
    memory: &TotalMemory,
) -> Result<Guest> {
    let settings = &plugin.settings;
    let log = Log::new(plugin.clone());

    let mut wasi = WasiCtx::builder();
    wasi.stdout(log.stdout()).stderr(log.stderr()).max_random_size(MAX_RANDOM_BYTES);
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
    if let Some(bytes) = stdin {
        wasi.stdin(MemoryInputPipe::new(bytes));
    }
    // A kept instance remembers its earlier calls, so no call of it can be run again.
    if !settings.is_kept
        && let Some(entry) = context.journal_entry()
    {
        capability::prepare_for_replay(&settings.grants, entry, &mut wasi);
    }
    capability::configure_wasi(&settings.grants, &mut wasi)?;

    Ok(Guest::new(plugin, context, log, wasi.build(), memory))
}
