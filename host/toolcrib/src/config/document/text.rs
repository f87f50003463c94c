//! Reads a text file that a user wrote.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;

const MIB: u64 = 1 << 20;
/// The most bytes in a config file, or in a file that one refers to for a value.
const MAX_FILE_BYTES: u64 = 4 * MIB;

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    read_text_up_to(path, MAX_FILE_BYTES)
}

/// Reads a file as [`read_text`] does, with another limit on its size.
pub fn read_text_up_to(path: &Path, max_bytes: u64) -> io::Result<String> {
    if fs::metadata(path)?.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("it is larger than {} MiB", max_bytes / MIB)));
    }
    decode(&bytes)
}

fn decode(bytes: &[u8]) -> io::Result<String> {
    // A byte order mark overrides UTF-8, and is left out of the text.
    let (text, encoding, has_invalid_bytes) = UTF_8.decode(bytes);

    // Read as UTF-8, UTF-16 has a NUL beside each ASCII character. Its other characters are often invalid bytes, so
    // this check comes first, to name the real cause.
    if bytes.iter().take(2).any(|&byte| byte == 0) {
        return Err(io::Error::other(
            "it has NUL characters, so it is probably UTF-16 without a byte order mark; save it as UTF-8",
        ));
    }
    if has_invalid_bytes && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
        let line = text[..offset].matches('\n').count() + 1;
        return Err(io::Error::other(format!("line {line} is not valid {}; save the file as UTF-8", encoding.name())));
    }
    Ok(text.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_byte_order_mark_chooses_the_encoding() {
        let marked = "\u{feff}name: café\n";
        for bytes in [marked.as_bytes().to_vec(), utf16(marked, u16::to_le_bytes), utf16(marked, u16::to_be_bytes)] {
            assert_eq!(decode(&bytes).unwrap(), "name: café\n");
        }
    }

    #[test]
    fn utf16_without_a_byte_order_mark_is_refused_with_the_cause_and_the_fix() {
        for text in ["name: plain\n", "name: café\n"] {
            for bytes in [utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)] {
                let message = decode(&bytes).unwrap_err().to_string();
                assert!(message.contains("UTF-16"), "{message}");
                assert!(message.contains("save it as UTF-8"), "{message}");
            }
        }
    }

    #[test]
    fn an_invalid_byte_is_refused_with_its_line() {
        let error = decode(b"server:\n  name: caf\xe9\n").unwrap_err();
        assert_eq!(error.to_string(), "line 2 is not valid UTF-8; save the file as UTF-8");
    }
}
