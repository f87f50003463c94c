//! Reading one file.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use base64::prelude::{BASE64_STANDARD, Engine};
use toolcrib_sdk::{Content, Result, attach, data, tool};

use crate::granted_path::GrantedPath;

/// The most bytes in one answer. A model has to read them.
pub const MAX_PART_BYTES: usize = 256 << 10;
/// The largest image that is attached.
const MAX_IMAGE_BYTES: u64 = 5 << 20;
/// The size of a read buffer. Each read is a call to the host, so reads should be few and large.
pub const BUFFER_BYTES: usize = 64 << 10;
/// How many lines are read unless the caller gives a `count`.
const DEFAULT_LINE_COUNT: u64 = 2000;

#[data]
#[derive(Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Lines,
    Bytes,
}

#[data]
pub struct Part {
    /// The text; for bytes, base64. It is empty for an image, which is attached instead.
    content: String,
    /// The size of the whole file in bytes.
    size: u64,
    /// If there is more, the `start` from which to go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<u64>,
    /// What is not as it stands in the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// Reads a file, or a range of its lines or bytes. An image comes back as an image.
#[tool(read_only, open_world = false, tags("file", "cat", "view", "head", "tail"))]
#[example(title = "The last ten lines", args = {"path": "notes.md", "start": -10}, hint = "content, size")]
pub fn read(
    /// The file. A relative path starts at the first granted folder.
    path: &str,
    /// The first line or byte, counted from 1. A negative number counts from the end.
    #[default(1)]
    start: i64,
    /// The most lines or bytes to read; by default 2000 lines. An answer holds at most 256 KiB.
    #[schemars(range(min = 1))]
    count: Option<u64>,
    /// With `bytes`, any file can be read, as base64.
    #[default(Unit::Lines)]
    unit: Unit,
) -> Result<Part> {
    let source = GrantedPath::for_reading(path)?;
    let io_error = |cause| source.io_error(cause);
    let file = source.open()?;
    let size = file.metadata().map_err(io_error)?.len();
    let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
    let head = file.fill_buf().map_err(io_error)?;

    if matches!(unit, Unit::Bytes) {
        return read_bytes(&mut file, size, start, count.unwrap_or(u64::MAX)).map_err(io_error);
    }
    if size <= MAX_IMAGE_BYTES
        && let Some(media_type) = detect_image_type(head)
    {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(io_error)?;
        attach(Content::image(&bytes, media_type));
        return Ok(Part::empty(size));
    }
    if head.contains(&0) {
        return Err(source.error("is not UTF-8 text; read it with `unit: bytes`"));
    }
    read_lines(&mut file, size, start, count.unwrap_or(DEFAULT_LINE_COUNT)).map_err(io_error)
}

impl Part {
    /// A part with no content, of a file that has `size` bytes.
    fn empty(size: u64) -> Self {
        Self { content: String::new(), size, next: None, note: None }
    }
}

fn read_bytes(file: &mut (impl Read + Seek), size: u64, start: i64, count: u64) -> io::Result<Part> {
    let bytes_before =
        if start < 0 { size.saturating_sub(start.unsigned_abs()) } else { start.unsigned_abs().saturating_sub(1) };
    let offset = file.seek(SeekFrom::Start(bytes_before.min(size)))?;
    let mut bytes = Vec::new();
    file.take(count.min(MAX_PART_BYTES as u64)).read_to_end(&mut bytes)?;

    let end = offset + bytes.len() as u64;
    let next = if end < size { Some(end + 1) } else { None };
    Ok(Part { content: BASE64_STANDARD.encode(bytes), size, next, note: None })
}

fn read_lines(file: &mut (impl BufRead + Seek), size: u64, start: i64, count: u64) -> io::Result<Part> {
    let first_line = seek_to_line(file, start)?;
    let mut part = Part::empty(size);
    let mut text = Vec::new();
    for line in first_line.. {
        if is_at_end(file)? {
            break;
        }
        // One byte more than fits is read, to learn whether the line is too long.
        let length_before = text.len();
        file.take((MAX_PART_BYTES + 1 - length_before) as u64).read_until(b'\n', &mut text)?;
        let is_too_long = text.len() > MAX_PART_BYTES;

        if is_too_long && line == first_line {
            // No part could hold this line whole, so its start is given, and the next part begins after it.
            if !text.ends_with(b"\n") {
                file.skip_until(b'\n')?;
            }
            part.note = Some(format!("line {line} is cut at {MAX_PART_BYTES} bytes; `unit: bytes` reads all of it"));
            if !is_at_end(file)? {
                part.next = Some(line + 1);
            }
            break;
        }
        if is_too_long || line - first_line == count {
            text.truncate(length_before);
            part.next = Some(line);
            break;
        }
    }

    match String::from_utf8(text) {
        Ok(content) => part.content = content,
        Err(invalid) => {
            part.content = String::from_utf8_lossy(invalid.as_bytes()).into_owned();
            if part.note.is_none() {
                part.note = Some("some bytes are not UTF-8, and are shown as �".into());
            }
        }
    }
    Ok(part)
}

fn is_at_end(file: &mut impl BufRead) -> io::Result<bool> {
    Ok(file.fill_buf()?.is_empty())
}

/// Moves to the line `start`, which counts from the end if it is negative. Gives the number of the line that is next.
fn seek_to_line(file: &mut (impl BufRead + Seek), start: i64) -> io::Result<u64> {
    let lines_before = if start < 0 {
        let total = skip_lines(file, u64::MAX)?;
        file.rewind()?;
        total.saturating_sub(start.unsigned_abs())
    } else {
        start.unsigned_abs().saturating_sub(1)
    };
    Ok(skip_lines(file, lines_before)? + 1)
}

/// Skips at most `count` lines, and says how many there were.
fn skip_lines(file: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let mut skipped = 0;
    while skipped < count && file.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}

/// Recognises an image by the signature in its first bytes.
fn detect_image_type(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn lines(text: &str, start: i64, count: u64) -> Part {
        read_lines(&mut Cursor::new(text), text.len() as u64, start, count).unwrap()
    }

    #[test]
    fn a_range_of_lines_says_where_to_go_on() {
        for (start, count, content, next) in [
            (1, 9, "a\r\nb\nc", None),
            (0, 1, "a\r\n", Some(2)),
            (2, 2, "b\nc", None),
            (-2, 1, "b\n", Some(3)),
            (i64::MIN, 3, "a\r\nb\nc", None),
            (i64::MAX, 1, "", None),
        ] {
            let part = lines("a\r\nb\nc", start, count);
            assert_eq!((&*part.content, part.next), (content, next), "{count} from {start}");
        }
    }

    #[test]
    fn only_a_line_that_is_too_long_by_itself_is_cut() {
        let text = format!("a\n{}\nc", "x".repeat(2 * MAX_PART_BYTES));
        let first = lines(&text, 1, 9);
        let second = lines(&text, 2, 9);
        assert_eq!((&*first.content, first.next, first.note), ("a\n", Some(2), None));
        assert!(second.note.unwrap().contains("line 2 is cut") && second.next == Some(3));
    }
}
