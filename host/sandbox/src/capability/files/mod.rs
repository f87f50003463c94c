//! `allow.files`. WASI keeps a guest inside the folders that it is handed, through `..` and links.

mod built_in;
mod change;
mod links;

use std::fs::File;
use std::io;
use std::sync::Arc;

use tokio::sync::Mutex;
use toolcrib_core::{ErrorCode, Result, ToolError};
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self as wasi, DescriptorType, HostDescriptor, HostDirectoryEntryStream,
};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use self::change::Change;
use super::Guest;
use crate::link::WASI_VERSION;
use crate::settings::FolderGrant;
use crate::system;

const HAS_WRITTEN: &str = "the plugin that made the call has written files";

/// Held from checking where a link would lead until it is there, so that no other guest moves its folder in between.
static LINK_CHANGES: Mutex<()> = Mutex::const_new(());

/// What one call has going on with files.
#[derive(Default)]
pub(super) struct FileState {
    change: Option<Change>,
    /// How many names its listings have left out.
    unlisted: u32,
    /// Whether the guest has asked for that number, and so says it in its own result.
    is_reporting_unlisted: bool,
}

impl FileState {
    /// What the call's result has to say beside the guest's own words.
    pub fn remark(&self) -> Option<String> {
        if self.unlisted == 0 || self.is_reporting_unlisted {
            return None;
        }
        Some(format!("The plugin was not shown {} file names that are not UTF-8 or cannot be read.", self.unlisted))
    }
}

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
    }
    types.func_wrap_async("[method]descriptor.rename-at", |store, args| Box::new(rename_at(store, args)))?;
    types.func_wrap_async("[method]descriptor.link-at", |store, args| Box::new(link_at(store, args)))?;
    types.func_wrap_async("[method]descriptor.symlink-at", |store, args| Box::new(symlink_at(store, args)))?;
    types.func_wrap_async("[method]directory-entry-stream.read-directory-entry", |store, args| {
        Box::new(read_directory_entry(store, args))
    })?;
    linker.allow_shadowing(false);
    built_in::add_to_linker(linker)
}

/// What one of WASI's functions gives. The outer error stops the guest.
type Answer<T> = wasmtime::Result<(Result<T, wasi::ErrorCode>,)>;

fn answer<T>(guest: &Guest, outcome: FsResult<T>, is_change: bool) -> Answer<T> {
    if is_change && outcome.is_ok() {
        guest.forbid_replay(HAS_WRITTEN);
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
) -> Answer<Handle> {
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

/// Passes over a name that WASI cannot spell. C libraries take the error for the end of the folder.
async fn read_directory_entry(
    mut store: StoreContextMut<'_, Guest>,
    (stream,): (Resource<wasi::DirectoryEntryStream>,),
) -> Answer<Option<wasi::DirectoryEntry>> {
    loop {
        let next = store.data_mut().filesystem().read_directory_entry(Resource::new_borrow(stream.rep())).await;
        match next.map_err(|failure| failure.downcast()) {
            Ok(entry) => return Ok((Ok(entry),)),
            // It has been deleted since the folder was read.
            Err(Ok(wasi::ErrorCode::NoEntry)) => {}
            Err(Ok(_)) => store.data_mut().call.files.unlisted += 1,
            Err(Err(trap)) => return Err(trap),
        }
    }
}

async fn symlink_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, target, path): (Handle, String, String),
) -> Answer<()> {
    let _alone = LINK_CHANGES.lock().await;
    let start = open_folder(store.data(), &folder)?;
    let (link, link_target) = (path.clone(), target.clone());
    let check = check_links(store.data(), move |grants| {
        links::may_create((&*start?, link.as_ref()), link_target.as_ref(), grants)
    });
    if let Err(refusal) = check.await {
        return Ok((Err(refusal),));
    }
    let outcome = store.data_mut().filesystem().symlink_at(folder, target, path).await;
    answer(store.data(), outcome, true)
}

async fn rename_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, path, to_folder, to_path): (Handle, String, Handle, String),
) -> Answer<()> {
    let _alone = LINK_CHANGES.lock().await;
    if let Err(refusal) = check_move(store.data(), (&folder, path.clone()), (&to_folder, to_path.clone()))?.await {
        return Ok((Err(refusal),));
    }
    let outcome = store.data_mut().filesystem().rename_at(folder, path, to_folder, to_path).await;
    answer(store.data(), outcome, true)
}

/// A hard link to a symbolic link is that link in another place.
async fn link_at(
    mut store: StoreContextMut<'_, Guest>,
    (folder, follow, path, to_folder, to_path): (Handle, wasi::PathFlags, String, Handle, String),
) -> Answer<()> {
    let _alone = LINK_CHANGES.lock().await;
    if let Err(refusal) = check_move(store.data(), (&folder, path.clone()), (&to_folder, to_path.clone()))?.await {
        return Ok((Err(refusal),));
    }
    let outcome = store.data_mut().filesystem().link_at(folder, follow, path, to_folder, to_path).await;
    answer(store.data(), outcome, true)
}

/// The folder behind a guest's handle. The outer error is for a handle that names nothing.
fn open_folder(guest: &Guest, handle: &Handle) -> wasmtime::Result<io::Result<Arc<File>>> {
    Ok(match guest.table.get(handle)? {
        Descriptor::Dir(folder) => Ok(folder.dir.clone()),
        Descriptor::File(_) => Err(io::ErrorKind::NotADirectory.into()),
    })
}

fn check_move(
    guest: &Guest,
    (folder, path): (&Handle, String),
    (to_folder, to_path): (&Handle, String),
) -> wasmtime::Result<impl Future<Output = Result<(), wasi::ErrorCode>> + use<>> {
    let start = open_folder(guest, folder)?;
    let to_start = open_folder(guest, to_folder)?;
    Ok(check_links(guest, move |grants| {
        links::may_move((&*start?, path.as_ref()), (&*to_start?, to_path.as_ref()), grants)
    }))
}

/// Runs `is_allowed` where it may block, and gives the error with which WASI refuses if it does not say yes.
fn check_links<F>(guest: &Guest, is_allowed: F) -> impl Future<Output = Result<(), wasi::ErrorCode>> + use<F>
where
    F: FnOnce(&[FolderGrant]) -> io::Result<bool> + Send + 'static,
{
    let profile = guest.profile.clone();
    async move {
        match tokio::task::spawn_blocking(move || is_allowed(&profile.settings.grants.files)).await {
            Ok(Ok(true)) => Ok(()),
            Ok(Err(cause)) => Err(cause.into()),
            Ok(Ok(false)) | Err(_) => Err(wasi::ErrorCode::NotPermitted),
        }
    }
}
