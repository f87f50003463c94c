//! Doing a built-in engine's setup once, so that each instance starts from the memory that this left.

use std::sync::Arc;

use toolcrib_core::{CallContext, Result, ToolError};
use wasmtime::component::{Instance, Lift, WasmList};
use wasmtime::{Store, format_err};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use crate::capability::{Guest, Profile};
use crate::compiler::{Effort, compile};
use crate::sandbox::Sandbox;

/// The export that does the setup. It must leave nothing open, and keep no time and no random number.
const SETUP: &str = "wizer-initialize";

pub(crate) fn has_setup(component: &[u8]) -> bool {
    wasmparser::Parser::new(0).parse_all(component).any(|section| match section {
        Ok(wasmparser::Payload::ComponentExportSection(exports)) => {
            exports.into_iter().flatten().any(|export| export.name.name == SETUP)
        }
        _ => false,
    })
}

/// `component`, as it is after its setup. That runs with no grants, and with no limit on its time.
pub(crate) async fn after_setup(sandbox: &Sandbox, component: &[u8]) -> Result<Vec<u8>> {
    let failed = |cause| ToolError::failed(format!("could not be set up: {cause:#}"));
    let (mut wizer, engine) = (Wizer::new(), &sandbox.0.engine);
    // Wizer would take it out of the core module, and leave the component naming it.
    wizer.keep_init_func(true);
    let (layout, open) = wizer.instrument_component(component).map_err(failed)?;
    let code = compile(engine, sandbox.0.helper, Arc::new(open), Effort::Least).await?;

    let _place = sandbox.0.places.for_call(&CallContext::default()).await?;
    let guest = Guest::new(Arc::new(Profile::anonymous()), CallContext::default(), None, &sandbox.0.memory)?;
    let mut store = Store::new(engine, guest);
    store.set_epoch_deadline(u32::MAX.into());
    let linker = sandbox.linker()?;
    let work = async {
        let instance = linker.instantiate_async(&mut store, &code).await?;
        instance.get_typed_func::<(), ()>(&mut store, SETUP)?.call_async(&mut store, ()).await?;
        let mut state = State { store, instance, outcome: Ok(()) };
        let snapshot = wizer.snapshot_component(&layout, &mut state).await;
        state.outcome.and(snapshot)
    };
    work.await.map_err(failed)
}

/// Reads an instance through the exports that were added to it.
struct State {
    store: Store<Guest>,
    instance: Instance,
    /// Wizer's questions have no way to fail.
    outcome: wasmtime::Result<()>,
}

impl State {
    async fn ask<T: Lift + 'static>(&mut self, interface: &str, function: &str) -> Option<T> {
        let Self { store, instance, outcome } = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let answer = async {
            let export = instance.get_export_index(&mut *store, interface.as_ref(), function);
            let export = export.ok_or_else(|| format_err!("it has no `{function}`"))?;
            instance.get_typed_func::<(), (T,)>(&mut *store, export)?.call_async(store, ()).await
        };
        answer.await.map(|(answer,)| answer).map_err(|cause| *outcome = Err(cause)).ok()
    }
}

impl ComponentInstanceState for State {
    async fn call_func_ret_list_u8(&mut self, interface: &str, function: &str, read: impl FnOnce(&[u8]) + Send) {
        let memory = self.ask::<WasmList<u8>>(interface, function).await;
        read(memory.map_or(&[], |memory| memory.as_le_slice(&self.store)));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, function: &str) -> i32 {
        self.ask(interface, function).await.unwrap_or_default()
    }

    async fn call_func_ret_s64(&mut self, interface: &str, function: &str) -> i64 {
        self.ask(interface, function).await.unwrap_or_default()
    }

    async fn call_func_ret_f32(&mut self, interface: &str, function: &str) -> u32 {
        self.ask(interface, function).await.map_or(0, f32::to_bits)
    }

    async fn call_func_ret_f64(&mut self, interface: &str, function: &str) -> u64 {
        self.ask(interface, function).await.map_or(0, f64::to_bits)
    }
}
