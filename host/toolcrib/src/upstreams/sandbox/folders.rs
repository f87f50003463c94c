//! Where a server's sandbox keeps its files. They are in the state folder, which is hidden from every other server.

use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::Digest;

use crate::home::{Home, create_private_folder};

/// How much of a server's name, and of the digest that tells it from others, is in the name of its folder.
const NAME_LENGTH: usize = 40;
const DIGEST_LENGTH: usize = 16;

/// One server's folders, which need not exist.
#[derive(Clone)]
pub struct ServerFolders {
    root: PathBuf,
}

impl ServerFolders {
    /// Two servers of one name in different files are different servers.
    pub fn new(home: &Home, name: &str, file: &Path) -> Self {
        let digest = Digest::of(&[name.as_bytes(), b"\0", file.as_os_str().as_encoded_bytes()].concat());
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        let plain_name: String = name.chars().filter(is_plain).take(NAME_LENGTH).collect();
        Self { root: home.state.join("servers").join(format!("{plain_name}-{}", &digest.hex()[..DIGEST_LENGTH])) }
    }

    /// The path of a file that only toolcrib writes.
    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Creates the folder `name`, and gives its path with links resolved. An empty name is the server's top folder.
    pub(super) fn create(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.root.join(name);
        create_private_folder(&folder)
            .and_then(|()| folder.canonicalize())
            .map_err(|cause| io::Error::other(format!("its folder {} cannot be made: {cause}", folder.display())))
    }
}
