//! Capabilities: what a plugin may reach only if the operator grants it, under `allow` in the plugin's settings.
//!
//! A *guest* is a running instance of a plugin, and a *host function* is a function of ours that it imports. Every host
//! function is always linked, because toolchains import far more than a plugin uses. What is not granted is refused
//! when the guest tries it.
//!
//! Each capability is one module here. It implements [`Capability`], and so has to answer three questions:
//!
//! - **Can it have effects?** `EFFECTS` says whether it can change anything without calling a tool. A plugin may offer
//!   skills as well as tools, and confirmation rules normally apply only to the tool calls that a skill makes. If the plugin
//!   has a capability with effects, they also apply to running the skill itself.
//! - **Can a run that used it be replayed?** A run that stops for a person's confirmation is later run again from its
//!   start, and a *journal* supplies the results that it got the first time. `REPLAY` says whether that is still safe.
//!   It is `Repeatable` if a second use does no harm, `Journaled` if the journal supplies the capability's results,
//!   `Forbidden` if any use rules a replay out, and `ForbiddenAfterChange` if only a change does, such as writing a file.
//!   Their `reason` goes into the error of a later tool call that needs confirmation, if nobody can be asked on the spot.
//! - **How is it put to a person?** `describe` words a grant. `refusal` gives the log line that says what was refused and
//!   how to grant it, or `None` if a refusal needs no line.
//!
//! A host function gets its grant only from the guest's [`Gate`], which refuses a guest that has no such grant and
//! applies `REPLAY`. So no host function has to remember either.
//!
//! # Adding a capability
//!
//! 1. Declare its interface in `wit/imports.wit`, import it in the world `host`, and re-export it from `bindings.rs`.
//! 2. Add a field for its grant to [`Grants`]. The crate then does not compile until step 4.
//! 3. Write its module, after the example of `storage.rs`: a type that implements [`Capability`], a function `link`,
//!    and the host functions. If it keeps state between host functions, give [`Guest`] a field for that, and put the
//!    field's type in a file of its own, such as `tools/started_calls.rs`, so that no two files import each other.
//! 4. Add it to [`all_capabilities`] below.
//! 5. In the crate `toolcrib`, which reads the settings, add its key to `config/allow.rs`, fill in its grant in
//!    `plugins/access.rs`, and let plugins ask for it in `sharing/requests.rs`.

// The capabilities.
mod env;
mod files;
mod http;
mod storage;
mod tools;

// What they share.
mod declaration;
mod gate;
mod grants;
mod replay;

use toolcrib_core::{JournalEntry, Result};
use wasmtime::component::Linker;
use wasmtime_wasi::WasiCtxBuilder;

pub use self::declaration::AllowEntry;
use self::declaration::{Capability, Effects, Replay};
pub(crate) use self::files::FileState;
pub use self::files::FolderGrant;
pub(crate) use self::gate::Gate;
pub use self::grants::Grants;
pub(crate) use self::http::HttpState;
pub(crate) use self::tools::StartedCalls;
use crate::guest::Guest;

/// The one list of capabilities. One that is not listed is neither linked nor handed to WASI.
fn all_capabilities() -> [Registration; 5] {
    // This pattern names every field, so that a new field of `Grants` is a compile error here: register it below.
    // Only `listing_input` is no capability. It names the OpenAPI document from which a plugin builds its list of tools,
    // and which the host puts on the guest's stdin.
    let Grants { files: _, http: _, env: _, tools: _, storage: _, listing_input: _ } = Grants::default();
    [
        register::<files::Files>(files::link),
        register::<http::Http>(http::link),
        register::<env::Env>(env::link),
        register::<tools::Tools>(tools::link),
        register::<storage::Storage>(storage::link),
    ]
}

/// Adds one capability's host functions to a linker.
type LinkFn = fn(&mut Linker<Guest>) -> wasmtime::Result<()>;

/// The items of one [`Capability`] as plain values, so that capabilities of different types fit in one list.
struct Registration {
    key: &'static str,
    effects: Effects,
    replay: Replay,
    is_granted: fn(&Grants) -> bool,
    describe: fn(&AllowEntry<'_>) -> String,
    configure_wasi: fn(&Grants, &mut WasiCtxBuilder) -> Result<()>,
    link: LinkFn,
}

fn register<C: Capability>(link: LinkFn) -> Registration {
    Registration {
        key: C::KEY,
        effects: C::EFFECTS,
        replay: C::REPLAY,
        is_granted: |grants| C::grant(grants).is_some(),
        describe: C::describe,
        configure_wasi: |grants, wasi| match C::grant(grants) {
            Some(grant) => C::configure_wasi(grant, wasi),
            None => Ok(()),
        },
        link,
    }
}

/// Adds the host functions of every capability to `linker`, which must have WASI's already.
pub(crate) fn link_all(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    for capability in all_capabilities() {
        (capability.link)(linker)?;
    }
    Ok(())
}

/// Hands a new guest those of its grants that WASI serves, such as folders and environment variables.
pub(crate) fn configure_wasi(grants: &Grants, wasi: &mut WasiCtxBuilder) -> Result<()> {
    for capability in all_capabilities() {
        (capability.configure_wasi)(grants, wasi)?;
    }
    Ok(())
}

/// Makes a new guest replayable, by recording its clocks and random numbers in `entry`, its part of the journal.
///
/// Only a guest that calls tools can be stopped and replayed. Tool calls go through a [`Replay::Journaled`] capability, so a
/// guest that is granted none needs no recording.
pub(crate) fn prepare_for_replay(grants: &Grants, entry: &JournalEntry, wasi: &mut WasiCtxBuilder) {
    for capability in all_capabilities() {
        if capability.replay == Replay::Journaled && (capability.is_granted)(grants) {
            replay::journal_clocks_and_randomness(wasi, entry);
            return;
        }
    }
}

/// Whether a plugin with `grants` can act on the world directly, and not only by calling tools.
pub(crate) fn have_effects(grants: &Grants) -> bool {
    all_capabilities().iter().any(|capability| capability.effects == Effects::Direct && (capability.is_granted)(grants))
}

/// Puts one entry under `allow.<key>` in words for a person, such as "the variable HOME".
///
/// An entry under a key that no capability has is shown as it was written, so that no grant is ever hidden.
pub fn describe_grant(key: &str, entry: &AllowEntry<'_>) -> String {
    for capability in all_capabilities() {
        if capability.key == key {
            return (capability.describe)(entry);
        }
    }
    format!("{key}: {}", entry.value)
}
