//! Writing, editing, moving and deleting. These need `write: true`, and each is all or nothing.

use std::borrow::Cow;
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use similar::TextDiff;
use toolcrib_sdk::{Error, Result, data, tool};

use crate::granted_path::GrantedPath;
use crate::host;
use crate::read::MAX_PART_BYTES;

/// How much is handed to the host at once.
const CHUNK_BYTES: usize = 1 << 20;
/// The most bytes that are appended with one write. More could be cut short, so they go into a copy of the file.
const MAX_APPEND_IN_PLACE_BYTES: usize = 64 << 10;

const HARD_LINKS_NOTE: &str = "the file had other names (hard links), which keep the old contents";

#[data]
pub struct Changed {
    /// The absolute path.
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl Changed {
    fn at(target: &GrantedPath) -> Self {
        Self { path: target.to_text(), note: None }
    }
}

/// Creates a file, or replaces its contents, or appends to it. Missing folders are created.
#[tool(destructive, open_world = false, tags("file", "save", "create"))]
#[example(title = "A new note", args = {"path": "notes/today.md", "content": "# Today\n"}, hint = "its absolute path")]
pub fn write(
    /// The file. A relative path starts at the first granted folder.
    path: &str,
    content: &str,
    /// Add to the end, and keep what is there.
    #[default(false)]
    append: bool,
    /// `content` is base64, for a file that is not text.
    #[default(false)]
    base64: bool,
) -> Result<Changed> {
    let file = GrantedPath::for_writing(path)?;
    let bytes = if base64 { Cow::Owned(decode_base64(content)?) } else { Cow::Borrowed(content.as_bytes()) };
    if path.ends_with('/') || file.as_path().metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(file.error("names a folder, or something else that is not a regular file"));
    }
    let note = file.with_parent_folders(|| {
        if append {
            return append_to_file(&file, &bytes);
        }
        begin_change(&file, InitialContents::Empty)?;
        write_and_commit(&file, &bytes)
    })?;
    Ok(Changed { path: file.to_text(), note })
}

fn decode_base64(content: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD
        .decode(content.trim())
        .map_err(|cause| Error::invalid_input(format!("`content` is not base64: {cause}")))
}

/// Adds `bytes` to the end of `file`. Gives the note for the result, if there is one.
fn append_to_file(file: &GrantedPath, bytes: &[u8]) -> Result<Option<String>> {
    if bytes.len() > MAX_APPEND_IN_PLACE_BYTES {
        begin_change(file, InitialContents::CopyOfOld)?;
        return write_and_commit(file, bytes);
    }
    // An append in place commits no new contents, so the old ones need no copy.
    begin_change(file, InitialContents::Empty)?;
    host::append_in_place(bytes).map_err(|failure| file.host_error(failure))?;
    Ok(None)
}

/// What the new contents of a file start as.
#[derive(PartialEq, Eq)]
enum InitialContents {
    CopyOfOld,
    Empty,
}

/// Has the host start new contents for `file`. No other toolcrib changes the file until the commit or the call's end.
fn begin_change(file: &GrantedPath, initial_contents: InitialContents) -> Result<()> {
    let keep_contents = initial_contents == InitialContents::CopyOfOld;
    host::begin(&file.to_text(), keep_contents).map_err(|failure| file.host_error(failure))
}

/// Ends the change that has begun for `file`. Gives the note for the result, if there is one.
fn write_and_commit(file: &GrantedPath, bytes: &[u8]) -> Result<Option<String>> {
    for chunk in bytes.chunks(CHUNK_BYTES) {
        host::write(chunk).map_err(|failure| file.host_error(failure))?;
    }
    let had_hard_links = host::commit().map_err(|failure| file.host_error(failure))?;
    if had_hard_links { Ok(Some(HARD_LINKS_NOTE.into())) } else { Ok(None) }
}

#[data]
pub struct Edited {
    replacements: usize,
    /// What changed, as a unified diff.
    diff: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// Edits a text file by replacing one exact piece of text with another, and shows the diff.
#[tool(destructive, open_world = false, tags("file", "replace", "modify", "patch"))]
#[example(
    title = "Fix a word",
    args = {"path": "notes.md", "old_text": "teh plan", "new_text": "the plan"},
    hint = "replacements, diff"
)]
pub fn edit(
    /// The file. A relative path starts at the first granted folder.
    path: &str,
    /// The text to find, white space included. Give enough that it stands only once.
    #[schemars(length(min = 1))]
    old_text: &str,
    new_text: &str,
    /// Replace it wherever it stands.
    #[default(false)]
    replace_all: bool,
    /// Only show the diff, and change nothing.
    #[default(false)]
    dry_run: bool,
) -> Result<Edited> {
    let file = if dry_run { GrantedPath::for_reading(path)? } else { GrantedPath::for_writing(path)? };
    if !dry_run {
        // The change begins before the file is read, so that no other edit can come between reading and writing.
        begin_change(&file, InitialContents::Empty)?;
    }
    let before =
        io::read_to_string(file.open()?).map_err(|cause| file.error(&format!("cannot be edited as text: {cause}")))?;
    let occurrences = if replace_all { Occurrences::All } else { Occurrences::ExactlyOne };
    let (after, replacements) =
        replace(&before, old_text, new_text, occurrences).map_err(|problem| file.error(&problem))?;

    let mut diff = TextDiff::from_lines(&before, &after).unified_diff().header(path, path).to_string();
    if diff.len() > MAX_PART_BYTES {
        diff.truncate(diff.floor_char_boundary(MAX_PART_BYTES));
        diff.push_str("\n… the rest of the diff is left out\n");
    }
    let note = if dry_run { None } else { write_and_commit(&file, after.as_bytes())? };
    Ok(Edited { replacements, diff, note })
}

