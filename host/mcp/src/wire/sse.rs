//! Server-sent events.

use std::mem;
use std::time::Duration;

use bytes::Bytes;

use super::MAX_MESSAGE;

pub(crate) const MEDIA_TYPE: &str = "text/event-stream";
/// A comment, which keeps proxies from closing a quiet stream.
pub(crate) const KEEP_ALIVE: Bytes = Bytes::from_static(b":\n\n");

/// `data` has no line break.
pub(crate) fn encode(name: &str, data: &[u8]) -> Bytes {
    [b"event: ", name.as_bytes(), b"\ndata: ", data, b"\n\n"].concat().into()
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Event {
    /// Empty for the usual kind, `message`.
    pub name: String,
    pub data: Vec<u8>,
}

/// An event has grown past [`MAX_MESSAGE`].
#[derive(Debug, PartialEq)]
pub(crate) struct TooLarge;

/// Reads a stream in whatever pieces it comes. It works on bytes, so a piece may end within a character.
#[derive(Default)]
pub(crate) struct Parser {
    /// Where the stream can be taken up again.
    pub last_id: Option<String>,
    /// How long the server wants a client to wait before that.
    pub retry: Option<Duration>,
    line: Vec<u8>,
    event: Event,
    id: Option<String>,
    /// Whether a line feed would only complete the last line's ending.
    is_after_return: bool,
}

impl Parser {
    /// The events that `piece` completes. Those with no data are left out.
    pub fn feed(&mut self, mut piece: &[u8]) -> Result<Vec<Event>, TooLarge> {
        let mut events = Vec::new();
        while !piece.is_empty() {
            if mem::take(&mut self.is_after_return) {
                piece = piece.strip_prefix(b"\n").unwrap_or(piece);
            }
            let end = memchr::memchr2(b'\n', b'\r', piece);
            self.line.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if self.line.len() + self.event.data.len() > MAX_MESSAGE {
                return Err(TooLarge);
            }
            let Some(end) = end else { break };
            (self.is_after_return, piece) = (piece[end] == b'\r', &piece[end + 1..]);
            events.extend(self.end_line());
        }
        Ok(events)
    }

    /// At the end of a stream: the event that its server did not close with a blank line.
    pub fn finish(&mut self) -> Option<Event> {
        // It may as well have been cut off, so the stream is not taken up after it.
        let (last_id, event) = (self.last_id.clone(), self.end_line().or_else(|| self.end_line()));
        *self = Self { last_id, retry: self.retry, ..Self::default() };
        event
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            self.last_id = self.id.take().or(self.last_id.take()).filter(|id| !id.is_empty());
            let mut event = mem::take(&mut self.event);
            event.data.pop();
            return Some(event).filter(|event| !event.data.trim_ascii().is_empty());
        }
        let (field, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value.strip_prefix(b": ").or(value.get(1..)).unwrap_or_default();
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" => [value, b"\n"].iter().for_each(|part| self.event.data.extend_from_slice(part)),
            b"event" => self.event.name = if value == b"message" { String::new() } else { text() },
            b"id" => self.id = Some(text()),
            b"retry" => self.retry = text().parse().ok().map(Duration::from_millis).or(self.retry),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_event_past_the_limit_is_refused() {
        let mut parser = Parser::default();
        assert_eq!(parser.feed(&[b"data: ", &*vec![b'x'; MAX_MESSAGE / 2], b"\n"].concat()), Ok(Vec::new()));
        assert_eq!(parser.feed(&vec![b'x'; MAX_MESSAGE / 2]), Err(TooLarge));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn events_are_the_same_however_the_stream_is_cut_and_its_lines_end(
            texts in prop::collection::vec("[a😀ž:][ a😀:\n]{0,9}", 0..5),
            ending in "\n|\r\n|\r",
            size in 1..20usize,
        ) {
            let event = |text: &String| format!(": hi\nid: 7\nretry: 5\ndata: {}\n\n", text.replace('\n', "\ndata: "));
            let stream = format!("\u{feff}data:\n\n{}", texts.iter().map(event).collect::<String>()).replace('\n', &ending);
            let mut parser = Parser::default();
            let events: Vec<_> = stream.as_bytes().chunks(size).flat_map(|piece| parser.feed(piece).unwrap()).collect();
            prop_assert_eq!(parser.last_id.as_deref(), texts.first().map(|_| "7"));
            prop_assert_eq!(Vec::from_iter(events.into_iter().map(|it| String::from_utf8(it.data).unwrap())), texts);
        }
    }
}
