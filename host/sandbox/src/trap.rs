//! Why a guest stopped, in its caller's terms.

use toolcrib_core::ToolError;
use wasmtime::component::ResourceTableError;
use wasmtime::{PoolConcurrencyLimitError, Trap};
use wasmtime_wasi::I32Exit;

use crate::admission::busy_error;
use crate::guest::Guest;
use crate::limits::MAX_HANDLES;

/// The error for the caller of a `guest` that wasmtime has stopped with `trap`.
pub(crate) fn explain_trap(trap: wasmtime::Error, guest: &Guest) -> ToolError {
    if let Some(raised_by_host) = trap.downcast_ref::<ToolError>() {
        return raised_by_host.clone();
    }
    if trap.is::<PoolConcurrencyLimitError>() {
        return busy_error("the pool has no memory or table to spare");
    }
    match exceeded_store_limit(&trap) {
        Some(StoreLimit::HostcallFuel) => return guest.gate.limits().output_exceeded(),
        Some(StoreLimit::Handles) => {
            let message = format!("the plugin held more than {MAX_HANDLES} files, streams and other handles");
            return ToolError::limit("handles", message);
        }
        None => {}
    }
    if matches!(trap.downcast_ref(), Some(Trap::StackOverflow)) {
        return ToolError::limit("stack", "the plugin recursed past the limit of its stack");
    }
    let what_happened = match trap.downcast_ref() {
        Some(I32Exit(status)) => format!("exited with status {status} before it returned"),
        None => format!("trapped: {}", trap.root_cause().to_string().trim_start_matches("wasm trap: ")),
    };
    match guest.log.stderr_tail() {
        Some(tail) => ToolError::failed(format!("the plugin {what_happened}. Its stderr ends: {tail}")),
        None => ToolError::failed(format!("the plugin {what_happened}")),
    }
}

/// A limit that wasmtime enforces on a store.
enum StoreLimit {
    /// The bytes that one value from the guest may take when it is copied to the host.
    HostcallFuel,
    Handles,
}

/// wasmtime has no public type for running out of host-call fuel or of a store's handles, so this reads its text.
fn exceeded_store_limit(trap: &wasmtime::Error) -> Option<StoreLimit> {
    let text = trap.root_cause().to_string();
    if text.contains("fuel allocated for hostcalls") {
        return Some(StoreLimit::HostcallFuel);
    }
    if matches!(trap.downcast_ref(), Some(ResourceTableError::Full)) || text.contains("store handle limit") {
        return Some(StoreLimit::Handles);
    }
    None
}
