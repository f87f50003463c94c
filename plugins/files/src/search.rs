//! Finding files by name, and lines by content.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};
use toolcrib_sdk::{Error, Result, data, tool};

use crate::read::BUFFER;
use crate::skipped::{Skipped, is_zero};
use crate::walk::walk;

/// The most bytes of a line that are searched, and that are shown.
const MAX_LINE: u64 = 1 << 20;
const MAX_SHOWN: usize = 400;

#[data]
pub struct Paths {
    paths: Vec<String>,
    /// Whether `limit` left some out.
    truncated: bool,
    /// How many names and folders could not be read.
    #[serde(default, skip_serializing_if = "is_zero")]
    skipped: usize,
    /// What was passed over, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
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
    let mut paths = Vec::new();
    let mut truncated = false;
    let skipped = walk(path, Some(pattern), include_ignored, |entry, _| {
        if entry.is_root {
            return ControlFlow::Continue(());
        }
        if paths.len() == limit {
            truncated = true;
            return ControlFlow::Break(());
        }
        paths.push(entry.path.to_string_lossy().into_owned());
        ControlFlow::Continue(())
    })?;
    Ok(Paths { paths, truncated, skipped: skipped.count(), note: skipped.note() })
}

#[data]
pub struct Matches {
    matches: Vec<Match>,
    /// Whether `limit` left some out.
    truncated: bool,
    /// How many files were not searched, because they are not UTF-8 text or cannot be read.
    skipped: usize,
    /// What was passed over, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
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
    let mut result = Matches { matches: Vec::new(), truncated: false, skipped: 0, note: None };
    let skipped = walk(path, glob.as_deref(), include_ignored, |entry, skipped| {
        if entry.kind.is_file() && scan(&entry.path, &regex, context, limit, &mut result, skipped).is_err() {
            skipped.unreadable += 1;
        }
        // The walk itself counts the links to folders.
        if entry.kind.is_symlink() && !entry.path.is_dir() {
            skipped.links += 1;
        }
        if result.truncated { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(Matches { skipped: skipped.count(), note: skipped.note(), ..result })
}

fn scan(
    path: &Path,
    regex: &Regex,
    context: usize,
    limit: usize,
    result: &mut Matches,
    skipped: &mut Skipped,
) -> io::Result<()> {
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
            _ if !bytes.ends_with(b"\n") => skipped.long_lines += usize::from(file.skip_until(b'\n')? > 0),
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
