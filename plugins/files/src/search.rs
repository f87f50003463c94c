//! Finding files by name, and lines by content.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};
use toolcrib_sdk::{Error, Result, data, tool};

use crate::read::BUFFER_BYTES;
use crate::skipped::{Skipped, is_zero};
use crate::walk::walk;

/// The most bytes of a line that are searched.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;
/// The most bytes of a line that are shown.
const MAX_SHOWN_BYTES: usize = 400;
/// How many bytes before a match are shown, where a line is too long to show whole.
const SHOWN_BEFORE_MATCH: usize = MAX_SHOWN_BYTES / 4;
const UTF8_BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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
    let skipped = walk(path.as_deref(), Some(pattern), include_ignored, |entry, _| {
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
    let regex = RegexBuilder::new(pattern)
        .case_insensitive(ignore_case)
        .build()
        .map_err(|cause| Error::invalid_input(format!("`pattern` is not valid: {cause}")))?;
    let mut search = LineSearch { regex, context, limit, matches: Vec::new(), truncated: false };
    let skipped = walk(path.as_deref(), glob.as_deref(), include_ignored, |entry, skipped| {
        if entry.kind.is_file() && search.search_file(&entry.path, skipped).is_err() {
            skipped.unreadable += 1;
        }
        // The walk itself counts the links to folders.
        if entry.kind.is_symlink() && !entry.path.is_dir() {
            skipped.links += 1;
        }
        if search.truncated { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(Matches { matches: search.matches, truncated: search.truncated, skipped: skipped.count(), note: skipped.note() })
}

/// What one call of `grep` looks for, and what it has found so far.
struct LineSearch {
    regex: Regex,
    /// How many lines are shown before and after each match.
    context: usize,
    limit: usize,
    matches: Vec<Match>,
    /// Whether a match beyond `limit` was found.
    truncated: bool,
}

impl LineSearch {
    /// Adds the matches in the file at `path`. Fails if the file cannot be read, or is not text.
    fn search_file(&mut self, path: &Path, skipped: &mut Skipped) -> io::Result<()> {
        let mut file = open_text_file(path)?;
        let first_match_of_file = self.matches.len();
        let mut previous_lines = VecDeque::new();
        let mut buffer = Vec::new();
        for number in 1_u64.. {
            let Some(line) = read_line(&mut file, &mut buffer, skipped)? else { break };

            // This line is context for each match that is at most `context` lines above it.
            for earlier in self.matches[first_match_of_file..].iter_mut().rev() {
                if number - earlier.line > self.context as u64 {
                    break;
                }
                earlier.after.push(excerpt(line, 0));
            }

            if let Some(found) = self.regex.find(line) {
                if self.matches.len() == self.limit {
                    self.truncated = true;
                    break;
                }
                self.matches.push(Match {
                    path: path.to_string_lossy().into_owned(),
                    line: number,
                    text: excerpt(line, found.start()),
                    before: previous_lines.clone().into(),
                    after: Vec::new(),
                });
            }

            if self.context > 0 {
                if previous_lines.len() == self.context {
                    previous_lines.pop_front();
                }
                previous_lines.push_back(excerpt(line, 0));
            }
        }
        Ok(())
    }
}

/// Opens a file and moves past its byte order mark. A file with a NUL byte near its start is refused as binary.
fn open_text_file(path: &Path) -> io::Result<BufReader<File>> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    let head = file.fill_buf()?;
    if head.contains(&0) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    if head.starts_with(UTF8_BYTE_ORDER_MARK) {
        file.consume(UTF8_BYTE_ORDER_MARK.len());
    }
    Ok(file)
}

/// Reads the next line into `buffer`, and gives it without its line ending. The rest of a very long line is skipped.
fn read_line<'a>(
    file: &mut BufReader<File>,
    buffer: &'a mut Vec<u8>,
    skipped: &mut Skipped,
) -> io::Result<Option<&'a [u8]>> {
    buffer.clear();
    file.by_ref().take(MAX_SEARCHED_BYTES).read_until(b'\n', buffer)?;
    if buffer.is_empty() {
        return Ok(None);
    }
    if !buffer.ends_with(b"\n") {
        let bytes_left_in_line = file.skip_until(b'\n')?;
        if bytes_left_in_line > 0 {
            skipped.long_lines += 1;
        }
    }
    let line = buffer.as_slice();
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    Ok(Some(line.strip_suffix(b"\r").unwrap_or(line)))
}

/// Gives the line, or if it is long the part of it around the byte at `offset`.
fn excerpt(line: &[u8], offset: usize) -> String {
    let start = if line.len() <= MAX_SHOWN_BYTES { 0 } else { offset.saturating_sub(SHOWN_BEFORE_MATCH) };
    let end = line.len().min(start + MAX_SHOWN_BYTES);
    let prefix = if start > 0 { "…" } else { "" };
    let suffix = if end < line.len() { "…" } else { "" };
    format!("{prefix}{}{suffix}", String::from_utf8_lossy(&line[start..end]))
}
