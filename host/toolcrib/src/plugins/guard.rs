//! Keeps a grant of files from handing over the host.
//!
//! Whoever can write a config file or a plugin folder can grant themselves anything; whoever can
//! write the cache runs native code; and whoever can read these, or the state, has others' secrets.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use toolcrib_sandbox::FolderGrant;

use crate::config::{ConfigError, FileRule};

/// As many links as the system follows in one path.
const MAX_LINKS: usize = 40;

/// What no grant may reach unless it says `exposes_host`.
#[derive(Debug, Default)]
pub struct Guard(Vec<Protected>);

#[derive(Debug)]
struct Protected {
    what: &'static str,
    path: PathBuf,
    /// Followed only if there is a grant to check.
    trail: OnceLock<Trail>,
    rule: Rule,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    /// No grant may hold it.
    NotHeld,
    /// No grant may hold it or lie inside it.
    NoOverlap,
    /// No grant to write may hold it.
    NotWritten,
}

impl Guard {
    /// `path` need not exist: being able to create it is as bad.
    pub fn protect(&mut self, what: &'static str, path: &Path, rule: Rule) {
        self.0.push(Protected { what, path: path.into(), trail: OnceLock::new(), rule });
    }

    /// The grant that `rule` makes, with links resolved. `writable` has every folder that any plugin
    /// may write, resolved too.
    pub fn admit(&self, rule: &FileRule, writable: &[PathBuf]) -> Result<FolderGrant, ConfigError> {
        let (written, trail) = (&rule.path.0, Trail::of(&rule.path.0));
        if !trail.end.is_dir() {
            let error = ConfigError::new(format!("the granted path {} is not a folder", written.display()));
            return Err(error.hint(if trail.end.exists() { "grant the folder that it is in" } else { "create it" }));
        }
        if let Some(danger) = self.danger(&trail, rule.write, writable).filter(|_| !rule.exposes_host) {
            let error =
                ConfigError::new(format!("the grant of {} would hand over the host: it {danger}", written.display()));
            return Err(error.hint(
                "grant a folder of the plugin's own, or if you trust it fully, add `exposes_host: true` to that entry",
            ));
        }
        let mount =
            rule.mount.as_ref().map_or_else(|| without_dots(written).to_string_lossy().into(), |mount| mount.0.clone());
        Ok(FolderGrant { path: trail.end, mount, write: rule.write })
    }

    /// The one file that a plugin is handed to read, with links resolved.
    pub fn admit_file(&self, file: &Path, writable: &[PathBuf]) -> Result<PathBuf, ConfigError> {
        let trail = Trail::of(file);
        match self.danger(&trail, false, writable) {
            Some(danger) => {
                Err(ConfigError::new(format!("{} cannot be a plugin's `spec`: it {danger}", file.display())))
            }
            None if !trail.end.is_file() => {
                // It may be a URL that has lost its scheme, with a key in its query.
                let shown = file.to_string_lossy().split('?').next().map(String::from).unwrap_or_default();
                Err(ConfigError::new(format!("its `spec` {shown} is not a file"))
                    .hint("give a path, or a URL with its scheme"))
            }
            None => Ok(trail.end),
        }
    }

    fn danger(&self, Trail { links, end }: &Trail, write: bool, writable: &[PathBuf]) -> Option<String> {
        if let Some(link) = links.iter().find(|link| writable.iter().any(|folder| link.starts_with(folder))) {
            return Some(format!("goes through {}, a link that a plugin can change", link.display()));
        }
        self.0.iter().find_map(|Protected { what, path, trail, rule }| {
            let trail = trail.get_or_init(|| Trail::of(path));
            // To change a link on the way to it is as good as to change it.
            let holds = trail.end.starts_with(end) || write && trail.links.iter().any(|link| link.starts_with(end));
            let relation = match rule {
                Rule::NotWritten if !write => return None,
                _ if trail.end == *end => "is",
                _ if holds => "holds",
                Rule::NoOverlap if end.starts_with(&trail.end) => "lies in",
                _ => return None,
            };
            Some(format!("{relation} {what}, {}", path.display()))
        })
    }
}

/// Where a path leads, and by way of which links.
#[derive(Debug)]
pub struct Trail {
    /// Where each link stands, itself with no link in its path.
    links: Vec<PathBuf>,
    pub end: PathBuf,
}

impl Trail {
    /// Unlike `canonicalize`, it goes on where the path does not exist.
    pub fn of(path: &Path) -> Self {
        let mut trail = Self { links: Vec::new(), end: PathBuf::new() };
        trail.follow(path);
        // Where names are not case-sensitive, this also settles their spelling.
        trail.end = trail.end.canonicalize().unwrap_or(trail.end);
        trail
    }

    fn follow(&mut self, path: &Path) {
        for part in path.components() {
            step(&mut self.end, part);
            if let Some(target) = self.end.read_link().ok().filter(|_| self.links.len() < MAX_LINKS) {
                self.links.push(self.end.clone());
                self.end.pop();
                self.follow(&target);
            }
        }
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    path.components().for_each(|part| step(&mut plain, part));
    plain
}

fn step(path: &mut PathBuf, part: Component<'_>) {
    match part {
        Component::CurDir => {}
        Component::ParentDir => drop(path.pop()),
        part => path.push(part),
    }
}
