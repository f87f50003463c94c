//! Where a component's bytes come from, and what to say when they are no component.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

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
        /// What the operator calls the component.
        name: &'static str,
        /// The BLAKE3 hash of the component, so that it need not be unpacked to find its cache entry.
        digest: [u8; 32],
        /// The component, compressed with Zstandard.
        packed: &'static [u8],
    },
}

// A derived comparison would read megabytes of the program each time that plugins are planned.
impl PartialEq for Binary {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(path), Self::File(other_path)) => path == other_path,
            (Self::Embedded { digest, .. }, Self::Embedded { digest: other_digest, .. }) => digest == other_digest,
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
    /// The binary's bytes, if they could be a component.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.read(self.digest(None)?)
    }

    /// The hash by which the cache knows the binary. A file that is `pinned` has to have that digest.
    pub(crate) fn digest(&self, pinned: Option<&Digest>) -> Result<blake3::Hash> {
        let path = match self {
            Self::Embedded { digest, .. } => return Ok((*digest).into()),
            Self::File(path) => path,
        };
        let Some(pinned) = pinned else {
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(self.open(path)?).map_err(|cause| self.unreadable(cause))?;
            return Ok(hasher.finalize());
        };
        let bytes = self.read_file(path)?;
        if Digest::of(&bytes) != *pinned {
            return Err(self.error(
                "has changed since it was added: its digest is not the one in the .lock file beside it; \
                 add it again with `toolcrib plugin add`",
            ));
        }
        Ok(blake3::hash(&bytes))
    }

    /// The bytes, provided that they are a component and still the one with this `digest`.
    pub(crate) fn read(&self, digest: blake3::Hash) -> Result<Vec<u8>> {
        let bytes = match self {
            Self::Embedded { packed, .. } => {
                zstd::stream::decode_all(*packed).map_err(|cause| self.unreadable(cause))?
            }
            Self::File(path) => self.read_file(path)?,
        };
        if blake3::hash(&bytes) != digest {
            return Err(self.error("changed while it was being loaded"));
        }
        if let Some(explanation) = explain_if_not_component(&bytes) {
            return Err(self.error(explanation));
        }
        Ok(bytes)
    }

    fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.read_to_end(&mut bytes).map_err(|cause| self.unreadable(cause))?;
        Ok(bytes)
    }

    /// An error whose message is this binary's name followed by `what`.
    pub(crate) fn error(&self, what: impl fmt::Display) -> ToolError {
        ToolError::failed(format!("{self} {what}"))
    }

    fn unreadable(&self, cause: std::io::Error) -> ToolError {
        self.error(format_args!("cannot be read: {cause}"))
    }

    fn open(&self, path: &Path) -> Result<impl Read + use<>> {
        // The metadata is read first, since opening a named pipe would wait for a writer.
        let metadata = fs::metadata(path).map_err(|cause| self.unreadable(cause))?;
        if !metadata.is_file() {
            return Err(self.error("is not a regular file"));
        }
        if metadata.len() > MAX_SIZE {
            let limit = MAX_SIZE >> 20;
            return Err(self.error(format_args!("is larger than {limit} MiB; build it in release mode, and strip it")));
        }
        Ok(File::open(path).map_err(|cause| self.unreadable(cause))?.take(MAX_SIZE))
    }
}

/// What `bytes` are and what to do about it, if they are plainly not a whole component.
fn explain_if_not_component(bytes: &[u8]) -> Option<&'static str> {
    const INCOMPLETE: &str = "is incomplete or damaged; if it is not still being written, copy it again";
    const WASM_MAGIC: &[u8] = b"\0asm";
    const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
    const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
    const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

    if bytes.is_empty() {
        return Some("is empty; if it is not still being written, copy it again");
    }
    if wasmparser::Parser::is_component(bytes) {
        let is_whole = wasmparser::Parser::new(0).parse_all(bytes).all(|section| section.is_ok());
        return if is_whole { None } else { Some(INCOMPLETE) };
    }
    if wasmparser::Parser::is_core_wasm(bytes) {
        return Some(
            "is a core WebAssembly module, not a component; build it for wasm32-wasip2, or wrap it with \
             `wasm-tools component new`",
        );
    }
    if bytes.starts_with(WASM_MAGIC) || WASM_MAGIC.starts_with(bytes) {
        return Some(INCOMPLETE);
    }
    if bytes.starts_with(GZIP_MAGIC) || bytes.starts_with(ZIP_MAGIC) || bytes.starts_with(ZSTD_MAGIC) {
        return Some("is a compressed archive, not a component; unpack it, and use the .wasm file inside");
    }
    Some(explain_text(bytes))
}

/// What `bytes` are and what to do about it, judging by how they begin when they are read as text.
fn explain_text(bytes: &[u8]) -> &'static str {
    const BYTES_TO_LOOK_AT: usize = 64;
    const BYTE_ORDER_MARK: char = '\u{feff}';

    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(BYTES_TO_LOOK_AT)]).to_lowercase();
    let text = start.trim_start_matches(|c: char| c.is_whitespace() || c == BYTE_ORDER_MARK);
    if text.starts_with('<') {
        "is an HTML page, not a component; download the raw file, not the page about it"
    } else if text.starts_with("version https://git-lfs") {
        "is a Git LFS pointer, not a component; run `git lfs pull`"
    } else if text.starts_with('(') || text.starts_with(";;") {
        "is WebAssembly text, not a binary component; convert it with `wasm-tools parse`"
    } else {
        "is not WebAssembly; a plugin is a component, such as a build for wasm32-wasip2"
    }
}
