//! Finds the containers of a server that was killed, and not those of one that lives.
//!
//! A server labels its containers with a name of its own, and holds the lock on an empty file of that
//! name. A file that can be locked is a dead server's. So a start with nothing to clear contacts no engine.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use toolcrib_core::Result;

use crate::engine::Engine;
use crate::random::random_name;

/// The label that holds the name of a container's owner.
pub(crate) const OWNER_LABEL: &str = "toolcrib.owner";

/// The locked file which shows that this server lives, and still owns its containers.
pub(crate) struct OwnerLock {
    /// The name of the file, and the value of [`OWNER_LABEL`] on this server's containers.
    pub name: String,
    path: PathBuf,
    /// This is `None` if the file could not be made.
    _locked_file: Option<File>,
}

impl OwnerLock {
    /// Picks a name, and locks a file of that name in `folder`. If there can be no such file, scripts still run.
    pub fn acquire(folder: &Path) -> Result<Self> {
        let name = random_name()?;
        let path = folder.join(&name);
        let locked_file = match create_locked_file(folder, &path) {
            Ok(file) => Some(file),
            Err(cause) => {
                tracing::warn!("containers will be left if this server is killed: {}: {cause}", folder.display());
                None
            }
        };
        Ok(Self { name, path, _locked_file: locked_file })
    }

    /// Removes the file. This is for when all of this server's containers are gone.
    pub fn remove_file(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn create_locked_file(folder: &Path, path: &Path) -> io::Result<File> {
    let mut folder_builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder_builder, 0o700);
    folder_builder.recursive(true).create(folder)?;
    // The file has a temporary name until it is locked, or it would look like a dead server's.
    let temporary = tempfile::NamedTempFile::new_in(folder)?;
    temporary.as_file().lock()?;
    Ok(temporary.persist(path)?)
}

/// Removes the containers of each dead server that has a file in `folder`, and then that file.
pub(crate) async fn remove_orphans(folder: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Ok(());
    };
    for entry in entries.flatten() {
        let owner_name = entry.file_name().to_string_lossy().into_owned();
        let is_temporary = owner_name.starts_with('.');
        if is_temporary {
            continue;
        }
        let Ok(file) = File::open(entry.path()) else {
            continue;
        };
        // The lock is held until `file` is dropped, so that no other server clears the same containers.
        let is_owner_dead = file.try_lock().is_ok();
        if !is_owner_dead {
            continue;
        }

        let engine = Engine::connect().await?;
        let ids = engine.list_labelled_containers(OWNER_LABEL, &owner_name).await?;
        let mut removals = Vec::new();
        for id in &ids {
            removals.push(engine.remove_container(id));
        }
        let are_all_gone = join_all(removals).await.into_iter().all(|is_gone| is_gone);
        if are_all_gone {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
