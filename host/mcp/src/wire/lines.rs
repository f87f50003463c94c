//! Reading lines, in bounded memory.

use std::mem;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

/// The size of a pipe's buffer, so that one read can empty it.
const READ_BUFFER: usize = 64 << 10;
/// How much of each end of an overlong line is kept.
const KEPT_END: usize = 512;

pub(crate) enum Line {
    Whole(Vec<u8>),
    TooLong { head: Vec<u8>, tail: Vec<u8> },
}

pub(crate) struct Lines<R> {
    input: BufReader<R>,
    limit: usize,
    /// The line so far. It lives here so that `next` can be dropped halfway.
    line: Vec<u8>,
    /// The start of the line, once it has grown too long. `line` then holds only its end.
    head: Option<Vec<u8>>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    /// `limit` is more than [`KEPT_END`].
    pub fn new(input: R, limit: usize) -> Self {
        Self { input: BufReader::with_capacity(READ_BUFFER.min(limit), input), limit, line: Vec::new(), head: None }
    }

    /// The next line that is not blank, or `None` at the end of the input.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            // One read can hold thousands of lines, and others need their turn on this thread.
            tokio::task::coop::consume_budget().await;
            let buffer = self.input.fill_buf().await.unwrap_or_default();
            let (at_end, newline) = (buffer.is_empty(), memchr::memchr(b'\n', buffer));
            self.line.extend_from_slice(&buffer[..newline.unwrap_or(buffer.len())]);
            let taken = newline.map_or(buffer.len(), |at| at + 1);
            self.input.consume(taken);

            if self.head.is_some() || self.line.len() > self.limit {
                self.head.get_or_insert_with(|| self.line[..KEPT_END].to_vec());
                self.line = self.line.split_off(self.line.len().saturating_sub(KEPT_END));
            }
            if newline.is_some() || at_end {
                let line = mem::take(&mut self.line);
                match self.head.take() {
                    Some(head) => return Some(Line::TooLong { head, tail: line }),
                    None if !line.trim_ascii().is_empty() => return Some(Line::Whole(line)),
                    None if at_end => return None,
                    None => {}
                }
            }
        }
    }
}
