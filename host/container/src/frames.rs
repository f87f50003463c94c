//! Tells a runner's messages from what its script prints, both of which come on stderr.
//!
//! A message is sent in frames, each small enough to be written at once, so that nothing else that
//! writes there can get into one. A frame is the runner's random mark, then `+` or, for a message's last frame, `.`,
//! then its bytes and a line feed. A line feed in a message travels as the byte 0x1e.

use memchr::{memchr, memmem};
use toolcrib_core::{Result, ToolError};

const MAX_MESSAGE_MIB: usize = 16;
const MAX_MESSAGE_BYTES: usize = MAX_MESSAGE_MIB << 20;
const MAX_FRAME_BYTES: usize = 8 << 10;

/// The byte that follows the mark in the last frame of a message.
const LAST_FRAME: u8 = b'.';
/// The byte that stands for a line feed within a message.
const ESCAPED_LINE_FEED: u8 = 0x1e;

pub(crate) struct FrameDecoder {
    mark: Vec<u8>,
    /// The end of the input so far, if it is or may be the start of a frame.
    held_back: Vec<u8>,
    /// The bytes of the message whose last frame has not come yet.
    partial_message: Vec<u8>,
}

/// What one chunk of stderr has turned out to hold.
#[derive(Default)]
pub(crate) struct Decoded {
    /// What the script printed.
    pub printed: Vec<u8>,
    /// The runner's messages that the chunk has completed.
    pub messages: Vec<String>,
}

impl FrameDecoder {
    pub fn new(mark: &str) -> Self {
        Self { mark: mark.into(), held_back: Vec::new(), partial_message: Vec::new() }
    }

    /// Takes the next chunk of stderr, which may be cut anywhere.
    pub fn decode(&mut self, chunk: &[u8]) -> Result<Decoded> {
        self.held_back.extend_from_slice(chunk);
        let mut decoded = Decoded::default();
        let mut rest = self.held_back.as_slice();
        loop {
            let frame_start = find_frame_start(rest, &self.mark);
            decoded.printed.extend_from_slice(&rest[..frame_start]);
            rest = &rest[frame_start..];
            let Some(frame_end) = memchr(b'\n', rest) else {
                break;
            };
            if let [kind, payload @ ..] = &rest[self.mark.len()..frame_end] {
                self.partial_message.extend(payload.iter().copied().map(unescape));
                if *kind == LAST_FRAME {
                    let message = std::mem::take(&mut self.partial_message);
                    decoded.messages.push(String::from_utf8_lossy(&message).into_owned());
                }
            }
            rest = &rest[frame_end + 1..];
        }
        self.held_back = rest.into();

        if self.partial_message.len() > MAX_MESSAGE_BYTES || self.held_back.len() > MAX_FRAME_BYTES {
            let message = format!("a value or a tool's arguments have at most {MAX_MESSAGE_MIB} MiB; keep less");
            return Err(ToolError::limit("output", message));
        }
        Ok(decoded)
    }

    /// The printed bytes that were held back, now that nothing follows them. An unfinished frame is left out.
    pub fn finish(&self) -> &[u8] {
        if self.held_back.starts_with(&self.mark) { &[] } else { &self.held_back }
    }
}

/// Where the first `mark` in `bytes` starts, or else an end that could grow into one, or else the length of `bytes`.
fn find_frame_start(bytes: &[u8], mark: &[u8]) -> usize {
    if let Some(start) = memmem::find(bytes, mark) {
        return start;
    }
    let earliest = bytes.len().saturating_sub(mark.len());
    (earliest..bytes.len()).find(|&start| mark.starts_with(&bytes[start..])).unwrap_or(bytes.len())
}

fn unescape(byte: u8) -> u8 {
    if byte == ESCAPED_LINE_FEED { b'\n' } else { byte }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn messages_and_output_come_apart_however_they_are_cut(
            parts in prop::collection::vec(("[ma\n.+é]{0,9}", "[mark\n.+é]{0,9}"), 1..6), size in 1..20usize,
        ) {
            let mut stream = String::new();
            for (printed, piece) in &parts {
                stream.push_str(&format!("{printed}mark+{}\n", piece.replace('\n', "\x1e")));
            }
            stream.push_str("mark.\nma");

            let mut decoder = FrameDecoder::new("mark");
            let mut all = Decoded::default();
            for chunk in stream.as_bytes().chunks(size) {
                let decoded = decoder.decode(chunk).unwrap();
                all.printed.extend(decoded.printed);
                all.messages.extend(decoded.messages);
            }
            all.printed.extend(decoder.finish());

            let (printed, message): (String, String) = parts.into_iter().unzip();
            prop_assert_eq!(all.printed, (printed + "ma").into_bytes());
            prop_assert_eq!(all.messages, vec![message]);
        }
    }
}
