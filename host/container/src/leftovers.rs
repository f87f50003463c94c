//! Finding the containers of a server that was killed, and not those of one that lives.
//!
//! A server labels its containers with a name of its own, and holds the lock on an empty file of that
//! name. A file that can be locked is a dead server's. So a start with nothing to clear contacts no engine.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bollard::query_parameters::ListContainersOptions;
use futures_util::future::join_all;
use toolcrib_core::Result;

use crate::engine::{Engine, fault};

pub(crate) const LABEL: &str = "toolcrib.owner";

/// This server's claim to its containers.
pub(crate) struct Owner {
    pub name: String,
    file: PathBuf,
    _lock: Option<File>,
}

impl Owner {
    pub fn new(folder: &Path) -> Result<Self> {
        let name = crate::unique()?;
        let file = folder.join(&name);
        let hold = || -> io::Result<File> {
            let mut private = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
            private.recursive(true).create(folder)?;
            // Under another name until it is locked, or it would look like a dead server's.
            let draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.as_file().lock()?;
            Ok(draft.persist(&file)?)
        };
        let warn = |cause: &_| {
            tracing::warn!("containers will be left if this server is killed: {}: {cause}", folder.display())
        };
        Ok(Self { _lock: hold().inspect_err(warn).ok(), name, file })
    }

    /// For when all of its containers are gone.
    pub fn resign(&self) {
        let _ = fs::remove_file(&self.file);
    }
}

/// Removes the containers of each dead server that has a file in `folder`.
pub(crate) async fn sweep(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let file = File::open(entry.path()).ok().filter(|_| !name.starts_with('.'));
        let Some(_lock) = file.filter(|file| file.try_lock().is_ok()) else { continue };
        let engine = Engine::connect().await?;
        let filters = Some(HashMap::from([("label".into(), vec![format!("{LABEL}={name}")])]));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let containers = engine.0.list_containers(Some(options)).await.map_err(fault)?;
        let ids = containers.iter().filter_map(|container| container.id.as_deref());
        if join_all(ids.map(|id| engine.remove(id))).await.into_iter().all(|is_gone| is_gone) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
