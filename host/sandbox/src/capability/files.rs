//! `allow.files`. WASI keeps a guest inside the folders that it is handed, through `..` and links.

use toolcrib_core::{ErrorCode, Result, ToolError};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::settings::FolderGrant;
use crate::system;

pub(super) fn preopen(wasi: &mut WasiCtxBuilder, grants: &[FolderGrant]) -> Result<()> {
    for FolderGrant { path, mount, write } in grants {
        let permissions = if *write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        // A plugin that can write above this folder could have put a link in its place.
        let opened = system::with_real_folder(path, |path| wasi.preopened_dir(path, mount, permissions).map(drop));
        opened.map_err(wasmtime::Error::from).flatten().map_err(|cause| {
            ToolError::new(ErrorCode::NoBackends, format!("the folder granted as {mount} cannot be opened: {cause}"))
                .before_start()
        })?;
    }
    Ok(())
}
