//! What the capability `files` declares about itself, and how its folders are handed to WASI.

use toolcrib_core::{ErrorCode, Result, ToolError};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::grant::FolderGrant;
use crate::capability::declaration::{AllowEntry, Capability, Effects, RefusalHint, Replay};
use crate::capability::grants::Grants;
use crate::system;

pub(crate) struct Files;

impl Capability for Files {
    type Grant = [FolderGrant];

    const KEY: &'static str = "files";
    /// Any folder counts, even one that may only be read.
    const EFFECTS: Effects = Effects::Direct;
    const REPLAY: Replay = Replay::ForbiddenAfterChange { reason: "the plugin that made the call has written files" };

    fn grant(grants: &Grants) -> Option<&Self::Grant> {
        if grants.files.is_empty() { None } else { Some(grants.files.as_slice()) }
    }

    fn describe(entry: &AllowEntry<'_>) -> String {
        let verb = if entry.write { "writing" } else { "reading" };
        let warning = if entry.exposes_host { " (exposes the host)" } else { "" };
        format!("{verb} {}{warning}", entry.value)
    }

    /// A folder that is not granted does not exist for the guest, so there is no refusal to log.
    fn refusal(_target: Option<&str>) -> Option<RefusalHint> {
        None
    }

    fn configure_wasi(folders: &Self::Grant, wasi: &mut WasiCtxBuilder) -> Result<()> {
        for folder in folders {
            if let Err(cause) = preopen(folder, wasi) {
                let message = format!("the folder granted as {} cannot be opened: {cause}", folder.mount);
                return Err(ToolError::new(ErrorCode::NoBackends, message).before_start());
            }
        }
        Ok(())
    }
}

fn preopen(folder: &FolderGrant, wasi: &mut WasiCtxBuilder) -> wasmtime::Result<()> {
    let permissions = if folder.write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
    // A plugin that can write above this folder could have put a link in its place.
    system::with_real_folder(&folder.path, |path| -> wasmtime::Result<()> {
        wasi.preopened_dir(path, &folder.mount, permissions)?;
        Ok(())
    })?
}
