//! Reading one file.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use base64::prelude::{BASE64_STANDARD, Engine};
use toolcrib_sdk::{Content, Result, attach, data, tool};

use crate::place::Place;

/// The most bytes in one answer. A model has to read them.
pub const MAX_PART: usize = 256 << 10;
/// The largest image that is attached.
const MAX_IMAGE: u64 = 5 << 20;
/// Each read is a call to the host, so they are few and large.
pub const BUFFER: usize = 64 << 10;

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
    let place = Place::to_read(path)?;
    let file = place.open()?;
    let size = place.explain(file.metadata())?.len();
    let mut file = BufReader::with_capacity(BUFFER, file);
    let mut part = Part { content: String::new(), size, next: None, note: None };
    let head = place.explain(file.fill_buf())?;
    let read = match (unit, image_type(head).filter(|_| size <= MAX_IMAGE)) {
        (Unit::Bytes, _) => read_bytes(&mut file, start, count.unwrap_or(u64::MAX), &mut part),
        (Unit::Lines, Some(media_type)) => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map(|_| attach(Content::image(&bytes, media_type)))
        }
        (Unit::Lines, None) if head.contains(&0) => {
            return Err(place.fault("is not UTF-8 text; read it with `unit: bytes`"));
        }
        (Unit::Lines, None) => read_lines(&mut file, start, count.unwrap_or(2000), &mut part),
    };
    place.explain(read).map(|()| part)
}

/// How many lines or bytes come before `start`. Only a negative one needs their `total`.
fn skipped(start: i64, total: impl FnOnce() -> std::io::Result<u64>) -> std::io::Result<u64> {
    Ok(if start < 0 { total()?.saturating_sub(start.unsigned_abs()) } else { start.unsigned_abs().saturating_sub(1) })
}

fn read_bytes(file: &mut (impl Read + Seek), start: i64, count: u64, part: &mut Part) -> std::io::Result<()> {
    let from = file.seek(SeekFrom::Start(skipped(start, || Ok(part.size))?.min(part.size)))?;
    let mut bytes = Vec::new();
    let end = from + file.take(count.min(MAX_PART as u64)).read_to_end(&mut bytes)? as u64;
    (part.content, part.next) = (BASE64_STANDARD.encode(bytes), (end < part.size).then_some(end + 1));
    Ok(())
}

fn read_lines(file: &mut (impl BufRead + Seek), start: i64, count: u64, part: &mut Part) -> std::io::Result<()> {
    let before = skipped(start, || skip_lines(file, u64::MAX).and_then(|total| file.rewind().map(|()| total)))?;
    let first = skip_lines(file, before)? + 1;
    let mut text = Vec::new();
    for number in first.. {
        let kept = text.len();
        if file.fill_buf()?.is_empty() {
            break;
        }
        file.take((MAX_PART + 1 - kept) as u64).read_until(b'\n', &mut text)?;
        if text.len() > MAX_PART && number == first {
            if !text.ends_with(b"\n") {
                file.skip_until(b'\n')?;
            }
            part.note = Some(format!("line {number} is cut at {MAX_PART} bytes; `unit: bytes` reads all of it"));
            part.next = (!file.fill_buf()?.is_empty()).then_some(number + 1);
            break;
        }
        if text.len() > MAX_PART || number - first == count {
            text.truncate(kept);
            part.next = Some(number);
            break;
        }
    }
    part.content = String::from_utf8(text).unwrap_or_else(|invalid| {
        part.note.get_or_insert("some bytes are not UTF-8, and are shown as �".into());
        String::from_utf8_lossy(invalid.as_bytes()).into_owned()
    });
    Ok(())
}

/// Skips at most `count` lines, and says how many there were.
fn skip_lines(file: &mut impl BufRead, count: u64) -> std::io::Result<u64> {
    let mut skipped = 0;
    while skipped < count && file.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}

fn image_type(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        _ if head.starts_with(b"GIF87a") || head.starts_with(b"GIF89a") => Some("image/gif"),
        _ if head.starts_with(b"RIFF") && head.get(8..12) == Some(b"WEBP") => Some("image/webp"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn lines(text: &str, start: i64, count: u64) -> Part {
        let mut part = Part { content: String::new(), size: 0, next: None, note: None };
        read_lines(&mut Cursor::new(text), start, count, &mut part).unwrap();
        part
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
        let text = format!("a\n{}\nc", "x".repeat(2 * MAX_PART));
        let (first, second) = (lines(&text, 1, 9), lines(&text, 2, 9));
        assert_eq!((&*first.content, first.next, first.note), ("a\n", Some(2), None));
        assert!(second.note.unwrap().contains("line 2 is cut") && second.next == Some(3));
    }
}
