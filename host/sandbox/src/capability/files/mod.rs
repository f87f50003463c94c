//! `allow.files`: folders. WASI keeps a guest inside the folders that it is handed, through `..` and links.

mod built_in;
mod capability;
mod change;
mod grant;
mod links;
mod state;
mod wasi_wrappers;

use wasmtime::component::Linker;

pub(super) use self::capability::Files;
pub use self::grant::FolderGrant;
pub(crate) use self::state::FileState;
use crate::guest::Guest;

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasi_wrappers::link(linker)?;
    built_in::link(linker)
}
