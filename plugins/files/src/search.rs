//! Finding files by name, and lines by content.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::Gitignore;
use ignore::{DirEntry, WalkBuilder};
use regex::bytes::{Regex, RegexBuilder};
use toolcrib_sdk::{Error, Result, data, tool};

use crate::place::Place;
use crate::read::BUFFER;

/// The most bytes of a line that are searched, and that are shown.
const MAX_LINE: u64 = 1 << 20;
const MAX_SHOWN: usize = 400;

#[data]
pub struct Paths {
    paths: Vec<String>,
    /// Whether `limit` left some out.
    truncated: bool,
}

/// Finds files and folders whose path fits a glob pattern, at any depth.
#[tool(read_only, open_world = false, tags("file", "find", "search", "tree"))]
#[example(title = "All Markdown", args = {"pattern": "*.md"}, hint = "absolute paths, sorted")]
pub fn glob(
    /// Such as `src/**/*.{rs,toml}`. One with no `/`, such as `*.md`, is matched against names.
    pattern: &str,
    /// The folder to search; by default every granted folder.
    path: Option<String>,
    /// Also search `.git`, and what `.gitignore` files leave out.
    #[default(false)]
    include_ignored: bool,
    /// The most paths.
    #[default(500)]
    limit: usize,
) -> Result<Paths> {
    let mut found = walk(path, Some(pattern), include_ignored)?.flatten().filter(|entry| entry.depth() > 0);
    let paths = found.by_ref().take(limit).map(|entry| entry.path().to_string_lossy().into_owned()).collect();
    Ok(Paths { paths, truncated: found.next().is_some() })
}

#[data]
pub struct Matches {
    matches: Vec<Match>,
    /// Whether `limit` left some out.
    truncated: bool,
    /// How many files were not searched, because they are not UTF-8 text or cannot be read.
    skipped: usize,
}

#[data]
pub struct Match {
    path: String,
    /// Counted from 1.
    line: u64,
    text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    before: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

/// Searches the contents of text files for the lines that match a regular expression.
#[tool(read_only, open_world = false, tags("file", "find"))]
#[example(title = "Open tasks", args = {"pattern": r"- \[ \]", "glob": "*.md"}, hint = "path, line and text of each")]
pub fn grep(
    /// The regular expression, in the syntax of RE2 and Rust.
    pattern: &str,
    /// The file or folder to search; by default every granted folder.
    path: Option<String>,
    /// Search only the files that fit this, such as `*.rs` or `docs/**`.
    glob: Option<String>,
    #[default(false)] ignore_case: bool,
    /// How many lines to show before and after each match.
    #[default(0)]
    #[schemars(range(max = 20))]
    context: usize,
    /// Also search `.git`, and what `.gitignore` files leave out.
    #[default(false)]
    include_ignored: bool,
    /// The most matches.
    #[default(100)]
    limit: usize,
) -> Result<Matches> {
    let regex = RegexBuilder::new(pattern).case_insensitive(ignore_case).build();
    let regex = regex.map_err(|cause| Error::invalid_input(format!("`pattern` is not valid: {cause}")))?;
    let mut result = Matches { matches: Vec::new(), truncated: false, skipped: 0 };
    for entry in walk(path, glob.as_deref(), include_ignored)? {
        result.skipped += usize::from(entry.is_none());
        if let Some(entry) = entry.filter(|it| it.file_type().is_some_and(|kind| kind.is_file())) {
            let scanned = scan(entry.path(), &regex, context, limit, &mut result);
            result.skipped += usize::from(scanned.is_err());
        }
        if result.truncated {
            break;
        }
    }
    Ok(result)
}

fn scan(path: &Path, regex: &Regex, context: usize, limit: usize, result: &mut Matches) -> io::Result<()> {
    let mut file = BufReader::with_capacity(BUFFER, File::open(path)?);
    if file.fill_buf()?.contains(&0) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    if file.buffer().starts_with("\u{feff}".as_bytes()) {
        file.consume('\u{feff}'.len_utf8());
    }
    let (earlier, mut before, mut bytes) = (result.matches.len(), VecDeque::new(), Vec::new());
    for line in 1.. {
        bytes.clear();
        match file.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes)? {
            0 => break,
            _ if !bytes.ends_with(b"\n") => drop(file.skip_until(b'\n')?),
            _ => {}
        }
        let text = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let waiting = result.matches[earlier..].iter_mut().rev().take_while(|it| line - it.line <= context as u64);
        waiting.for_each(|it| it.after.push(shown(text, 0)));

        if let Some(found) = regex.find(text) {
            if result.matches.len() == limit {
                result.truncated = true;
                break;
            }
            let (path, text) = (path.to_string_lossy().into_owned(), shown(text, found.start()));
            result.matches.push(Match { path, line, text, before: before.clone().into(), after: Vec::new() });
        }
        if context > 0 {
            before.push_back(shown(text, 0));
            before.drain(..before.len().saturating_sub(context));
        }
    }
    Ok(())
}

