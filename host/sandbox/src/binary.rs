//! Where a component's bytes come from, and what to say when they are no component.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use toolcrib_core::{Digest, Result, ToolError};

/// The most bytes in a component. Compiling takes some tens of times its size in memory.
const MAX_SIZE: u64 = 128 << 20;

/// A component that has not been read yet.
#[derive(Clone, Eq)]
pub enum Binary {
    /// A file.
    File(PathBuf),
    /// Part of this program.
    Embedded {
        /// What the operator calls it.
        name: &'static str,
        /// The BLAKE3 hash of the component, so that it need not be unpacked to find its cache entry.
        digest: [u8; 32],
        /// The component, compressed with Zstandard.
        packed: &'static [u8],
    },
}

// Derived, this would read megabytes of the program each time that plugins are planned.
impl PartialEq for Binary {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(own), Self::File(other)) => own == other,
            (Self::Embedded { digest: own, .. }, Self::Embedded { digest: other, .. }) => own == other,
            _ => false,
        }
    }
}

impl fmt::Display for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Embedded { name, .. } => write!(f, "builtin:{name}"),
        }
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Binary {
    /// Its bytes, if they could be a component.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.read(self.digest(None)?)
    }

    /// The hash that the cache knows it by, provided that a file is the one that is `pinned`.
    pub(crate) fn digest(&self, pinned: Option<&Digest>) -> Result<blake3::Hash> {
        match (self, pinned) {
            (Self::Embedded { digest, .. }, _) => Ok((*digest).into()),
            (Self::File(path), None) => {
                let mut hasher = blake3::Hasher::new();
                hasher.update_reader(self.open(path)?).map_err(|cause| self.unreadable(cause))?;
                Ok(hasher.finalize())
            }
            (Self::File(path), Some(pinned)) => {
                let mut bytes = Vec::new();
                self.open(path)?.read_to_end(&mut bytes).map_err(|cause| self.unreadable(cause))?;
                let changed = "has changed since it was added: its digest is not the one in the .lock file beside it; \
                               add it again with `toolcrib plugin add`";
                (Digest::of(&bytes) == *pinned).then(|| blake3::hash(&bytes)).ok_or_else(|| self.fault(changed))
            }
        }
    }

    /// The bytes, provided that they are a component and still the one with this `digest`.
    pub(crate) fn read(&self, digest: blake3::Hash) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = match self {
            Self::Embedded { packed, .. } => zstd::stream::copy_decode(*packed, &mut bytes),
            Self::File(path) => self.open(path)?.read_to_end(&mut bytes).map(drop),
        };
        read.map_err(|cause| self.unreadable(cause))?;
        if blake3::hash(&bytes) != digest {
            return Err(self.fault("changed while it was being loaded"));
        }
        mistaken_for_component(&bytes).map_or(Ok(bytes), |what| Err(self.fault(what)))
    }

    /// An error whose message is this binary's name followed by `what`.
    pub(crate) fn fault(&self, what: impl fmt::Display) -> ToolError {
        ToolError::failed(format!("{self} {what}"))
    }

    fn unreadable(&self, cause: std::io::Error) -> ToolError {
        self.fault(format_args!("cannot be read: {cause}"))
    }

    fn open(&self, path: &PathBuf) -> Result<impl Read + use<>> {
        // Asked first, since opening a named pipe would wait for a writer.
        let metadata = fs::metadata(path).map_err(|cause| self.unreadable(cause))?;
        if !metadata.is_file() {
            return Err(self.fault("is not a regular file"));
        }
        if metadata.len() > MAX_SIZE {
            let limit = MAX_SIZE >> 20;
            return Err(self.fault(format_args!("is larger than {limit} MiB; build it in release mode, and strip it")));
        }
        Ok(File::open(path).map_err(|cause| self.unreadable(cause))?.take(MAX_SIZE))
    }
}

/// What `bytes` are and what to do about it, if they are plainly not a whole component.
fn mistaken_for_component(bytes: &[u8]) -> Option<&'static str> {
    const INCOMPLETE: &str = "is incomplete or damaged; if it is not still being written, copy it again";
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64)]).to_lowercase();
    let text = start.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    Some(match bytes {
        [] => "is empty; if it is not still being written, copy it again",
        _ if wasmparser::Parser::is_component(bytes) => {
            let is_whole = wasmparser::Parser::new(0).parse_all(bytes).all(|section| section.is_ok());
            return (!is_whole).then_some(INCOMPLETE);
        }
        _ if wasmparser::Parser::is_core_wasm(bytes) => {
            "is a core WebAssembly module, not a component; build it for wasm32-wasip2, or wrap it with \
             `wasm-tools component new`"
        }
        _ if bytes.starts_with(&b"\0asm"[..bytes.len().min(4)]) => INCOMPLETE,
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "is a compressed archive, not a component; unpack it, and use the .wasm file inside"
        }
        _ if text.starts_with('<') => "is an HTML page, not a component; download the raw file, not the page about it",
        _ if text.starts_with("version https://git-lfs") => "is a Git LFS pointer, not a component; run `git lfs pull`",
        _ if text.starts_with('(') || text.starts_with(";;") => {
            "is WebAssembly text, not a binary component; convert it with `wasm-tools parse`"
        }
        _ => "is not WebAssembly; a plugin is a component, such as a build for wasm32-wasip2",
    })
}
