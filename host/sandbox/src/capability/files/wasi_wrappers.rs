//! Wrappers around those of WASI's functions that list, open or change something.
//!
//! They add the checks that WASI lacks, and report each change to the gate.

use std::fs::File;
use std::io;
use std::sync::Arc;

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self as wasi, DescriptorType, HostDescriptor, HostDirectoryEntryStream,
};

use super::capability::Files;
use super::grant::FolderGrant;
use super::links::{self, LINK_CHANGES, Location};
use crate::guest::Guest;
use crate::interfaces::WASI_VERSION;

/// A guest's handle to a file or a folder.
type Handle = Resource<wasi::Descriptor>;

/// What one of WASI's functions gives. The outer error stops the guest, and wasmtime takes results as a tuple.
type WasiResult<T> = wasmtime::Result<(Result<T, wasi::ErrorCode>,)>;

/// Puts the wrappers in place of WASI's own functions, which `linker` has already.
pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut types = linker.allow_shadowing(true).instance(&format!("wasi:filesystem/types@{WASI_VERSION}"))?;
    types.func_wrap_async("[method]descriptor.open-at", |store, args| Box::new(open_at(store, args)))?;
    types.func_wrap_async("[method]descriptor.create-directory-at", |store, args| {
        Box::new(create_directory_at(store, args))
    })?;
    types.func_wrap_async("[method]descriptor.remove-directory-at", |store, args| {
        Box::new(remove_directory_at(store, args))
    })?;
    types.func_wrap_async("[method]descriptor.unlink-file-at", |store, args| Box::new(unlink_file_at(store, args)))?;
    types.func_wrap_async("[method]descriptor.rename-at", |store, args| Box::new(rename_at(store, args)))?;
    types.func_wrap_async("[method]descriptor.link-at", |store, args| Box::new(link_at(store, args)))?;
    types.func_wrap_async("[method]descriptor.symlink-at", |store, args| Box::new(symlink_at(store, args)))?;
    types.func_wrap_async("[method]directory-entry-stream.read-directory-entry", |store, args| {
        Box::new(read_directory_entry(store, args))
    })?;
    linker.allow_shadowing(false);
    Ok(())
}

fn to_wasi_result<T>(outcome: FsResult<T>) -> WasiResult<T> {
    match outcome {
        Ok(value) => Ok((Ok(value),)),
        Err(failure) => Ok((Err(failure.downcast()?),)),
    }
}

/// Gives the guest the outcome of a change, and reports the change to the gate if it was made.
fn finish_change<T>(guest: &Guest, outcome: FsResult<T>) -> WasiResult<T> {
    if outcome.is_ok() {
        guest.gate.record_change::<Files>();
    }
    to_wasi_result(outcome)
}

/// Opens only files and folders. Opening a named pipe waits for its other end on a thread that nothing
/// can call back, and a device is no file at all.
async fn open_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, follow, path, how, access): (Handle, wasi::PathFlags, String, wasi::OpenFlags, wasi::DescriptorFlags),
) -> WasiResult<Handle> {
    let mut files = store.data_mut().filesystem();
    let found = files.stat_at(Resource::new_borrow(folder.rep()), follow, path.clone()).await;
    let ordinary_types = [DescriptorType::RegularFile, DescriptorType::Directory, DescriptorType::SymbolicLink];
    if found.is_ok_and(|found| !ordinary_types.contains(&found.type_)) {
        return Ok((Err(wasi::ErrorCode::NotPermitted),));
    }
    let is_change = access.contains(wasi::DescriptorFlags::WRITE)
        || how.intersects(wasi::OpenFlags::CREATE | wasi::OpenFlags::TRUNCATE);
    let opened = files.open_at(folder, follow, path, how, access).await;
    if is_change { finish_change(store.data(), opened) } else { to_wasi_result(opened) }
}

/// Passes over a name that WASI cannot spell, since C libraries take the error for the end of the folder.
async fn read_directory_entry(
    mut store: StoreContextMut<'_, Guest>,
    (stream,): (Resource<wasi::DirectoryEntryStream>,),
) -> WasiResult<Option<wasi::DirectoryEntry>> {
    loop {
        let next = store.data_mut().filesystem().read_directory_entry(Resource::new_borrow(stream.rep())).await;
        let error_code = match next {
            Ok(entry) => return Ok((Ok(entry),)),
            Err(failure) => failure.downcast()?,
        };
        let was_deleted_meanwhile = matches!(error_code, wasi::ErrorCode::NoEntry);
        if !was_deleted_meanwhile {
            store.data_mut().call.files.unlisted += 1;
        }
    }
}

async fn create_directory_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, path): (Handle, String),
) -> WasiResult<()> {
    let outcome = store.data_mut().filesystem().create_directory_at(folder, path).await;
    finish_change(store.data(), outcome)
}

