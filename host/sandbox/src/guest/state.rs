//! What the host keeps for one instance. This is the data of the instance's wasmtime `Store`.

use std::sync::Arc;

use toolcrib_core::{CallContext, Transcript};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use super::log::Log;
use super::violations::Violations;
use crate::bindings::{config, types};
use crate::capability::{FileState, Gate, HttpState, StartedCalls};
use crate::limiter::InstanceLimiter;
use crate::limits::MAX_HANDLES;
use crate::memory::TotalMemory;
use crate::settings::PluginSpec;

/// The host's side of one instance.
pub(crate) struct Guest {
    /// The way to the plugin's grants and its other settings.
    pub gate: Gate,
    pub limiter: InstanceLimiter,
    pub log: Log,
    wasi: WasiCtx,
    /// The files, streams and other resources to which the guest holds handles.
    pub table: ResourceTable,
    http: HttpState,
    pub call: CallState,
}

/// What lasts for one call, even in an instance that is kept.
#[derive(Default)]
pub(crate) struct CallState {
    pub context: CallContext,
    pub kind: CallKind,
    pub partial_output_bytes: usize,
    pub started_calls: StartedCalls,
    pub files: FileState,
}

/// What a guest has been called for.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum CallKind {
    #[default]
    Tool,
    /// The guest runs a script or a skill, which may not catch the error of a limit.
    Workflow,
    /// The guest plans a skill, and so may look tools up and not call them.
    Plan,
}

impl Guest {
    pub(super) fn new(
        plugin: Arc<PluginSpec>,
        context: CallContext,
        log: Log,
        wasi: WasiCtx,
        memory: &TotalMemory,
    ) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let max_memory = plugin.settings.limits.memory;
        let limiter = InstanceLimiter::new(max_memory, memory.register_instance(max_memory, &context));
        let gate = Gate::new(plugin, context.journal_entry().cloned(), Violations::new(log.clone()));
        let http = HttpState::new(gate.clone());
        let call = CallState { context, ..CallState::default() };
        Self { gate, limiter, log, wasi, table, http, call }
    }

    /// Forgets the last call, and cancels the calls that it started.
    pub fn begin_call(&mut self, context: CallContext) {
        let started_calls = self.call.started_calls.for_next_call();
        self.call = CallState { context, started_calls, ..CallState::default() };
        self.log.begin_call();
        self.gate.begin_call(self.call.context.journal_entry().cloned());
    }

    /// Makes the current call that of a script, whose output goes to `transcript`.
    pub fn begin_script(&mut self, transcript: Transcript) {
        self.call.kind = CallKind::Workflow;
        self.log.redirect_output(transcript);
    }

    /// What the host has kept from the guest during this call, if the caller has to know.
    pub fn remark(&self) -> Option<String> {
        self.call.files.remark()
    }

    /// Passes [`Guest::remark`] to whoever sent the script that this guest runs.
    pub fn add_remark_to_script(&self) {
        if let Some(nested_texts) = self.call.context.nested_texts()
            && let Some(remark) = self.remark()
        {
            nested_texts.add("toolcrib", &remark);
        }
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        self.http.view(&mut self.table)
    }
}

impl types::Host for Guest {}

impl config::Host for Guest {
    async fn get(&mut self) -> wasmtime::Result<String> {
        Ok(serde_json::to_string(self.gate.config())?)
    }
}
