//! What a server may do.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where a confined server finds toolcrib's proxy. Nothing listens there: the sandbox diverts each connection to that
/// address, so no other process can use the server's grants.
pub const PROXY_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 84, 67, 1)), 3128);

/// What editors put before a file's name in the name of a copy, as in `.config.yaml.swp` and `#config.yaml#`.
const COPY_MARKS: [char; 2] = ['.', '#'];
/// How the name starts of a file that toolcrib is about to put in the place of another in the same folder.
const DRAFT_PREFIX: &str = ".toolcrib-draft";

/// The two kinds of sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// The server has all that its user has, but for toolcrib itself.
    Guarded,
    /// The server has only what it needs to run, and its grants.
    Confined,
}

/// Why this system cannot make a sandbox, and what would mend that.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unsupported(pub String);

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One server's sandbox. Every path in a policy is absolute, and has no link before its last part.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Policy {
    /// See [`Level::Guarded`].
    Guarded(Guard),
    /// See [`Level::Confined`].
    Confined(Confinement),
}

/// What a guarded server is kept from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Guard {
    /// toolcrib's own files and folders.
    pub protected: Vec<Protected>,
    /// A private folder in which the sandbox may keep things of its own while the server runs, if there is one.
    pub workspace: Option<PathBuf>,
}

/// All that a confined server has, beside a temporary folder of its own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// The server's private home folder.
    pub home: PathBuf,
    /// The files and folders that the server needs in order to run. It may read them, but for what is `protected`.
    pub runtime: Vec<PathBuf>,
    /// The folders whose names the server may list, without reading what is in them.
    pub listable: Vec<PathBuf>,
    /// toolcrib's own files and folders, which stay hidden even if they are in a folder of the runtime.
    pub protected: Vec<Protected>,
    /// The folders that are granted for reading.
    pub readable: Vec<PathBuf>,
    /// The folders that are granted for reading and writing.
    pub writable: Vec<PathBuf>,
    /// The Unix sockets that are granted.
    pub unix_sockets: Vec<PathBuf>,
    /// The TCP addresses that are granted.
    pub tcp_addresses: Vec<SocketAddr>,
    /// The host names of the granted TCP addresses. A confined server has no DNS, and finds these in its `/etc/hosts`.
    pub host_names: Vec<(String, IpAddr)>,
    /// Whether refused files and folders are reported.
    pub reports_files: bool,
}

/// A file or folder of toolcrib's, which need not exist.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Protected {
    /// Where it is.
    pub path: PathBuf,
    /// What a server is kept from.
    pub protection: Protection,
}

/// How a path is protected. The protection of a folder covers all that is in it. The strongest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Protection {
    /// The file is hidden, and so are the copies that editors leave beside it, such as `config.yaml~`.
    HiddenWithCopies,
    /// A server can neither read nor change it.
    Hidden,
    /// A server can read it, but not change it.
    ReadOnly,
}

impl Protected {
    /// Whether the protection applies to `path`. Case is ignored, as some file systems ignore it.
    pub fn covers(&self, path: &Path) -> bool {
        if starts_with_ignoring_case(path, &self.path) {
            return true;
        }
        let (Some(name), Some(own_name)) = (path.file_name(), self.path.file_name()) else {
            return false;
        };
        if path.parent() != self.path.parent() {
            return false;
        }
        let name = name.to_string_lossy();
        let own_name = own_name.to_string_lossy();
        let is_copy = name.trim_start_matches(COPY_MARKS).starts_with(own_name.trim_start_matches(COPY_MARKS));
        name.starts_with(DRAFT_PREFIX) || (is_copy && self.protection == Protection::HiddenWithCopies)
    }

    /// Whether `folder` is on the way to this path.
    pub fn is_below(&self, folder: &Path) -> bool {
        self.path.parent().is_some_and(|parent| starts_with_ignoring_case(parent, folder))
    }

    /// Whether a server is kept from reading too.
    pub fn is_hidden(&self) -> bool {
        self.protection != Protection::ReadOnly
    }
}

fn starts_with_ignoring_case(path: &Path, start: &Path) -> bool {
    let mut parts = path.iter();
    start.iter().all(|expected| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(expected)))
}
