//! Reads lines, in bounded memory.

use std::mem;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

/// The size of a pipe's buffer, so that one read can empty it.
const READ_BUFFER_SIZE: usize = 64 << 10;
/// How many bytes are kept of each end of a line that is too long.
const KEPT_AT_EACH_END: usize = 512;

/// One line of input, without its line feed.
pub(crate) enum Line {
    Whole(Vec<u8>),
    /// The line was longer than the limit, so only its start and its end were kept.
    TooLong {
        head: Vec<u8>,
        tail: Vec<u8>,
    },
}

pub(crate) struct Lines<R> {
    input: BufReader<R>,
    limit: usize,
    /// The line so far. It is kept here so that the future of `next` can be dropped halfway.
    line: Vec<u8>,
    /// The start of the line, once the line has grown too long. `line` then holds only its end.
    head: Option<Vec<u8>>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    /// `limit` is the most bytes in a line, and has to be more than [`KEPT_AT_EACH_END`].
    pub fn new(input: R, limit: usize) -> Self {
        let input = BufReader::with_capacity(READ_BUFFER_SIZE.min(limit), input);
        Self { input, limit, line: Vec::new(), head: None }
    }

    /// Returns the next line that is not blank, or `None` at the end of the input. A failed read ends the input.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            // One read can hold thousands of lines, and other tasks need their turn on this thread.
            tokio::task::coop::consume_budget().await;

            let buffer = self.input.fill_buf().await.unwrap_or_default();
            let is_end_of_input = buffer.is_empty();
            let newline = memchr::memchr(b'\n', buffer);
            self.line.extend_from_slice(&buffer[..newline.unwrap_or(buffer.len())]);
            let consumed = match newline {
                Some(position) => position + 1,
                None => buffer.len(),
            };
            self.input.consume(consumed);
            self.shorten_if_too_long();

            if newline.is_none() && !is_end_of_input {
                continue;
            }
            let line = mem::take(&mut self.line);
            if let Some(head) = self.head.take() {
                return Some(Line::TooLong { head, tail: line });
            }
            if !line.trim_ascii().is_empty() {
                return Some(Line::Whole(line));
            }
            if is_end_of_input {
                return None;
            }
        }
    }

    /// Drops all but the two ends of a line that has grown past the limit.
    fn shorten_if_too_long(&mut self) {
        if self.head.is_none() && self.line.len() > self.limit {
            self.head = Some(self.line[..KEPT_AT_EACH_END].to_vec());
        }
        if self.head.is_some() {
            let tail_start = self.line.len().saturating_sub(KEPT_AT_EACH_END);
            self.line = self.line.split_off(tail_start);
        }
    }
}
