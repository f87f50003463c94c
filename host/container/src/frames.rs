//! Tells a runner's messages from what its script prints, both of which come on stderr.
//!
//! A message is sent in pieces, each small enough to be written at once, so that nothing else that
//! writes there can get into one. A piece is the mark, then `+` or, for the last, `.`, then its bytes and
//! a line feed. A line feed in a message travels as the byte 0x1e.

use memchr::{memchr, memmem};
use toolcrib_core::{Result, ToolError};

/// The most bytes in one message.
const MAX_MESSAGE: usize = 16 << 20;
const MAX_PIECE: usize = 8 << 10;

pub(crate) struct Frames {
    mark: Vec<u8>,
    /// What may be the start of a piece.
    undecided: Vec<u8>,
    message: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Sorted {
    pub printed: Vec<u8>,
    pub messages: Vec<String>,
}

impl Frames {
    pub fn new(mark: &str) -> Self {
        Self { mark: mark.into(), undecided: Vec::new(), message: Vec::new() }
    }

    pub fn sort(&mut self, bytes: &[u8]) -> Result<Sorted> {
        self.undecided.extend_from_slice(bytes);
        let (mut sorted, mut rest) = (Sorted::default(), self.undecided.as_slice());
        loop {
            let could_begin = |at: &usize| self.mark.starts_with(&rest[*at..]);
            let partial = || (rest.len().saturating_sub(self.mark.len())..rest.len()).find(could_begin);
            let start = memmem::find(rest, &self.mark).or_else(partial).unwrap_or(rest.len());
            sorted.printed.extend_from_slice(&rest[..start]);
            rest = &rest[start..];
            let Some(end) = memchr(b'\n', rest) else { break };
            if let [kind, piece @ ..] = &rest[self.mark.len()..end] {
                self.message.extend(piece.iter().map(|&byte| if byte == 0x1e { b'\n' } else { byte }));
                if *kind == b'.' {
                    sorted.messages.push(String::from_utf8_lossy(&std::mem::take(&mut self.message)).into_owned());
                }
            }
            rest = &rest[end + 1..];
        }
        self.undecided = rest.into();
        if self.message.len() > MAX_MESSAGE || self.undecided.len() > MAX_PIECE {
            let message = format!("a value or a tool's arguments have at most {} MiB; keep less", MAX_MESSAGE >> 20);
            return Err(ToolError::limit("output", message));
        }
        Ok(sorted)
    }

    /// What was held back, now that nothing follows it.
    pub fn finish(&self) -> &[u8] {
        if self.undecided.starts_with(&self.mark) { &[] } else { &self.undecided }
    }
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
            let pieces = parts.iter().map(|(printed, piece)| format!("{printed}mark+{}\n", piece.replace('\n', "\x1e")));
            let stream = pieces.collect::<String>() + "mark.\nma";
            let (mut frames, mut all) = (Frames::new("mark"), Sorted::default());
            for chunk in stream.as_bytes().chunks(size) {
                let sorted = frames.sort(chunk).unwrap();
                all.printed.extend(sorted.printed);
                all.messages.extend(sorted.messages);
            }
            all.printed.extend(frames.finish());
            let (printed, message): (String, String) = parts.into_iter().unzip();
            prop_assert_eq!((all.printed, all.messages), ((printed + "ma").into_bytes(), vec![message]));
        }
    }
}
