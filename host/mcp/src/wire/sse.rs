//! Writes and parses server-sent events.

use std::mem;
use std::time::Duration;

use bytes::Bytes;

use super::MAX_MESSAGE;

pub(crate) const MEDIA_TYPE: &str = "text/event-stream";
/// An empty comment, which keeps proxies from closing a quiet stream.
pub(crate) const KEEP_ALIVE: Bytes = Bytes::from_static(b":\n\n");
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Writes one event. `data` may not hold a line break.
pub(crate) fn encode(name: &str, data: &[u8]) -> Bytes {
    [b"event: ", name.as_bytes(), b"\ndata: ", data, b"\n\n"].concat().into()
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Event {
    /// The name is empty for the usual kind of event, `message`.
    pub name: String,
    pub data: Vec<u8>,
}

/// An event has grown past [`MAX_MESSAGE`].
#[derive(Debug, PartialEq)]
pub(crate) struct TooLarge;

/// Reads a stream in whatever chunks it comes. The parser works on bytes, so a chunk may end within a character.
#[derive(Default)]
pub(crate) struct Parser {
    /// The ID of the last complete event, after which the stream can be resumed.
    pub last_id: Option<String>,
    /// How long the server wants a client to wait before it resumes the stream.
    pub retry: Option<Duration>,
    current_line: Vec<u8>,
    current_event: Event,
    current_id: Option<String>,
    /// Whether the last line ended in `\r`, so that a `\n` which comes next is a part of the same line break.
    is_after_carriage_return: bool,
}

impl Parser {
    /// Returns the events that `chunk` completes. Those with no data are left out.
    pub fn feed(&mut self, mut chunk: &[u8]) -> Result<Vec<Event>, TooLarge> {
        let mut events = Vec::new();
        while !chunk.is_empty() {
            if self.is_after_carriage_return {
                self.is_after_carriage_return = false;
                chunk = chunk.strip_prefix(b"\n").unwrap_or(chunk);
            }
            let line_end = memchr::memchr2(b'\n', b'\r', chunk);
            self.current_line.extend_from_slice(&chunk[..line_end.unwrap_or(chunk.len())]);
            if self.current_line.len() + self.current_event.data.len() > MAX_MESSAGE {
                return Err(TooLarge);
            }
            let Some(line_end) = line_end else { break };
            self.is_after_carriage_return = chunk[line_end] == b'\r';
            chunk = &chunk[line_end + 1..];
            if let Some(event) = self.end_line() {
                events.push(event);
            }
        }
        Ok(events)
    }

    /// Ends the stream, and returns the event that its server did not close with a blank line, if there is one.
    pub fn finish(&mut self) -> Option<Event> {
        // That event may have been cut off, so the stream must not be resumed after its ID.
        let last_id = self.last_id.clone();
        let mut event = self.end_line();
        if event.is_none() {
            // The current line is empty now, so this call stands for the missing blank line.
            event = self.end_line();
        }
        *self = Self { last_id, retry: self.retry, ..Self::default() };
        event
    }

    /// Handles the current line. A blank line ends the current event.
    fn end_line(&mut self) -> Option<Event> {
        let line = mem::take(&mut self.current_line);
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
        if line.is_empty() {
            return self.end_event();
        }
        match memchr::memchr(b':', line) {
            Some(colon) => {
                let value = &line[colon + 1..];
                self.set_field(&line[..colon], value.strip_prefix(b" ").unwrap_or(value));
            }
            None => self.set_field(line, b""),
        }
        None
    }

    fn set_field(&mut self, name: &[u8], value: &[u8]) {
        match name {
            b"data" => {
                self.current_event.data.extend_from_slice(value);
                self.current_event.data.push(b'\n');
            }
            b"event" if value == b"message" => self.current_event.name = String::new(),
            b"event" => self.current_event.name = String::from_utf8_lossy(value).into_owned(),
            b"id" => self.current_id = Some(String::from_utf8_lossy(value).into_owned()),
            b"retry" => {
                if let Ok(milliseconds) = String::from_utf8_lossy(value).parse() {
                    self.retry = Some(Duration::from_millis(milliseconds));
                }
            }
            _ => {}
        }
    }

    fn end_event(&mut self) -> Option<Event> {
        if let Some(id) = self.current_id.take() {
            // An empty ID takes back the last one.
            self.last_id = if id.is_empty() { None } else { Some(id) };
        }
        let mut event = mem::take(&mut self.current_event);
        // The line break after the last line of data is no part of the data.
        event.data.pop();
        if event.data.trim_ascii().is_empty() {
            return None;
        }
        Some(event)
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
            let all_events: String = texts.iter().map(event).collect();
            let stream = format!("\u{feff}data:\n\n{all_events}").replace('\n', &ending);
            let mut parser = Parser::default();
            let events: Vec<_> = stream.as_bytes().chunks(size).flat_map(|chunk| parser.feed(chunk).unwrap()).collect();
            let expected_id = if texts.is_empty() { None } else { Some("7") };
            prop_assert_eq!(parser.last_id.as_deref(), expected_id);
            let received: Vec<_> = events.into_iter().map(|event| String::from_utf8(event.data).unwrap()).collect();
            prop_assert_eq!(received, texts);
        }
    }
}