/// The line, or if it is long the part of it around `at`.
fn shown(line: &[u8], at: usize) -> String {
    let start = if line.len() <= MAX_SHOWN { 0 } else { at.saturating_sub(MAX_SHOWN / 4) };
    let end = line.len().min(start + MAX_SHOWN);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), String::from_utf8_lossy(&line[start..end]), mark(end < line.len()))
}

/// What is at and below `path` and fits `pattern`, sorted, with `None` for what cannot be read. Links are not followed.
fn walk(
    path: Option<String>,
    pattern: Option<&str>,
    include_ignored: bool,
) -> Result<impl Iterator<Item = Option<DirEntry>>> {
    let matcher = pattern.map(matcher).transpose()?;
    let roots = Place::or_all(path)?;
    roots.iter().try_for_each(|root| root.explain(root.0.metadata()).map(drop))?;
    Ok(roots.into_iter().flat_map(move |Place(root)| {
        // The walker cannot find the `.gitignore` files above its root by itself under WASI.
        let rules_of = |folder: &Path| Gitignore::new(folder.join(".gitignore")).0;
        let above: Vec<_> = root.ancestors().skip(1).map(rules_of).collect();
        let is_ignored = move |entry: &DirEntry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let verdict = above.iter().map(|rules| rules.matched(entry.path(), is_folder)).find(|it| !it.is_none());
            // A nearer file may take it back.
            let mut nearer = entry.path().ancestors().skip(1).take(entry.depth()).map(rules_of);
            let is_excepted = |rules: Gitignore| rules.matched(entry.path(), is_folder).is_whitelist();
            entry.file_name() == ".git" || verdict.is_some_and(|it| it.is_ignore()) && !nearer.any(is_excepted)
        };
        let mut walker = WalkBuilder::new(&root);
        walker.standard_filters(false).git_ignore(!include_ignored).require_git(false);
        walker.sort_by_file_name(Ord::cmp).filter_entry(move |entry| include_ignored || !is_ignored(entry));
        let matcher = matcher.clone();
        walker.build().map(std::result::Result::ok).filter(move |entry| {
            let Some(entry) = entry else { return true };
            let relative = entry.path().strip_prefix(&root).ok().filter(|_| entry.depth() > 0);
            matcher.as_ref().is_none_or(|it| {
                it.is_match(relative.filter(|_| !it.glob().glob().starts_with('/')).unwrap_or(entry.path()))
            })
        })
    }))
}

fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let anchored =
        if pattern.contains('/') { pattern.trim_start_matches("./").into() } else { format!("**/{pattern}") };
    let glob = GlobBuilder::new(&anchored).literal_separator(true).build();
    Ok(glob
        .map_err(|cause| Error::invalid_input(format!("`{pattern}` is not a glob: {}", cause.kind())))?
        .compile_matcher())
}
