//! Keeps a grant of files from handing over the host.
//!
//! Whoever can write a config file or a plugin folder can grant themselves anything; whoever can
//! write the cache runs native code; and whoever can read these, or the state, has others' secrets.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use toolcrib_sandbox::FolderGrant;

use super::resolved_path::{ResolvedPath, normalize};
use crate::config::{ConfigError, FileRule};

/// The paths that no grant may reach unless it says `exposes_host`.
#[derive(Debug, Default)]
pub struct Guard {
    protected: Vec<ProtectedPath>,
}

#[derive(Debug)]
struct ProtectedPath {
    /// What the path is, for messages, such as "a config file".
    description: &'static str,
    path: PathBuf,
    /// The path is resolved only if there is a grant to check.
    trail: OnceLock<ResolvedPath>,
    rule: Rule,
}

/// How a path is protected. A grant holds a path if the path is the granted folder or lies in it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    /// No grant may hold the path.
    NotHeld,
    /// No grant may hold the path or lie inside it.
    NoOverlap,
    /// No grant to write may hold the path.
    NotWritten,
}

/// What a grant lets a plugin do.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

impl Guard {
    /// Protects `path`, which need not exist: being able to create it is as bad as being able to change it.
    pub fn protect(&mut self, description: &'static str, path: &Path, rule: Rule) {
        self.protected.push(ProtectedPath { description, path: path.into(), trail: OnceLock::new(), rule });
    }

    /// Checks `rule` and returns its grant, with links resolved. `writable` has every folder that any plugin may write,
    /// with links resolved too.
    pub fn admit_folder(&self, rule: &FileRule, writable: &[PathBuf]) -> Result<FolderGrant, ConfigError> {
        let folder = rule.folder();
        let trail = ResolvedPath::of(folder);
        if !trail.end.is_dir() {
            let error = ConfigError::new(format!("the granted path {} is not a folder", folder.display()));
            let hint = if trail.end.exists() { "grant the folder that it is in" } else { "create it" };
            return Err(error.hint(hint));
        }
        let access = if rule.write { Access::Write } else { Access::Read };
        if let Some(exposure) = self.find_exposure(&trail, access, writable)
            && !rule.exposes_host
        {
            let message = format!("the grant of {} would hand over the host: it {exposure}", folder.display());
            return Err(ConfigError::new(message).hint(
                "grant a folder of the plugin's own, or if you trust it fully, add `exposes_host: true` to that entry",
            ));
        }
        let mount = match rule.mount_point() {
            Some(mount) => mount.to_owned(),
            None => normalize(folder).to_string_lossy().into_owned(),
        };
        Ok(FolderGrant { path: trail.end, mount, write: rule.write })
    }

    /// Checks the OpenAPI document that a plugin is handed to read, and returns its path with links resolved.
    pub fn admit_spec(&self, file: &Path, writable: &[PathBuf]) -> Result<PathBuf, ConfigError> {
        let trail = ResolvedPath::of(file);
        if let Some(exposure) = self.find_exposure(&trail, Access::Read, writable) {
            return Err(ConfigError::new(format!("{} cannot be a plugin's `spec`: it {exposure}", file.display())));
        }
        if !trail.end.is_file() {
            // The path may be a URL that has lost its scheme, with a key in its query.
            let text = file.to_string_lossy();
            let without_query = text.split('?').next().unwrap_or_default();
            let error = ConfigError::new(format!("its `spec` {without_query} is not a file"));
            return Err(error.hint("give a path, or a URL with its scheme"));
        }
        Ok(trail.end)
    }

    /// Says how a grant would expose the host, in words that follow "it". Returns `None` for a safe grant.
    fn find_exposure(&self, granted: &ResolvedPath, access: Access, writable: &[PathBuf]) -> Option<String> {
        for link in &granted.links {
            let is_changeable_by_a_plugin = writable.iter().any(|folder| link.starts_with(folder));
            if is_changeable_by_a_plugin {
                return Some(format!("goes through {}, a link that a plugin can change", link.display()));
            }
        }
        for protected in &self.protected {
            if let Some(relation) = protected.forbidden_relation(&granted.end, access) {
                return Some(format!("{relation} {}, {}", protected.description, protected.path.display()));
            }
        }
        None
    }
}

impl ProtectedPath {
    /// Returns a verb for how `granted` relates to this path, if the rule forbids that. `granted` has no link in it.
    fn forbidden_relation(&self, granted: &Path, access: Access) -> Option<&'static str> {
        let protected = self.trail.get_or_init(|| ResolvedPath::of(&self.path));
        if self.rule == Rule::NotWritten && access == Access::Read {
            return None;
        }
        if protected.end == granted {
            return Some("is");
        }
        // Changing a link on the way to the protected path is as good as changing what is there.
        let can_change_link = access == Access::Write && protected.links.iter().any(|link| link.starts_with(granted));
        if protected.end.starts_with(granted) || can_change_link {
            return Some("holds");
        }
        if self.rule == Rule::NoOverlap && granted.starts_with(&protected.end) {
            return Some("lies in");
        }
        None
    }
}
