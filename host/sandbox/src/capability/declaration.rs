//! What every capability has to declare about itself.

use toolcrib_core::Result;
use wasmtime_wasi::WasiCtxBuilder;

use super::grants::Grants;

/// Something that a plugin may reach only if it is granted.
///
/// No item has a default, so that the compiler asks each question of each new capability.
pub(crate) trait Capability {
    /// What a plugin holds when it is granted the capability.
    type Grant: ?Sized + 'static;

    /// The capability's key under `allow` in a plugin's settings.
    const KEY: &'static str;

    /// Whether a plugin that is granted the capability can act on the world.
    const EFFECTS: Effects;

    /// Whether a run in which the capability was used can be run again after a confirmation.
    const REPLAY: Replay;

    /// Picks the capability's grant out of `grants`. There is none if nothing is granted, as with an empty list.
    fn grant(grants: &Grants) -> Option<&Self::Grant>;

    /// Puts one entry under the capability's key in words, for a person who reads what a plugin has or asks for.
    fn describe(entry: &AllowEntry<'_>) -> String;

    /// What the operator is told when a guest that has no grant tries to use the capability. `target` is what the guest
    /// wanted to reach, if it named something. Without a `RefusalHint`, the guest is still refused, but nothing is logged.
    fn refusal(target: Option<&str>) -> Option<RefusalHint>;

    /// Hands `grant` to a new guest's WASI context, if it is WASI that serves the capability.
    ///
    /// What WASI then does for the guest does not pass the gate. If that can change anything, `link` has to wrap those
    /// functions of WASI and report each change to the gate, as `files` does.
    fn configure_wasi(grant: &Self::Grant, wasi: &mut WasiCtxBuilder) -> Result<()>;
}

/// What a plugin can do to the world with a capability.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effects {
    /// The plugin can change nothing.
    None,
    /// The plugin acts only by calling tools, and the gateway checks each of those calls for itself.
    ThroughTools,
    /// The plugin can act without any tool being called.
    Direct,
}

/// What the use of a capability means for a run that stops for a confirmation, and is then run again from its start.
///
/// A `reason` is shown to the caller whose run cannot go on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Replay {
    /// A second use changes nothing, and gives the same answer.
    Repeatable,
    /// Each use is written in the journal, which answers it the second time.
    Journaled,
    /// A second use might do something twice or get another answer, so any use rules a replay out.
    Forbidden { reason: &'static str },
    /// Reading may be repeated, but a change rules a replay out. Host functions report it with `Gate::record_change`.
    ForbiddenAfterChange { reason: &'static str },
}

/// What a guest was refused, and how the operator can grant it.
pub(crate) struct RefusalHint {
    /// Completes the sentence "the plugin has not been granted ...".
    pub what: String,
    /// The YAML that would grant it, as the value of the capability's key under `allow`.
    pub value_to_grant: String,
}

/// One entry under a key of `allow`, as the operator wrote it.
#[derive(Debug, Clone, Copy)]
pub struct AllowEntry<'a> {
    /// The path, origin, variable or pattern, or `true` under a key that is only switched on.
    pub value: &'a str,
    /// Whether the entry says `write: true`, as a folder can.
    pub write: bool,
    /// Whether the entry says `exposes_host: true`, as a folder can.
    pub exposes_host: bool,
}

impl<'a> AllowEntry<'a> {
    /// An entry that sets no option.
    pub fn new(value: &'a str) -> Self {
        Self { value, write: false, exposes_host: false }
    }
}
