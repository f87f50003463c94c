//! What a guest can ask of the host. Each capability is one file.
//!
//! All of WASI is linked, because toolchains import far more than a plugin uses. What a plugin may
//! not do is refused when it tries.

mod http;
mod log;
mod progress;
mod storage;
mod tools;

use std::sync::Arc;

use serde_json::Value;
use toolcrib_core::{CallContext, ErrorCode, Result, ToolError};
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use self::http::Http;
use self::log::Log;
use crate::bindings::{self, config, types};
use crate::limits::{MAX_HANDLES, MAX_RANDOM, Meter};
use crate::plugin::Settings;

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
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
    context: CallContext,
    wasi: WasiCtx,
    table: ResourceTable,
    http: Http,
    /// The bytes of partial output so far.
    streamed: usize,
}

impl Guest {
    pub fn new(profile: Arc<Profile>, context: CallContext) -> Result<Self> {
        let log = Log::new(&profile);
        let mut wasi = WasiCtx::builder();
        wasi.stdout(log.stdout()).stderr(log.stderr()).max_random_size(MAX_RANDOM);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let meter = Meter::new(&profile.settings.limits);
        Ok(Self { profile, meter, log, context, wasi: wasi.build(), table, http: Http::default(), streamed: 0 })
    }
}

fn denied(what: &str) -> types::Error {
    ToolError::new(ErrorCode::PermissionDenied, format!("this plugin has not been granted {what}")).into()
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl types::Host for Guest {}

impl config::Host for Guest {
    async fn get(&mut self) -> wasmtime::Result<String> {
        Ok(Value::Object(self.profile.settings.config.clone()).to_string())
    }
}
