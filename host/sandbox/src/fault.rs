//! Why a guest stopped, in its caller's terms.

use toolcrib_core::ToolError;
use wasmtime::component::ResourceTableError;
use wasmtime::{PoolConcurrencyLimitError, Trap};
use wasmtime_wasi::I32Exit;

use crate::admission::busy;
use crate::capability::Guest;
use crate::limits::MAX_HANDLES;

pub(crate) fn explain(fault: wasmtime::Error, guest: &Guest) -> ToolError {
    if let Some(ours) = fault.downcast_ref::<ToolError>() {
        return ours.clone();
    }
    if fault.is::<PoolConcurrencyLimitError>() {
        return busy("the pool has no memory or table to spare");
    }
    // wasmtime has no public type for running out of host-call fuel, or of handles.
    let cause = fault.root_cause().to_string();
    if cause.contains("fuel allocated for hostcalls") {
        return guest.profile.settings.limits.output_exceeded();
    }
    if matches!(fault.downcast_ref(), Some(ResourceTableError::Full)) || cause.contains("store handle limit") {
        return ToolError::limit(
            "handles",
            format!("the plugin held more than {MAX_HANDLES} files, streams and other handles"),
        );
    }
    let what = match (fault.downcast_ref(), fault.downcast_ref()) {
        (Some(Trap::StackOverflow), _) => {
            return ToolError::limit("stack", "the plugin recursed past the limit of its stack");
        }
        (_, Some(I32Exit(status))) => format!("exited with status {status} before it returned"),
        _ => format!("trapped: {}", cause.trim_start_matches("wasm trap: ")),
    };
    match guest.log.last_words() {
        Some(words) => ToolError::failed(format!("the plugin {what}. Its stderr ends: {words}")),
        None => ToolError::failed(format!("the plugin {what}")),
    }
}
