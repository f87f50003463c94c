//! Keeps a grant of files from handing over the host.
//!
//! Whoever can write a config file or a plugin folder can grant themselves anything; whoever can
//! write the cache runs native code; and whoever can read these, or the state, has others' secrets.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use toolcrib_confine::{Protected, Protection};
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
    /// The path is resolved only if there is a grant to check, or a server to start.
    trail: OnceLock<ResolvedPath>,
    rule: Rule,
    /// What every server's sandbox keeps it from.
    from_servers: Option<Protection>,
}

/// Whom a folder is granted to.
#[derive(Clone, Copy)]
pub enum Grantee<'a> {
    Plugin,
    /// A confined server may change its own `program`, which runs with no more than its grants.
    Server {
        program: &'a Path,
    },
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

/// What a grant allows.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

impl Guard {
    /// Protects `path`, which need not exist: being able to create it is as bad as being able to change it.
    ///
    /// A server's sandbox hides the path, or with [`Rule::NotWritten`] makes it read-only.
    pub fn protect(&mut self, description: &'static str, path: &Path, rule: Rule) {
        let from_servers = if rule == Rule::NotWritten { Protection::ReadOnly } else { Protection::Hidden };
        self.protect_with(description, path, rule, Some(from_servers));
    }

    /// Protects `path` from grants by `rule`, and says separately what a server's sandbox does with it.
    pub fn protect_with(
        &mut self,
        description: &'static str,
        path: &Path,
        rule: Rule,
        from_servers: Option<Protection>,
    ) {
        self.protected.push(ProtectedPath {
            description,
            path: path.into(),
            trail: OnceLock::new(),
            rule,
            from_servers,
        });
    }

    /// What every server's sandbox protects. A path that another one covers is left out, so that the list stays the same
    /// when a plugin is added.
    pub fn for_servers(&self) -> Vec<Protected> {
        let mut all = Vec::new();
        for protected in &self.protected {
            let Some(protection) = protected.from_servers else { continue };
            let trail = protected.trail();
            all.push(Protected { path: trail.end.clone(), protection });
            // Changing a link on the way to a protected path is as good as changing what is there.
            for link in &trail.links {
                // An editor may put the file itself in the place of its link.
                let is_own_name = link.file_name() == protected.path.file_name();
                let protection = if is_own_name { protection } else { Protection::ReadOnly };
                all.push(Protected { path: link.clone(), protection });
            }
        }
        all.retain(|protected| !is_made_by_kernel(&protected.path));
        // A folder now comes before what is in it, and of two equal paths the more protected comes first.
        all.sort();
        let mut needed: Vec<Protected> = Vec::new();
        for protected in all {
            let is_needless = |other: &Protected| {
                protected.path.starts_with(&other.path) && (other.is_hidden() || !protected.is_hidden())
            };
            if !needed.iter().any(is_needless) {
                needed.push(protected);
            }
        }
        needed
    }

    /// Checks `rule` and returns its grant, with links resolved. `writable` has every folder that any plugin or
    /// server may write, with links resolved too.
    pub fn admit_folder(
        &self,
        rule: &FileRule,
        grantee: Grantee<'_>,
        writable: &[PathBuf],
    ) -> Result<FolderGrant, ConfigError> {
        let folder = rule.folder();
        let trail = ResolvedPath::of(folder);
        if !trail.end.is_dir() {
            let error = ConfigError::new(format!("the granted path {} is not a folder", folder.display()));
            let hint = if trail.end.exists() {
                "grant the folder that it is in"
            } else if folder.to_string_lossy().ends_with(":rw") {
                "in a file, write `{path: FOLDER, write: true}` in place of `FOLDER:rw`"
            } else {
                "create it"
            };
            return Err(error.hint(hint));
        }
        let access = if rule.write { Access::Write } else { Access::Read };
        if let Some(exposure) = self.find_exposure(&trail, access, grantee, writable)
            && !rule.exposes_host
        {
            let message = format!("the grant of {} would hand over the host: it {exposure}", folder.display());
            let owner = match grantee {
                Grantee::Plugin => "plugin",
                Grantee::Server { .. } => "server",
            };
            return Err(ConfigError::new(message).hint(format!(
                "grant a folder of the {owner}'s own, or if you trust it fully, add `exposes_host: true` to that entry"
            )));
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
        if let Some(exposure) = self.find_exposure(&trail, Access::Read, Grantee::Plugin, writable) {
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
    fn find_exposure(
        &self,
        granted: &ResolvedPath,
        access: Access,
        grantee: Grantee<'_>,
        writable: &[PathBuf],
    ) -> Option<String> {
        if let Some(exposure) = granted.changeable_link(writable) {
            return Some(exposure);
        }
        let mut own_program = match grantee {
            Grantee::Server { program } => Some(program),
            Grantee::Plugin => None,
        };
        for protected in &self.protected {
            // The path is skipped only once. If it is listed again, another server runs that program too.
            if protected.rule == Rule::NotWritten && own_program.take_if(|it| *it == protected.path).is_some() {
                continue;
            }
            if let Some(relation) = protected.forbidden_relation(&granted.end, access) {
                return Some(format!("{relation} {}, {}", protected.description, protected.path.display()));
            }
        }
        None
    }
}

impl ProtectedPath {
    fn trail(&self) -> &ResolvedPath {
        self.trail.get_or_init(|| ResolvedPath::of(&self.path))
    }

    /// Returns a verb for how `granted` relates to this path, if the rule forbids that. `granted` has no link in it.
    fn forbidden_relation(&self, granted: &Path, access: Access) -> Option<&'static str> {
        let protected = self.trail();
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

/// Whether `path` is a device or a view of a process, as `/dev/stderr` is. Such a path is no file of toolcrib's.
fn is_made_by_kernel(path: &Path) -> bool {
    path.starts_with("/proc") || (path.starts_with("/dev") && !path.starts_with("/dev/shm"))
}

/// Refuses a read-only folder inside a writable one, through which it could be written all the same.
pub fn check_read_only_folders_are_not_writable(folders: &[FolderGrant]) -> Result<(), ConfigError> {
    for read_only in folders.iter().filter(|folder| !folder.write) {
        for writable in folders.iter().filter(|folder| folder.write) {
            if read_only.path != writable.path && read_only.path.starts_with(&writable.path) {
                let error = ConfigError::new(format!(
                    "{} cannot be read-only, since it is in {}, which may be written",
                    read_only.path.display(),
                    writable.path.display()
                ));
                return Err(error.hint("move it out, or grant writing only to the folders beside it"));
            }
        }
    }
    Ok(())
}
