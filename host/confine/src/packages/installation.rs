//! How to install packages, and what `npx` and `uvx` share in working that out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use url::Url;

use crate::invocation::Invocation;

/// How to install a command's packages.
pub struct Installation {
    /// The installer, which has to succeed.
    pub installer: Invocation,
    /// What the installer may read, beside the runtime. These are packages that are named by their paths.
    pub local_packages: Vec<PathBuf>,
    /// The origins of the package indexes.
    pub origins: BTreeSet<String>,
}

/// How to update a server's own copy of its packages.
pub struct Copying {
    /// The program that copies. The server can put links in its copy, so this has to run in a sandbox too.
    pub copier: Invocation,
    /// A text that differs whenever the installed packages do.
    pub edition: String,
}

/// The origin of an index's URL.
pub(super) fn origin_of(url: &str) -> Option<String> {
    let url = Url::parse(url.trim()).ok()?;
    if matches!(url.scheme(), "http" | "https") { Some(url.origin().ascii_serialization()) } else { None }
}

/// `url` as it can be shown to a package's install scripts, which a password of the user's must not reach. A private index
/// will then refuse the installer. Leaving the URL out would install a stranger's package of that name from the public one.
pub(super) fn without_password(url: &str) -> String {
    let Ok(mut parsed) = Url::parse(url) else {
        return url.into();
    };
    let _ = parsed.set_username("");
    let _ = parsed.set_password(None);
    parsed.into()
}

/// The absolute path of a package that `spec` names by its path.
pub(super) fn local_package(spec: &str, cwd: &Path) -> Option<PathBuf> {
    let path = spec.strip_prefix("file:").unwrap_or(spec);
    if path.starts_with(['/', '.']) { cwd.join(path).canonicalize().ok() } else { None }
}