/// How many occurrences of a text an edit replaces.
#[derive(PartialEq, Eq)]
enum Occurrences {
    ExactlyOne,
    All,
}

/// Gives the new text and the number of replacements. An error continues a sentence that starts with the file's path.
fn replace(text: &str, old: &str, new: &str, occurrences: Occurrences) -> Result<(String, usize), String> {
    // Models write `\n` whatever the file has, and a file should not end up with both kinds of line ending.
    let needs_crlf = has_only_crlf(text) && !old.contains('\r');
    let old = if needs_crlf { to_crlf(old) } else { old.to_owned() };
    let new = if needs_crlf { to_crlf(new) } else { new.to_owned() };

    let count = text.matches(&old).count();
    if count == 0 {
        return Err("does not hold `old_text`; read the file, and copy the text exactly".into());
    }
    // Counting misses two occurrences that overlap. Comparing the first with the last does not.
    if occurrences == Occurrences::ExactlyOne && text.find(&old) != text.rfind(&old) {
        let count = count.max(2);
        return Err(format!("holds `old_text` {count} times; give more of its surroundings, or set `replace_all`"));
    }
    Ok((text.replace(&old, &new), count))
}

/// Whether `text` has line endings, and each of them is `\r\n`.
fn has_only_crlf(text: &str) -> bool {
    text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count()
}

fn to_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// Creates a folder (a directory), and any that are missing above it.
#[tool(name = "mkdir", idempotent, destructive = false, open_world = false)]
#[example(title = "Nested folders", args = {"path": "archive/2026"}, hint = "its absolute path")]
pub fn make_folder(
    /// The folder. A relative path starts at the first granted folder.
    path: &str,
) -> Result<Changed> {
    let folder = GrantedPath::for_writing(path)?;
    folder.with_parent_folders(|| fs::create_dir_all(folder.as_path()).map_err(|cause| folder.io_error(cause)))?;
    Ok(Changed::at(&folder))
}

/// Moves or renames a file or a folder. Missing folders are created.
#[tool(name = "move", destructive, open_world = false, tags("file", "rename"))]
#[example(title = "Archive a note", args = {"source": "today.md", "destination": "old/today.md"}, hint = "its new path")]
pub fn rename(
    source: &str,
    /// Its whole new path, not the folder to move it into.
    destination: &str,
    /// Replace what is at `destination`.
    #[default(false)]
    overwrite: bool,
) -> Result<Changed> {
    let from = GrantedPath::for_writing(source)?;
    let to = GrantedPath::for_writing(destination)?;
    let is_link = from.symlink_metadata()?.is_symlink();
    if destination.ends_with('/') && !from.as_path().is_dir() {
        return Err(to.error("names a folder; give the whole new path, with the file's name"));
    }
    if to.as_path().starts_with(from.as_path()) {
        return Err(from.error("cannot be moved onto or into itself"));
    }
    if let Ok(existing) = to.as_path().symlink_metadata() {
        if !overwrite {
            return Err(to.error("exists already; choose another path, or set `overwrite`"));
        }
        if is_link && existing.is_file() {
            return Err(from.error("is a link, and would replace what it may point to"));
        }
    }
    to.with_parent_folders(|| {
        host::move_(&from.to_text(), &to.to_text(), overwrite).map_err(|failure| to.host_error(failure))
    })?;
    Ok(Changed::at(&to))
}

/// Deletes a file, a link or an empty folder (a directory). A link is not followed.
#[tool(destructive, open_world = false, tags("file", "remove", "rm"))]
#[example(title = "A folder and all in it", args = {"path": "old", "recursive": true}, hint = "its absolute path")]
pub fn delete(
    /// The file or folder. A relative path starts at the first granted folder.
    path: &str,
    /// Also delete a folder that is not empty, with all that is in it.
    #[default(false)]
    recursive: bool,
) -> Result<Changed> {
    let target = GrantedPath::for_writing(path)?;
    if target.contains_granted_folder() {
        return Err(target.error("is or holds a granted folder, which cannot be deleted"));
    }
    let is_folder = target.symlink_metadata()?.is_dir();
    if path.ends_with('/') && !is_folder {
        return Err(target.error("is not a folder; leave out the `/` to delete it"));
    }
    if is_folder && !recursive && !is_empty_folder(&target)? {
        return Err(target.error("is a folder that is not empty; set `recursive` to delete all that is in it"));
    }
    host::delete(&target.to_text(), recursive).map_err(|failure| target.host_error(failure))?;
    Ok(Changed::at(&target))
}

fn is_empty_folder(folder: &GrantedPath) -> Result<bool> {
    let mut children = fs::read_dir(folder.as_path()).map_err(|cause| folder.io_error(cause))?;
    Ok(children.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_files_line_endings() {
        assert_eq!(replace("a\r\nb\r\n", "a\nb", "x\ny", Occurrences::ExactlyOne), Ok(("x\r\ny\r\n".into(), 1)));
        assert_eq!(replace("a\r\nb\n", "b\n", "y\n", Occurrences::ExactlyOne), Ok(("a\r\ny\n".into(), 1)));
        assert_eq!(
            replace("a\r\nb\r\n", "\r\n", "\n", Occurrences::All),
            Ok(("a\nb\n".into(), 2)),
            "unless it names them"
        );
    }

    #[test]
    fn an_edit_that_could_mean_two_places_is_refused() {
        assert!(replace("a a", "a", "b", Occurrences::ExactlyOne).is_err());
        assert!(replace("aaa", "aa", "b", Occurrences::ExactlyOne).is_err());
        assert_eq!(replace("a a", "a", "b", Occurrences::All), Ok(("b b".into(), 2)));
    }
}
