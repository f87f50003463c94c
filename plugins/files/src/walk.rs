//! Going through all that is below a folder, in order, and counting what is passed over.

use std::fs::{self, FileType};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::Gitignore;
use toolcrib_sdk::{Error, Result};

use crate::place::Place;
use crate::skipped::Skipped;

pub struct Entry {
    pub path: PathBuf,
    pub kind: FileType,
    /// Whether it is the path that was asked for, and not something below that.
    pub is_root: bool,
    /// The `.gitignore` files of the folders above it, the nearest last.
    rules: Vec<Rc<Gitignore>>,
}

impl Entry {
    fn is_ignored(&self) -> bool {
        if self.is_root {
            return false;
        }
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(&self.path, self.kind.is_dir()));
        self.path.ends_with(".git") || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|it| it.is_ignore())
    }

    fn fits(&self, glob: &GlobMatcher, root: &Path) -> bool {
        if self.is_root || glob.glob().glob().starts_with('/') {
            return glob.is_match(&self.path);
        }
        glob.is_match(self.path.strip_prefix(root).unwrap_or(&self.path))
    }
}

/// Shows `visit` what is at and below `path` and fits `pattern`, until it has had enough. Links are not followed.
pub fn walk(
    path: Option<String>,
    pattern: Option<&str>,
    include_ignored: bool,
    mut visit: impl FnMut(&Entry, &mut Skipped) -> ControlFlow<()>,
) -> Result<Skipped> {
    let glob = pattern.map(matcher).transpose()?;
    let mut skipped = Skipped::default();
    for root in Place::or_all(path)? {
        let kind = root.explain(root.0.metadata())?.file_type();
        let mut rules: Vec<_> = root.0.ancestors().skip(1).filter_map(rules_of).collect();
        rules.reverse();
        let mut unvisited = vec![Entry { path: root.0.clone(), kind, is_root: true, rules }];
        while let Some(entry) = unvisited.pop() {
            let fits = glob.as_ref().is_none_or(|glob| entry.fits(glob, &root.0));
            if !include_ignored && entry.is_ignored() {
                skipped.ignored += usize::from(fits || entry.kind.is_dir());
                continue;
            }
            if fits && visit(&entry, &mut skipped).is_break() {
                return Ok(skipped);
            }
            if entry.kind.is_dir() {
                unvisited.extend(children(entry, &mut skipped).into_iter().rev());
            } else if entry.kind.is_symlink() && entry.path.is_dir() {
                skipped.links += 1;
            }
        }
    }
    Ok(skipped)
}

/// What is in `folder`, by name.
fn children(folder: Entry, skipped: &mut Skipped) -> Vec<Entry> {
    let Ok(listing) = fs::read_dir(&folder.path) else {
        skipped.unreadable += 1;
        return Vec::new();
    };
    let mut rules = folder.rules;
    rules.extend(rules_of(&folder.path));
    let mut children = Vec::new();
    for child in listing {
        match child.and_then(|child| Ok((child.path(), child.file_type()?))) {
            Ok((path, kind)) => children.push(Entry { path, kind, is_root: false, rules: rules.clone() }),
            Err(_) => skipped.unreadable += 1,
        }
    }
    children.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    children
}

fn rules_of(folder: &Path) -> Option<Rc<Gitignore>> {
    let (rules, _) = Gitignore::new(folder.join(".gitignore"));
    if rules.is_empty() { None } else { Some(Rc::new(rules)) }
}

fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let anchored =
        if pattern.contains('/') { pattern.trim_start_matches("./").into() } else { format!("**/{pattern}") };
    match GlobBuilder::new(&anchored).literal_separator(true).build() {
        Ok(glob) => Ok(glob.compile_matcher()),
        Err(cause) => Err(Error::invalid_input(format!("`{pattern}` is not a glob: {}", cause.kind()))),
    }
}
