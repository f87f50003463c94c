//! `allow.files`. WASI keeps a guest inside the folders that it is handed, through `..` and links.

use toolcrib_core::{ErrorCode, Result, ToolError};
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::FsResult;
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

/// Stands between a guest and those of WASI's functions that open or change something.
pub(super) fn intercept(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut types = linker.allow_shadowing(true).instance(&format!("wasi:filesystem/types@{WASI_VERSION}"))?;
    types.func_wrap_async("[method]descriptor.open-at", |store, args| Box::new(open_at(store, args)))?;
    macro_rules! changes {
        ($($name:literal => $method:ident($($arg:ident: $type:ty),*);)*) => {$(
            types.func_wrap_async(concat!("[method]descriptor.", $name), |mut store, ($($arg,)*): ($($type,)*)| {
                Box::new(async move {
                    let outcome = store.data_mut().filesystem().$method($($arg),*).await;
                    answer(store.data(), outcome, true)
                })
            })?;
        )*};
    }
    changes! {
        "create-directory-at" => create_directory_at(folder: Handle, path: String);
        "remove-directory-at" => remove_directory_at(folder: Handle, path: String);
        "unlink-file-at" => unlink_file_at(folder: Handle, path: String);
        "rename-at" => rename_at(folder: Handle, path: String, to_folder: Handle, to_path: String);
        "symlink-at" => symlink_at(folder: Handle, target: String, path: String);
        "link-at" => link_at(folder: Handle, follow: wasi::PathFlags, path: String, to_folder: Handle, to_path: String);
    }
    linker.allow_shadowing(false);
    Ok(())
}

fn answer<T>(guest: &Guest, outcome: FsResult<T>, is_change: bool) -> wasmtime::Result<(Result<T, wasi::ErrorCode>,)> {
    if is_change && outcome.is_ok() {
        guest.forbid_replay("the plugin that made the call has written files");
    }
    Ok((match outcome {
        Ok(value) => Ok(value),
        Err(failure) => Err(failure.downcast()?),
    },))
}

type Handle = Resource<wasi::Descriptor>;

/// Opens only files and folders. Opening a named pipe waits for its other end on a thread that nothing
/// can call back, and a device is no file at all.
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
    let is_change = access.contains(wasi::DescriptorFlags::WRITE)
        || how.intersects(wasi::OpenFlags::CREATE | wasi::OpenFlags::TRUNCATE);
    let opened = files.open_at(folder, follow, path, how, access).await;
    answer(store.data(), opened, is_change)
}
