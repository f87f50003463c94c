//! What the calls of one script have in common.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::text::clip;

/// How many different texts of tools a script's result shows, and how many characters of each. A script is there to
/// keep results small, and some tools say all their data again in prose.
const MAX_TEXTS: usize = 10;
const MAX_TEXT: usize = 500;

/// One run of a script.
#[derive(Debug, Default)]
pub struct ScriptRun {
    has_prepaid_call: AtomicBool,
    texts: Mutex<Texts>,
}

#[derive(Debug, Default)]
struct Texts {
    kept: Vec<String>,
    left_out: usize,
}

impl ScriptRun {
    /// Says that the script itself has been counted against its caller's rate limit, in place of its first call.
    pub fn prepay_call(&self) {
        self.has_prepaid_call.store(true, Ordering::Relaxed);
    }

    /// Whether a call has been paid for already. It is true for one call only.
    pub fn take_prepaid_call(&self) -> bool {
        self.has_prepaid_call.swap(false, Ordering::Relaxed)
    }

    /// Keeps what a tool said beside its data. A script gets only the data, so this goes to whoever sent the script.
    pub fn note_text(&self, tool_id: &str, text: &str) {
        let line = format!("{tool_id}: {}", clip(text, MAX_TEXT));
        let mut texts = self.texts.lock();
        if texts.kept.contains(&line) {
            return;
        }
        if texts.kept.len() < MAX_TEXTS {
            texts.kept.push(line);
        } else {
            texts.left_out += 1;
        }
    }

    /// What the tools said beside their data, if any did.
    pub fn text(&self) -> Option<String> {
        let texts = self.texts.lock();
        let mut lines = texts.kept.clone();
        if texts.left_out > 0 {
            lines.push(format!("[{} more left out]", texts.left_out));
        }
        if lines.is_empty() { None } else { Some(lines.join("\n")) }
    }
}
