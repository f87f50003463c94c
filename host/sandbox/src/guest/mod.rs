//! The host's side of a guest, which is a running instance of a plugin, and the imports that need no grant.

mod log;
mod progress;
mod setup;
mod state;
mod violations;

pub(crate) use self::setup::{new_guest, new_linker};
pub(crate) use self::state::{CallKind, Guest};
pub(crate) use self::violations::Violations;
