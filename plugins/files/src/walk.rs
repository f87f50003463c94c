//! Going through all that is below a folder, in order, and counting what is passed over.

use std::fs::{self, FileType};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::Gitignore;
use toolcrib_sdk::{Error, Result};

use crate::granted_path::GrantedPath;
use crate::skipped::Skipped;

pub struct Entry {
    pub path: PathBuf,
    pub kind: FileType,
    /// Whether this is the path that was asked for, and not something below that.
    pub is_root: bool,
    /// The `.gitignore` files of the folders above this entry, the nearest last.
    gitignores: Vec<Rc<Gitignore>>,
}

impl Entry {
    fn root(root: &GrantedPath) -> Result<Self> {
        let path = root.as_path();
        let kind = path.metadata().map_err(|cause| root.io_error(cause))?.file_type();
        let mut gitignores: Vec<_> = path.ancestors().skip(1).filter_map(read_gitignore).collect();
        gitignores.reverse();
        Ok(Self { path: path.to_owned(), kind, is_root: true, gitignores })
    }

    fn is_ignored(&self) -> bool {
        if self.is_root {
            return false;
        }
        if self.path.ends_with(".git") {
            return true;
        }
        // The nearest `.gitignore` that has a rule for this path decides.
        for gitignore in self.gitignores.iter().rev() {
            let rule = gitignore.matched(&self.path, self.kind.is_dir());
            if !rule.is_none() {
                return rule.is_ignore();
            }
        }
        false
    }

    /// A glob is matched against the path below `root`, unless the glob is absolute or this entry is the root.
    fn matches_glob(&self, matcher: &GlobMatcher, root: &Path) -> bool {
        let is_absolute = matcher.glob().glob().starts_with('/');
        if self.is_root || is_absolute {
            return matcher.is_match(&self.path);
        }
        matcher.is_match(self.path.strip_prefix(root).unwrap_or(&self.path))
    }
}

/// Calls `visit` for what is at and below `path` and matches `pattern`, until `visit` breaks. Links are not followed.
pub fn walk(
    path: Option<&str>,
    pattern: Option<&str>,
    include_ignored: bool,
    mut visit: impl FnMut(&Entry, &mut Skipped) -> ControlFlow<()>,
) -> Result<Skipped> {
    let matcher = pattern.map(compile_glob).transpose()?;
    let mut skipped = Skipped::default();
    for root in GrantedPath::search_roots(path)? {
        let mut unvisited = vec![Entry::root(&root)?];
        while let Some(entry) = unvisited.pop() {
            let is_match = matcher.as_ref().is_none_or(|matcher| entry.matches_glob(matcher, root.as_path()));
            if !include_ignored && entry.is_ignored() {
                // An ignored folder counts even if it does not match, since what is in it might.
                if is_match || entry.kind.is_dir() {
                    skipped.ignored += 1;
                }
                continue;
            }
            if is_match && visit(&entry, &mut skipped).is_break() {
                return Ok(skipped);
            }
            if entry.kind.is_dir() {
                // `unvisited` is a stack, so the first child goes on last.
                unvisited.extend(read_children(entry, &mut skipped).into_iter().rev());
            } else if entry.kind.is_symlink() && entry.path.is_dir() {
                skipped.links += 1;
            }
        }
    }
    Ok(skipped)
}

/// Lists what is in `folder`, sorted by name.
fn read_children(folder: Entry, skipped: &mut Skipped) -> Vec<Entry> {
    let Ok(listing) = fs::read_dir(&folder.path) else {
        skipped.unreadable += 1;
        return Vec::new();
    };
    let mut gitignores = folder.gitignores;
    if let Some(gitignore) = read_gitignore(&folder.path) {
        gitignores.push(gitignore);
    }
    let mut children = Vec::new();
    for child in listing {
        if let Ok(child) = child
            && let Ok(kind) = child.file_type()
        {
            children.push(Entry { path: child.path(), kind, is_root: false, gitignores: gitignores.clone() });
        } else {
            skipped.unreadable += 1;
        }
    }
    children.sort_by(|left, right| left.path.as_os_str().cmp(right.path.as_os_str()));
    children
}

/// Reads the `.gitignore` of `folder`, if there is one that has rules.
fn read_gitignore(folder: &Path) -> Option<Rc<Gitignore>> {
    let (gitignore, _) = Gitignore::new(folder.join(".gitignore"));
    if gitignore.is_empty() { None } else { Some(Rc::new(gitignore)) }
}

/// A pattern with no `/` matches names at any depth.
fn compile_glob(pattern: &str) -> Result<GlobMatcher> {
    let anchored =
        if pattern.contains('/') { pattern.trim_start_matches("./").into() } else { format!("**/{pattern}") };
    match GlobBuilder::new(&anchored).literal_separator(true).build() {
        Ok(glob) => Ok(glob.compile_matcher()),
        Err(cause) => Err(Error::invalid_input(format!("`{pattern}` is not a glob: {}", cause.kind()))),
    }
}
