//! Changing a config file or a client's file, and leaving the rest of its text as the user wrote it.

mod json;
mod route;
mod toml;
mod yaml;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use toolcrib_sandbox::LockedFolder;

use self::route::Step;
use super::client_file::{MAX_FILE_BYTES, SERVER_SECTIONS};
use super::document::{Node, read_text_up_to};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    Yaml,
    Json,
    Toml,
}

/// A file that is being changed. No other toolcrib changes a file in its folder meanwhile.
pub struct EditedFile {
    /// The file's path, with links resolved.
    path: PathBuf,
    folder: LockedFolder,
    has_crlf: bool,
    /// The file's text, with its lines ending in `\n`.
    pub text: String,
}

impl EditedFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let folder = LockedFolder::open(path.parent().unwrap_or(&path))?;
        let text = read_text_up_to(&path, MAX_FILE_BYTES)?;
        Ok(Self { path, folder, has_crlf: text.contains("\r\n"), text: text.replace("\r\n", "\n") })
    }

    /// Replaces the file in one step. It keeps its mode and its line endings, and is written as UTF-8.
    pub fn save(self) -> io::Result<()> {
        let text = if self.has_crlf { self.text.replace('\n', "\r\n") } else { self.text };
        let mut draft = self.folder.draft(Some(&fs::File::open(&self.path)?))?;
        draft.file().write_all(text.as_bytes())?;
        draft.file().sync_all()?;
        draft.put(self.path.file_name().unwrap_or_default())?;
        self.folder.sync();
        Ok(())
    }
}

impl Syntax {
    /// The syntax of an MCP client's file, which is known to be valid.
    pub fn of_client_file(text: &str) -> Self {
        if json::is_object(text) { Self::Json } else { Self::Toml }
    }

    /// Returns `text` with `item` added to the list `allow.LIST` of the entry at `route`. What is missing below the entry
    /// is made. Gives `None` if there is no such entry, or it is written in a way that cannot be changed.
    pub fn add_grant(self, text: &str, route: &[Step], list: &str, item: &Value) -> Option<String> {
        match self {
            Self::Yaml => yaml::add_grant(text, route, list, item),
            Self::Json => json::add_grant(text, route, list, item),
            Self::Toml => toml::add_grant(text, route, list, item),
        }
    }

    /// The places in `text` where the entry of the server `name` may be, in their order of precedence.
    pub fn routes_to_server(self, text: &str, name: &str) -> Vec<Vec<Step>> {
        let keys = |keys: &[&str]| keys.iter().map(|&key| Step::Key(key.into())).collect::<Vec<_>>();
        let project = env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
        let mut routes = Vec::new();
        for parent in [&["projects", &project][..], &[], &["mcp"]] {
            routes.extend(SERVER_SECTIONS.map(|section| keys(&[parent, &[section, name]].concat())));
        }
        if self == Self::Yaml
            && let Some(index) = index_in_backends(text, name)
        {
            routes.push([keys(&["backends", "mcp"]), vec![Step::Index(index)]].concat());
        }
        routes
    }
}

fn index_in_backends(text: &str, name: &str) -> Option<usize> {
    let root = Node::parse(text).ok()?;
    let entries = root.get("backends")?.get("mcp")?.items();
    entries.iter().position(|entry| entry.get("name").and_then(Node::as_text) == Some(name))
}
