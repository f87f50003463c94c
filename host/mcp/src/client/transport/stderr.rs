//! Logging a child's stderr, and keeping its end for error messages.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::process::ChildStderr;
use toolcrib_core::text::clip;

use crate::client::options::ClientOptions;
use crate::wire::{Line, Lines};

/// How many lines are kept.
const KEPT_LINES: usize = 20;
/// The most bytes in a line that is read.
const MAX_LINE_BYTES: usize = 8 << 10;
/// How many lines go into an error.
const QUOTED_LINES: usize = 5;
/// How much of each line goes into an error.
const MAX_QUOTED_LINE: usize = 300;

/// The last lines of a child's stderr, without its secrets. Clones share them.
#[derive(Clone, Default)]
pub(in crate::client) struct StderrTail {
    lines: Arc<Mutex<VecDeque<String>>>,
}

impl StderrTail {
    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().iter().cloned().collect()
    }

    /// Gives `reason` with the last few lines after it, if there are any.
    pub fn append_to(&self, reason: String) -> String {
        let lines = self.lines();
        if lines.is_empty() {
            return reason;
        }
        let first_quoted = lines.len().saturating_sub(QUOTED_LINES);
        let quoted: Vec<_> = lines[first_quoted..].iter().map(|line| clip(line, MAX_QUOTED_LINE)).collect();
        format!("{reason}. Its stderr ends: {}", quoted.join(" | "))
    }

    pub(super) fn clear(&self) {
        self.lines.lock().clear();
    }

    /// Logs and keeps each line of `stderr`, until it ends.
    pub(super) async fn read_from(self, stderr: ChildStderr, options: Arc<ClientOptions>) {
        let mut reader = Lines::new(stderr, MAX_LINE_BYTES);
        while let Some(line) = reader.next().await {
            let line = match line {
                Line::Whole(line) => options.quote(&String::from_utf8_lossy(&line)),
                // The cut could fall within a secret, and leave the rest of it unrecognised.
                Line::TooLong { .. } => "[a very long line]".into(),
            };
            tracing::info!("{options}: {line}");
            let mut kept = self.lines.lock();
            if kept.len() == KEPT_LINES {
                kept.pop_front();
            }
            kept.push_back(line);
        }
    }
}