async fn remove_directory_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, path): (Handle, String),
) -> WasiResult<()> {
    let outcome = store.data_mut().filesystem().remove_directory_at(folder, path).await;
    finish_change(store.data(), outcome)
}

async fn unlink_file_at(mut store: StoreContextMut<'_, Guest>, (folder, path): (Handle, String)) -> WasiResult<()> {
    let outcome = store.data_mut().filesystem().unlink_file_at(folder, path).await;
    finish_change(store.data(), outcome)
}

async fn symlink_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, target, path): (Handle, String, String),
) -> WasiResult<()> {
    let _link_changes = LINK_CHANGES.lock().await;
    let check = check_new_link(store.data(), &folder, path.clone(), target.clone())?;
    if let Err(refusal) = check.await {
        return Ok((Err(refusal),));
    }
    let outcome = store.data_mut().filesystem().symlink_at(folder, target, path).await;
    finish_change(store.data(), outcome)
}

async fn rename_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, path, to_folder, to_path): (Handle, String, Handle, String),
) -> WasiResult<()> {
    let _link_changes = LINK_CHANGES.lock().await;
    let check = check_move(store.data(), &folder, path.clone(), &to_folder, to_path.clone())?;
    if let Err(refusal) = check.await {
        return Ok((Err(refusal),));
    }
    let outcome = store.data_mut().filesystem().rename_at(folder, path, to_folder, to_path).await;
    finish_change(store.data(), outcome)
}

/// A hard link to a symbolic link is that link in another place, so it is checked as a move is.
async fn link_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, follow, path, to_folder, to_path): (Handle, wasi::PathFlags, String, Handle, String),
) -> WasiResult<()> {
    let _link_changes = LINK_CHANGES.lock().await;
    let check = check_move(store.data(), &folder, path.clone(), &to_folder, to_path.clone())?;
    if let Err(refusal) = check.await {
        return Ok((Err(refusal),));
    }
    let outcome = store.data_mut().filesystem().link_at(folder, follow, path, to_folder, to_path).await;
    finish_change(store.data(), outcome)
}

/// The folder behind a guest's handle. The outer error is for a handle that names nothing.
fn folder_behind(guest: &Guest, handle: &Handle) -> wasmtime::Result<io::Result<Arc<File>>> {
    match guest.table.get(handle)? {
        Descriptor::Dir(folder) => Ok(Ok(folder.dir.clone())),
        Descriptor::File(_) => Ok(Err(io::ErrorKind::NotADirectory.into())),
    }
}

/// Checks that a link at `path` to `target` would stay inside the granted folder.
fn check_new_link(
    guest: &Guest,
    folder: &Handle,
    path: String,
    target: String,
) -> wasmtime::Result<impl Future<Output = Result<(), wasi::ErrorCode>> + use<>> {
    let folder = folder_behind(guest, folder)?;
    Ok(run_link_check(guest, move |grants| {
        let folder = folder?;
        links::may_create(Location { folder: &folder, path: path.as_ref() }, target.as_ref(), grants)
    }))
}

/// Checks that the links at and below `path` would stay inside the granted folder if they were moved to `to_path`.
fn check_move(
    guest: &Guest,
    folder: &Handle,
    path: String,
    to_folder: &Handle,
    to_path: String,
) -> wasmtime::Result<impl Future<Output = Result<(), wasi::ErrorCode>> + use<>> {
    let folder = folder_behind(guest, folder)?;
    let to_folder = folder_behind(guest, to_folder)?;
    Ok(run_link_check(guest, move |grants| {
        let folder = folder?;
        let to_folder = to_folder?;
        let source = Location { folder: &folder, path: path.as_ref() };
        let destination = Location { folder: &to_folder, path: to_path.as_ref() };
        links::may_move(source, destination, grants)
    }))
}

/// Runs `is_allowed` where it may block, and gives the error with which WASI refuses if it does not say yes.
fn run_link_check<F>(guest: &Guest, is_allowed: F) -> impl Future<Output = Result<(), wasi::ErrorCode>> + use<F>
where
    F: FnOnce(&[FolderGrant]) -> io::Result<bool> + Send + 'static,
{
    let grants = guest.gate.use_capability::<Files>();
    async move {
        let Ok(grants) = grants else {
            return Err(wasi::ErrorCode::NotPermitted);
        };
        match tokio::task::spawn_blocking(move || is_allowed(&grants)).await {
            Ok(Ok(true)) => Ok(()),
            Ok(Err(cause)) => Err(cause.into()),
            Ok(Ok(false)) | Err(_) => Err(wasi::ErrorCode::NotPermitted),
        }
    }
}
