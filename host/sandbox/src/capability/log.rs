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

use super::{Guest, Profile};
use crate::bindings::log::{self, Level};
use crate::limits::exceeded;

/// The most lines that one call puts in the log. The rest are dropped.
const MAX_LINES: usize = 100;
/// The most characters that one of them keeps.
const MAX_LINE: usize = 2000;
/// A call that writes more than this, and than its output limit, is stopped.
const MAX_FLOOD: usize = 1 << 20;
/// How much of the end of stderr explains a trap.
const LAST_WORDS: usize = 1024;

/// One instance's way into the log.
#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<State>>);

struct State {
    profile: Arc<Profile>,
    lines: usize,
    bytes: usize,
    /// The unfinished line of stdout, and of stderr.
    pending: [Vec<u8>; 2],
    stderr_tail: Vec<u8>,
    /// Takes stdout and stderr in place of the log.
    transcript: Option<Transcript>,
}

impl Log {
    pub(super) fn new(profile: &Arc<Profile>) -> Self {
        let profile = profile.clone();
        Self(Arc::new(Mutex::new(State {
            profile,
            lines: 0,
            bytes: 0,
            pending: Default::default(),
            stderr_tail: Vec::new(),
            transcript: None,
        })))
    }

    pub(super) fn stdout(&self) -> impl StdoutStream + 'static {
        Pipe(self.clone(), Channel::Stdout)
    }

    pub(super) fn stderr(&self) -> impl StdoutStream + 'static {
        Pipe(self.clone(), Channel::Stderr)
    }

    pub(super) fn divert(&self, transcript: Transcript) {
        self.0.lock().transcript = Some(transcript);
    }

    /// Writes out what the last call left unfinished, and counts anew.
    pub(super) fn begin_call(&self) {
        let mut state = self.0.lock();
        state.end_line(Channel::Stdout);
        state.end_line(Channel::Stderr);
        (state.lines, state.bytes, state.stderr_tail) = (0, 0, Vec::new());
    }

    /// A line from the host about the plugin. It counts against the plugin's lines, since the plugin
    /// can cause any number of them.
    pub(super) fn warn(&self, line: &str) {
        self.0.lock().emit(Level::Warn, line);
    }

    /// The end of stderr, where a panic or an uncaught exception leaves its message.
    pub fn last_words(&self) -> Option<String> {
        let tail = String::from_utf8_lossy(&self.0.lock().stderr_tail).into_owned();
        // Rust's advice to set a variable is of no use to a guest that has none.
        let lines = tail.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains("RUST_BACKTRACE"));
        Some(terminal_safe(&lines.collect::<Vec<_>>().join(" ")).into_owned()).filter(|words| !words.is_empty())
    }
}

impl State {
    fn count(&mut self, bytes: usize) -> Result<()> {
        let limit = self.profile.settings.limits.output.max(MAX_FLOOD);
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > limit { Err(exceeded("output", limit)) } else { Ok(()) }
    }

    fn emit(&mut self, level: Level, line: &str) {
        self.lines += 1;
        let (name, line) = (&self.profile.name, clip(line, MAX_LINE));
        match level {
            _ if self.lines == MAX_LINES + 1 => {
                tracing::warn!("plugin `{name}` logged over {MAX_LINES} lines in one call; the rest are dropped");
            }
            _ if self.lines > MAX_LINES => {}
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
        self.count(bytes.len())?;
        if channel == Channel::Stderr {
            self.stderr_tail.extend_from_slice(&bytes[bytes.len().saturating_sub(LAST_WORDS)..]);
            self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(LAST_WORDS));
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let pending = &mut self.pending[channel as usize];
            pending.extend(piece.iter().take((4 * MAX_LINE).saturating_sub(pending.len())));
            if piece.ends_with(b"\n") {
                self.end_line(channel);
            }
        }
        Ok(())
    }

    fn end_line(&mut self, channel: Channel) {
        let line = std::mem::take(&mut self.pending[channel as usize]);
        if !line.trim_ascii().is_empty() {
            let level = if channel == Channel::Stderr { Level::Warn } else { Level::Info };
            self.emit(level, &String::from_utf8_lossy(line.trim_ascii_end()));
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.end_line(Channel::Stdout);
        self.end_line(Channel::Stderr);
    }
}

impl log::Host for Guest {
    async fn write(&mut self, level: Level, message: String) -> wasmtime::Result<()> {
        let mut state = self.log.0.lock();
        state.count(message.len() + 1)?;
        state.emit(level, &message);
        Ok(())
    }
}

/// stdout or stderr. It is always ready, so it needs no task of its own.
#[derive(Clone)]
struct Pipe(Log, Channel);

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
        self.0.0.lock().write(self.1, &bytes).map_err(|flood| StreamError::Trap(flood.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Pipe {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.0.lock().write(self.1, bytes).map(|()| bytes.len()).map_err(io::Error::other).into()
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
