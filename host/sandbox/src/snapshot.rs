//! Doing a built-in engine's setup once, so that each instance starts from the memory that this left.

use std::sync::Arc;

use toolcrib_core::{CallContext, Result, ToolError};
use wasmtime::component::{Instance, Lift, WasmList};
use wasmtime::{Store, format_err};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use crate::compiler::{Optimization, compile};
use crate::guest::{Guest, new_guest};
use crate::runtime::WasmRuntime;
use crate::settings::PluginSpec;

/// The export that does the setup. It must leave nothing open, and keep no time and no random number.
const SETUP: &str = "wizer-initialize";
/// An epoch deadline that is never reached.
const NO_DEADLINE: u64 = u32::MAX as u64;

pub(crate) fn has_setup(component: &[u8]) -> bool {
    for section in wasmparser::Parser::new(0).parse_all(component) {
        if let Ok(wasmparser::Payload::ComponentExportSection(exports)) = section
            && exports.into_iter().flatten().any(|export| export.name.name == SETUP)
        {
            return true;
        }
    }
    false
}

/// Gives `component` as it is after its setup. The setup runs with no grants, and with no limit on its time.
pub(crate) async fn take_after_setup(runtime: &WasmRuntime, component: &[u8]) -> Result<Vec<u8>> {
    let mut wizer = Wizer::new();
    // Wizer would take the setup function out of the core module, and leave the component naming it.
    wizer.keep_init_func(true);
    let (layout, instrumented) = wizer.instrument_component(component).map_err(setup_error)?;
    let code = compile(&runtime.engine, runtime.helper, Arc::new(instrumented), Optimization::Off).await?;

    let _pool_permit = runtime.pool_permits.acquire_for_call(&CallContext::default()).await?;
    let guest = new_guest(Arc::new(PluginSpec::anonymous()), CallContext::default(), None, &runtime.memory)?;
    let mut store = Store::new(&runtime.engine, guest);
    store.set_epoch_deadline(NO_DEADLINE);
    let linker = runtime.linker()?;
    let instance = linker.instantiate_async(&mut store, &code).await.map_err(setup_error)?;
    let setup = instance.get_typed_func::<(), ()>(&mut store, SETUP).map_err(setup_error)?;
    setup.call_async(&mut store, ()).await.map_err(setup_error)?;

    let mut reader = InstanceReader { store, instance, last_error: None };
    let snapshot = wizer.snapshot_component(&layout, &mut reader).await;
    if let Some(cause) = reader.last_error {
        return Err(setup_error(cause));
    }
    snapshot.map_err(setup_error)
}

fn setup_error(cause: wasmtime::Error) -> ToolError {
    ToolError::failed(format!("could not be set up: {cause:#}"))
}

/// Reads an instance's memories and globals for Wizer, through the exports that Wizer added to it.
struct InstanceReader {
    store: Store<Guest>,
    instance: Instance,
    /// Wizer's questions have no way to fail, so an error waits here until it has asked them all.
    last_error: Option<wasmtime::Error>,
}

impl InstanceReader {
    /// Calls an export. If that fails, there is no value, and the error is kept.
    async fn read<T: Lift + 'static>(&mut self, interface: &str, function: &str) -> Option<T> {
        match self.call_export(interface, function).await {
            Ok(value) => Some(value),
            Err(cause) => {
                self.last_error = Some(cause);
                None
            }
        }
    }

    async fn call_export<T: Lift + 'static>(&mut self, interface: &str, function: &str) -> wasmtime::Result<T> {
        let Self { store, instance, .. } = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let export = instance.get_export_index(&mut *store, interface.as_ref(), function);
        let export = export.ok_or_else(|| format_err!("it has no `{function}`"))?;
        let (value,) = instance.get_typed_func::<(), (T,)>(&mut *store, export)?.call_async(store, ()).await?;
        Ok(value)
    }
}

impl ComponentInstanceState for InstanceReader {
    async fn call_func_ret_list_u8(&mut self, interface: &str, function: &str, read: impl FnOnce(&[u8]) + Send) {
        let memory = self.read::<WasmList<u8>>(interface, function).await;
        read(memory.map_or(&[], |memory| memory.as_le_slice(&self.store)));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, function: &str) -> i32 {
        self.read(interface, function).await.unwrap_or_default()
    }

    async fn call_func_ret_s64(&mut self, interface: &str, function: &str) -> i64 {
        self.read(interface, function).await.unwrap_or_default()
    }

    async fn call_func_ret_f32(&mut self, interface: &str, function: &str) -> u32 {
        self.read(interface, function).await.map_or(0, f32::to_bits)
    }

    async fn call_func_ret_f64(&mut self, interface: &str, function: &str) -> u64 {
        self.read(interface, function).await.map_or(0, f64::to_bits)
    }
}
