//! `allow.files`. WASI keeps a guest inside the folders that it is handed, through `..` and links.

use toolcrib_core::{ErrorCode, Result, ToolError};
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::bindings::filesystem::types::{self as wasi, DescriptorType, HostDescriptor};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::Guest;
use crate::link::WASI_VERSION;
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

/// Replaces WASI's `open-at` with one that opens only files and folders. Opening a named pipe waits
/// for its other end on a thread that nothing can call back, and a device is no file at all.
pub(super) fn refuse_special_files(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut types = linker.allow_shadowing(true).instance(&format!("wasi:filesystem/types@{WASI_VERSION}"))?;
    types.func_wrap_async("[method]descriptor.open-at", |store, args| Box::new(open_at(store, args)))?;
    linker.allow_shadowing(false);
    Ok(())
}

type Handle = Resource<wasi::Descriptor>;

async fn open_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, follow, path, how, access): (Handle, wasi::PathFlags, String, wasi::OpenFlags, wasi::DescriptorFlags),
) -> wasmtime::Result<(Result<Handle, wasi::ErrorCode>,)> {
    let mut files = store.data_mut().filesystem();
    let found = files.stat_at(Resource::new_borrow(folder.rep()), follow, path.clone()).await;
    let ordinary = [DescriptorType::RegularFile, DescriptorType::Directory, DescriptorType::SymbolicLink];
    if found.is_ok_and(|found| !ordinary.contains(&found.type_)) {
        return Ok((Err(wasi::ErrorCode::NotPermitted),));
    }
    Ok((match files.open_at(folder, follow, path, how, access).await {
        Ok(opened) => Ok(opened),
        Err(failure) => Err(failure.downcast()?),
    },))
}
