//! Writing, editing, moving and deleting. These need `write: true`, and each is all or nothing.

use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use similar::TextDiff;
use toolcrib_sdk::{Error, Result, data, tool};

use crate::host;
use crate::place::Place;
use crate::read::MAX_PART;

/// How much is handed to the host at once.
const PIECE: usize = 1 << 20;
/// The most bytes that are appended with one write. More could be cut short, so they go into a copy of the file.
const MAX_IN_PLACE: usize = 64 << 10;

const OTHER_NAMES: &str = "the file had other names (hard links), which keep the old contents";

#[data]
pub struct Changed {
    /// The absolute path.
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl Changed {
    fn at(place: &Place) -> Self {
        Self { path: place.text(), note: None }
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
    let place = Place::to_write(path)?;
    let decoded = base64.then(|| BASE64_STANDARD.decode(content.trim())).transpose();
    let decoded = decoded.map_err(|cause| Error::invalid_input(format!("`content` is not base64: {cause}")))?;
    let bytes = decoded.as_deref().unwrap_or(content.as_bytes());
    if path.ends_with('/') || place.0.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(place.fault("names a folder, or something else that is not a regular file"));
    }
    let note = place.with_parents(|| {
        let is_in_place = append && bytes.len() <= MAX_IN_PLACE;
        place.explain_change(host::begin(&place.text(), append && !is_in_place))?;
        if is_in_place {
            place.explain_change(host::append_in_place(bytes))?;
            return Ok(None);
        }
        write_and_commit(&place, bytes)
    })?;
    Ok(Changed { path: place.text(), note })
}

/// Ends the change that has begun at `place`, and gives what its result has to say.
fn write_and_commit(place: &Place, bytes: &[u8]) -> Result<Option<String>> {
    for piece in bytes.chunks(PIECE) {
        place.explain_change(host::write(piece))?;
    }
    let has_other_names = place.explain_change(host::commit())?;
    Ok(has_other_names.then(|| OTHER_NAMES.into()))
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
    let place = if dry_run { Place::to_read(path)? } else { Place::to_write(path)? };
    if !dry_run {
        // Before it is read, so that no other edit can come between reading and writing.
        place.explain_change(host::begin(&place.text(), false))?;
    }
    let old = io::read_to_string(place.open()?)
        .map_err(|cause| place.fault(&format!("cannot be edited as text: {cause}")))?;
    let (new, replacements) = replace(&old, old_text, new_text, replace_all).map_err(|why| place.fault(&why))?;
    let mut diff = TextDiff::from_lines(&old, &new).unified_diff().header(path, path).to_string();
    if diff.len() > MAX_PART {
        diff.replace_range(diff.floor_char_boundary(MAX_PART).., "\n… the rest of the diff is left out\n");
    }
    let note = if dry_run { None } else { write_and_commit(&place, new.as_bytes())? };
    Ok(Edited { replacements, diff, note })
}

fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<(String, usize), String> {
    // Models write `\n` whatever the file has, and a file should not end up with both.
    let is_crlf = text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count();
    let is_fitted = is_crlf && !old.contains('\r');
    let fitted = |it: &str| if is_fitted { it.replace("\r\n", "\n").replace('\n', "\r\n") } else { it.into() };
    let (old, new) = (fitted(old), fitted(new));
    match text.matches(&old).count() {
        0 => Err("does not hold `old_text`; read the file, and copy the text exactly".into()),
        // The first and the last differ also where two overlap, which counting misses.
        count if all || text.find(&old) == text.rfind(&old) => Ok((text.replace(&old, &new), count)),
        count => {
            Err(format!("holds `old_text` {} times; give more of its surroundings, or set `replace_all`", count.max(2)))
        }
    }
}

/// Creates a folder (a directory), and any that are missing above it.
#[tool(name = "mkdir", idempotent, destructive = false, open_world = false)]
#[example(title = "Nested folders", args = {"path": "archive/2026"}, hint = "its absolute path")]
pub fn make_folder(
    /// The folder. A relative path starts at the first granted folder.
    path: &str,
) -> Result<Changed> {
    let place = Place::to_write(path)?;
    place.with_parents(|| place.explain(fs::create_dir_all(&place.0)))?;
    Ok(Changed::at(&place))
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
    let (from, to) = (Place::to_write(source)?, Place::to_write(destination)?);
    let is_link = from.explain(from.0.symlink_metadata())?.is_symlink();
    if destination.ends_with('/') && !from.0.is_dir() {
        return Err(to.fault("names a folder; give the whole new path, with the file's name"));
    }
    if to.0.starts_with(&from.0) {
        return Err(from.fault("cannot be moved onto or into itself"));
    }
    match to.0.symlink_metadata() {
        Ok(_) if !overwrite => return Err(to.fault("exists already; choose another path, or set `overwrite`")),
        Ok(existing) if is_link && existing.is_file() => {
            return Err(from.fault("is a link, and would replace what it may point to"));
        }
        _ => {}
    }
    to.with_parents(|| to.explain_change(host::move_(&from.text(), &to.text(), overwrite)))?;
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
    let place = Place::to_write(path)?;
    if place.holds_a_grant() {
        return Err(place.fault("is or holds a granted folder, which cannot be deleted"));
    }
    let is_folder = place.explain(place.0.symlink_metadata())?.is_dir();
    if path.ends_with('/') && !is_folder {
        return Err(place.fault("is not a folder; leave out the `/` to delete it"));
    }
    if is_folder && !recursive && place.explain(fs::read_dir(&place.0))?.next().is_some() {
        return Err(place.fault("is a folder that is not empty; set `recursive` to delete all that is in it"));
    }
    place.explain_change(host::delete(&place.text(), recursive))?;
    Ok(Changed::at(&place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_files_line_endings() {
        assert_eq!(replace("a\r\nb\r\n", "a\nb", "x\ny", false), Ok(("x\r\ny\r\n".into(), 1)));
        assert_eq!(replace("a\r\nb\n", "b\n", "y\n", false), Ok(("a\r\ny\n".into(), 1)));
        assert_eq!(replace("a\r\nb\r\n", "\r\n", "\n", true), Ok(("a\nb\n".into(), 2)), "unless it names them");
    }

    #[test]
    fn an_edit_that_could_mean_two_places_is_refused() {
        assert!(replace("a a", "a", "b", false).is_err() && replace("aaa", "aa", "b", false).is_err());
        assert_eq!(replace("a a", "a", "b", true), Ok(("b b".into(), 2)));
    }
}
