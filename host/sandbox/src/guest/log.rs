//! The `log` import, stdout and stderr, all of which lead to the operator's log, unless a script prints.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use toolcrib_core::text::{clip, terminal_safe};
use toolcrib_core::{Channel, Result, Transcript, async_trait};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::bindings::log::{self, Level};
use crate::limits::limit_exceeded;
use crate::settings::PluginSpec;

/// The most lines that one call puts in the log. The rest are dropped.
const MAX_LINES: usize = 100;
/// The most characters that one line keeps.
const MAX_LINE_CHARS: usize = 2000;
/// The most bytes that [`MAX_LINE_CHARS`] characters take in UTF-8.
const MAX_LINE_BYTES: usize = 4 * MAX_LINE_CHARS;
/// A call is stopped if it writes more bytes than both this and its output limit.
const MIN_BYTE_LIMIT: usize = 1 << 20;
/// How much of the end of stderr is kept to explain a trap.
const STDERR_TAIL_BYTES: usize = 1024;
/// How much a guest may write to stdout or stderr at once.
const MAX_WRITE_BYTES: usize = 64 << 10;

/// One instance's way into the log. Clones share their state.
#[derive(Clone)]
pub(crate) struct Log {
    state: Arc<Mutex<State>>,
}

struct State {
    plugin: Arc<PluginSpec>,
    /// How many lines this call has logged, or tried to.
    lines: usize,
    /// How many bytes this call has written.
    bytes: usize,
    unfinished_stdout_line: Vec<u8>,
    unfinished_stderr_line: Vec<u8>,
    stderr_tail: Vec<u8>,
    /// A script's transcript, which takes stdout and stderr in place of the log.
    transcript: Option<Transcript>,
}

impl Log {
    pub(super) fn new(plugin: Arc<PluginSpec>) -> Self {
        let state = State {
            plugin,
            lines: 0,
            bytes: 0,
            unfinished_stdout_line: Vec::new(),
            unfinished_stderr_line: Vec::new(),
            stderr_tail: Vec::new(),
            transcript: None,
        };
        Self { state: Arc::new(Mutex::new(state)) }
    }

    pub(super) fn stdout(&self) -> impl StdoutStream + 'static {
        Pipe { log: self.clone(), channel: Channel::Stdout }
    }

    pub(super) fn stderr(&self) -> impl StdoutStream + 'static {
        Pipe { log: self.clone(), channel: Channel::Stderr }
    }

    /// Sends stdout and stderr to `transcript` from now on.
    pub(super) fn redirect_output(&self, transcript: Transcript) {
        self.state.lock().transcript = Some(transcript);
    }

    /// Writes out what the last call left unfinished, and counts anew.
    pub(super) fn begin_call(&self) {
        let mut state = self.state.lock();
        state.end_line(Channel::Stdout);
        state.end_line(Channel::Stderr);
        state.lines = 0;
        state.bytes = 0;
        state.stderr_tail = Vec::new();
    }

    /// Logs a line from the host about the plugin. The line counts against the plugin's own, since the plugin
    /// can cause any number of them.
    pub(super) fn warn(&self, line: &str) {
        self.state.lock().emit(Level::Warn, line);
    }

    /// The end of stderr as one line. That is where a panic or an uncaught exception leaves its message.
    pub fn stderr_tail(&self) -> Option<String> {
        let tail = String::from_utf8_lossy(&self.state.lock().stderr_tail).into_owned();
        // Rust's advice to set a variable is of no use to a guest that has none.
        let lines: Vec<_> =
            tail.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains("RUST_BACKTRACE")).collect();
        let text = terminal_safe(&lines.join(" ")).into_owned();
        if text.is_empty() { None } else { Some(text) }
    }
}

impl State {
    /// Counts `bytes` more, and fails if the call has now written too much.
    fn count_bytes(&mut self, bytes: usize) -> Result<()> {
        let limit = self.plugin.settings.limits.output.max(MIN_BYTE_LIMIT);
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > limit {
            return Err(limit_exceeded("output", limit));
        }
        Ok(())
    }

    fn emit(&mut self, level: Level, line: &str) {
        self.lines += 1;
        let name = &self.plugin.name;
        if self.lines == MAX_LINES + 1 {
            tracing::warn!("plugin `{name}` logged over {MAX_LINES} lines in one call; the rest are dropped");
        }
        if self.lines > MAX_LINES {
            return;
        }
        let line = clip(line, MAX_LINE_CHARS);
        match level {
            Level::Debug => tracing::debug!(target: "plugin", "{name}: {}", terminal_safe(&line)),
            Level::Info => tracing::info!(target: "plugin", "{name}: {}", terminal_safe(&line)),
            Level::Warn => tracing::warn!(target: "plugin", "{name}: {}", terminal_safe(&line)),
            Level::Error => tracing::error!(target: "plugin", "{name}: {}", terminal_safe(&line)),
        }
    }

    fn write(&mut self, channel: Channel, bytes: &[u8]) -> Result<()> {
        if let Some(transcript) = &self.transcript {
            return transcript.write(channel, bytes);
        }
        self.count_bytes(bytes.len())?;
        if channel == Channel::Stderr {
            self.stderr_tail.extend_from_slice(&bytes[bytes.len().saturating_sub(STDERR_TAIL_BYTES)..]);
            self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let line = self.unfinished_line(channel);
            let room = MAX_LINE_BYTES.saturating_sub(line.len());
            line.extend(piece.iter().take(room));
            if piece.ends_with(b"\n") {
                self.end_line(channel);
            }
        }
        Ok(())
    }

    fn unfinished_line(&mut self, channel: Channel) -> &mut Vec<u8> {
        if channel == Channel::Stderr { &mut self.unfinished_stderr_line } else { &mut self.unfinished_stdout_line }
    }

    fn end_line(&mut self, channel: Channel) {
        let line = std::mem::take(self.unfinished_line(channel));
        if line.trim_ascii().is_empty() {
            return;
        }
        let level = if channel == Channel::Stderr { Level::Warn } else { Level::Info };
        self.emit(level, &String::from_utf8_lossy(line.trim_ascii_end()));
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.end_line(Channel::Stdout);
        self.end_line(Channel::Stderr);
    }
}

impl log::Host for Log {
    async fn write(&mut self, level: Level, message: String) -> wasmtime::Result<()> {
        let mut state = self.state.lock();
        // The end of the line counts too, so that even empty messages reach the limit.
        state.count_bytes(message.len() + 1)?;
        state.emit(level, &message);
        Ok(())
    }
}

/// A guest's stdout or stderr, which is always ready and so needs no task of its own.
#[derive(Clone)]
struct Pipe {
    log: Log,
    channel: Channel,
}

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Pipe {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.log.state.lock().write(self.channel, &bytes).map_err(|error| StreamError::Trap(error.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Pipe {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = self.log.state.lock().write(self.channel, bytes);
        match written {
            Ok(()) => Poll::Ready(Ok(bytes.len())),
            Err(error) => Poll::Ready(Err(io::Error::other(error))),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
