//! Resolves a path, and records the symbolic links on the way.

use std::path::{Component, Path, PathBuf};

/// As many links as the system follows in one path.
const MAX_LINKS: usize = 40;

/// Where a path leads, and by way of which links.
#[derive(Debug)]
pub struct ResolvedPath {
    /// Where each link stands, as a path that has no other link in it.
    pub(super) links: Vec<PathBuf>,
    /// The path with all links resolved.
    pub end: PathBuf,
}

impl ResolvedPath {
    /// Resolves `path`. Unlike `canonicalize`, this goes on where the path does not exist.
    pub fn of(path: &Path) -> Self {
        let mut trail = Self { links: Vec::new(), end: PathBuf::new() };
        trail.follow(path);
        // Where names are not case-sensitive, this also settles their spelling.
        if let Ok(canonical) = trail.end.canonicalize() {
            trail.end = canonical;
        }
        trail
    }

    /// Says that the path goes through a link in one of the `writable` folders, if it does, in words that follow "it".
    pub fn changeable_link(&self, writable: &[PathBuf]) -> Option<String> {
        let link = self.links.iter().find(|link| writable.iter().any(|folder| link.starts_with(folder)))?;
        Some(format!("goes through {}, a link that a plugin can change, or a confined server", link.display()))
    }

    fn follow(&mut self, path: &Path) {
        for component in path.components() {
            push_component(&mut self.end, component);
            if self.links.len() < MAX_LINKS
                && let Ok(target) = self.end.read_link()
            {
                self.links.push(self.end.clone());
                self.end.pop();
                self.follow(&target);
            }
        }
    }
}

/// Returns `path` without `.` and `..`, going by its text alone.
pub(super) fn normalize(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        push_component(&mut normalized, component);
    }
    normalized
}

fn push_component(path: &mut PathBuf, component: Component<'_>) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => {
            path.pop();
        }
        _ => path.push(component),
    }
}
