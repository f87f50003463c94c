//! `allow.env`: environment variables, which WASI serves.

use toolcrib_core::Result;
use wasmtime::component::Linker;
use wasmtime_wasi::WasiCtxBuilder;

use super::declaration::{AllowEntry, Capability, Effects, RefusalHint, Replay};
use super::grants::Grants;
use crate::guest::Guest;

pub(super) struct Env;

impl Capability for Env {
    /// The name and the value of each variable.
    type Grant = [(String, String)];

    const KEY: &'static str = "env";
    const EFFECTS: Effects = Effects::None;
    const REPLAY: Replay = Replay::Repeatable;

    fn grant(grants: &Grants) -> Option<&Self::Grant> {
        if grants.env.is_empty() { None } else { Some(grants.env.as_slice()) }
    }

    fn describe(entry: &AllowEntry<'_>) -> String {
        format!("the variable {}", entry.value)
    }

    /// A variable that is not granted is simply not set, so there is no refusal to log.
    fn refusal(_target: Option<&str>) -> Option<RefusalHint> {
        None
    }

    fn configure_wasi(variables: &Self::Grant, wasi: &mut WasiCtxBuilder) -> Result<()> {
        wasi.envs(variables);
        Ok(())
    }
}

/// Adds nothing, since a guest reads its variables through WASI's own functions.
pub(super) fn link(_linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    Ok(())
}
