//! Compiled code and outlines on disk.
//!
//! An entry is two files, named by the hash of the component, of the engine's settings and of this
//! crate's version. `.code` is wasmtime's. `.json` is a line with the hash of what follows, then an
//! [`Entry`]. Both are written atomically, and either may vanish or be damaged at no cost but time.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::draft::LockedFolder;
use crate::outline::Outline;
use crate::system;

/// Raise this with any change to [`Entry`] that an older toolcrib could not read.
const FORMAT_VERSION: u32 = 1;
/// Raise this with any change to how an outline is worked out. Entries from before are then not found, and are made anew.
const OUTLINE_VERSION: u32 = 2;
/// Past this size, the entries that were compiled longest ago are removed.
const MAX_SIZE: u64 = 2 << 30;

pub(crate) struct Cache {
    folder: PathBuf,
    engine: Engine,
    engine_hash: u64,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The hash of the `.code` file, in hexadecimal.
    code: String,
    outline: Outline,
}

impl Cache {
    /// Opens the cache under `root`. This fails unless only this user can write there, since the cache holds
    /// code that is run unchecked.
    pub fn open(root: &Path, engine: &Engine) -> io::Result<Self> {
        let folder = root.join(format!("components-v{FORMAT_VERSION}"));
        system::create_private_folder(&folder)?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        env!("CARGO_PKG_VERSION").hash(&mut hasher);
        OUTLINE_VERSION.hash(&mut hasher);
        Ok(Self { folder, engine: engine.clone(), engine_hash: hasher.finish() })
    }

    pub fn outline(&self, digest: blake3::Hash) -> Option<Outline> {
        let entry = self.ok_or_warn(digest, self.read_entry(digest))?;
        Some(entry.outline)
    }

    /// Maps the code from its file, so that it takes memory only as far as it is run.
    pub fn code(&self, digest: blake3::Hash) -> Option<Component> {
        self.ok_or_warn(digest, self.map_code(digest))
    }

    fn map_code(&self, digest: blake3::Hash) -> io::Result<Component> {
        let entry = self.read_entry(digest)?;
        let path = self.path(digest, "code");
        let actual_hash = blake3::Hasher::new().update_reader(open_private(&path)?)?.finalize();
        check_hash(actual_hash, &entry.code)?;
        #[expect(unsafe_code)]
        // SAFETY: the file has the hash of what `Component::serialize` gave, and only this user
        // can write to it. Entries are replaced by renaming, so it does not change while mapped.
        unsafe { Component::deserialize_file(&self.engine, &path) }.map_err(io::Error::other)
    }

    pub fn store(&self, digest: blake3::Hash, component: &Component, outline: &Outline) -> io::Result<()> {
        let code = component.serialize().map_err(io::Error::other)?;
        let entry = Entry { code: blake3::hash(&code).to_hex().to_string(), outline: outline.clone() };
        let json = serde_json::to_string(&entry)?;
        system::create_private_folder(&self.folder)?;
        self.write(digest, "code", &code)?;
        self.write(digest, "json", format!("{}\n{json}", blake3::hash(json.as_bytes())).as_bytes())?;
        self.prune()
    }

    fn read_entry(&self, digest: blake3::Hash) -> io::Result<Entry> {
        let text = io::read_to_string(open_private(&self.path(digest, "json"))?)?;
        let (hash, json) = text.split_once('\n').unwrap_or_default();
        check_hash(blake3::hash(json.as_bytes()), hash)?;
        Ok(serde_json::from_str(json)?)
    }

    /// Gives what was `read`. An entry that is absent is an ordinary miss, and any other failure gets a warning.
    fn ok_or_warn<T>(&self, digest: blake3::Hash, read: io::Result<T>) -> Option<T> {
        if let Err(cause) = &read
            && cause.kind() != ErrorKind::NotFound
        {
            let entry = self.path(digest, "*");
            tracing::warn!("the cache entry {} is damaged, and will be compiled again: {cause}", entry.display());
        }
        read.ok()
    }

    /// Writes one file of an entry. Nothing is synced: what a crash tears fails its hash, and is compiled again.
    fn write(&self, digest: blake3::Hash, extension: &str, bytes: &[u8]) -> io::Result<()> {
        let mut draft = LockedFolder::open(&self.folder)?.draft(None)?;
        system::make_private(draft.file())?;
        draft.file().write_all(bytes)?;
        draft.put(self.path(digest, extension).file_name().unwrap_or_default())
    }

    /// Removes the oldest files, until the rest fit in [`MAX_SIZE`].
    fn prune(&self) -> io::Result<()> {
        let mut files = Vec::new();
        for file in fs::read_dir(&self.folder)?.flatten() {
            if let Ok(metadata) = file.metadata() {
                files.push((metadata, file.path()));
            }
        }
        files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)));
        let mut size_so_far = 0;
        for (metadata, path) in files {
            size_so_far += metadata.len();
            if size_so_far > MAX_SIZE {
                // Another server may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, digest: blake3::Hash, extension: &str) -> PathBuf {
        self.folder.join(format!("{digest}-{:016x}.{extension}", self.engine_hash))
    }
}

/// Opens a file, provided that no other user can have written it.
fn open_private(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    if !system::is_private(&file.metadata()?) {
        return Err(io::Error::other("other users can write to it"));
    }
    Ok(file)
}

fn check_hash(actual: blake3::Hash, expected_hex: &str) -> io::Result<()> {
    if actual.to_hex().as_str() != expected_hex {
        return Err(io::Error::other("its checksum does not match"));
    }
    Ok(())
}
