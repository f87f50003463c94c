//! What a guest can ask of the host. Each capability is one file.
//!
//! All of WASI is linked, because toolchains import far more than a plugin uses. What a plugin may
//! not do is refused when it tries.

mod files;
mod http;
mod incidents;
mod log;
mod progress;
mod replay;
mod started;
mod storage;
mod tools;

use std::sync::Arc;

use bytes::Bytes;
use toolcrib_core::{CallContext, Pattern, Result, Transcript};
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use self::files::FileState;
use self::http::Http;
use self::incidents::Incidents;
use self::log::Log;
use self::started::Started;
use crate::bindings::{self, config, types};
use crate::limits::{MAX_HANDLES, MAX_RANDOM, Meter};
use crate::memory::TotalMemory;
use crate::settings::{Grants, Settings};

/// What an import that can fail gives. The outer error stops the guest, and the inner is its to handle.
type Answer<T> = wasmtime::Result<Result<T, types::Error>>;

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    files::intercept(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    bindings::EveryRole::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    Ok(linker)
}

/// What all instances of one plugin have in common.
pub(crate) struct Profile {
    pub name: String,
    pub settings: Settings,
}

impl Profile {
    pub fn new(name: &str, settings: Settings) -> Self {
        Self { name: name.into(), settings }
    }

    /// The same plugin with its config, and with no grant but `tools`.
    pub fn with_only(&self, tools: &[Pattern]) -> Arc<Self> {
        let grants = Grants { tools: tools.into(), ..Grants::default() };
        Arc::new(Self::new(&self.name, Settings { grants, ..self.settings.clone() }))
    }

    /// For a component that is only asked what it is.
    pub fn anonymous() -> Self {
        Self::new("(loading)", Settings::default())
    }
}

/// The host's side of one instance.
pub(crate) struct Guest {
    pub profile: Arc<Profile>,
    pub meter: Meter,
    pub log: Log,
    pub incidents: Incidents,
    wasi: WasiCtx,
    table: ResourceTable,
    http: Http,
    call: Call,
}

/// What lasts for one call, even in an instance that is kept.
#[derive(Default)]
struct Call {
    context: CallContext,
    /// The bytes of partial output so far.
    streamed: usize,
    started: Started,
    files: FileState,
    purpose: Purpose,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Purpose {
    #[default]
    Tool,
    /// It runs a script or a skill, which may not catch the error of a limit.
    Workflow,
    /// It plans a skill, and so may look tools up and not call them.
    Plan,
}

impl Guest {
    pub fn new(
        profile: Arc<Profile>,
        context: CallContext,
        stdin: Option<Bytes>,
        memory: &TotalMemory,
    ) -> Result<Self> {
        let Settings { grants, limits, .. } = &profile.settings;
        let log = Log::new(&profile);
        let incidents = Incidents::new(log.clone());

        let mut wasi = WasiCtx::builder();
        wasi.stdout(log.stdout()).stderr(log.stderr()).envs(&grants.env).max_random_size(MAX_RANDOM);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        if let Some(bytes) = stdin {
            wasi.stdin(MemoryInputPipe::new(bytes));
        }
        // Only a guest that calls tools can be stopped for a confirmation.
        if let Some(entry) = context.journal_entry().filter(|_| !grants.tools.is_empty() && !profile.settings.is_kept) {
            replay::attach(&mut wasi, entry);
        }
        files::preopen(&mut wasi, &grants.files)?;
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);

        let meter = Meter::new(limits, memory.open_account(limits.memory, &context));
        let http = Http::new(&profile, incidents.clone(), context.journal_entry().cloned());
        let call = Call { context, ..Call::default() };
        Ok(Self { profile, meter, log, incidents, wasi: wasi.build(), table, http, call })
    }

    pub fn begin_script(&mut self, transcript: Transcript) {
        self.call.purpose = Purpose::Workflow;
        self.log.divert(transcript);
    }

    pub fn set_purpose(&mut self, purpose: Purpose) {
        self.call.purpose = purpose;
    }

    /// What the host has kept from the guest during this call, if its caller has to know.
    pub fn remark(&self) -> Option<String> {
        self.call.files.remark()
    }

    /// Passes that remark to whoever sent the script that this guest runs.
    pub fn add_remark_to_script(&self) {
        if let Some(nested_texts) = self.call.context.nested_texts()
            && let Some(remark) = self.remark()
        {
            nested_texts.add("toolcrib", &remark);
        }
    }

    /// It has done something that running it again would do twice, or see in another way.
    fn forbid_replay(&self, obstacle: &'static str) {
        self.call.context.journal_entry().inspect(|entry| entry.forbid_replay(obstacle));
    }

    /// Forgets the last call, and cancels the calls that it started.
    pub fn begin_call(&mut self, context: CallContext) {
        self.call = Call { context, started: self.call.started.successor(), ..Call::default() };
        self.log.begin_call();
        self.incidents.clear();
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl types::Host for Guest {}

impl config::Host for Guest {
    async fn get(&mut self) -> wasmtime::Result<String> {
        Ok(serde_json::to_string(&self.profile.settings.config)?)
    }
}
