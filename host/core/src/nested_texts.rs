//! The text that tools return beside their data when a script, a skill or a plugin calls them. Such a caller gets only
//! the data, so the text is collected here.

use parking_lot::Mutex;

use crate::text::clip;

/// How many different texts are kept. Code that calls tools is there to keep results small, and some tools repeat all
/// their data in prose.
const MAX_TEXTS: usize = 10;
/// How many characters of each text are kept.
const MAX_TEXT_CHARS: usize = 500;

/// The texts of one running tool's nested calls, which become part of that tool's own `text`.
#[derive(Debug, Default)]
pub struct NestedTexts(Mutex<Texts>);

#[derive(Debug, Default)]
struct Texts {
    kept: Vec<String>,
    left_out: usize,
}

impl NestedTexts {
    /// Keeps the `text` that `speaker` returned, unless that speaker has returned the same text before.
    pub fn add(&self, speaker: &str, text: &str) {
        let line = format!("{speaker}: {}", clip(text, MAX_TEXT_CHARS));
        let mut texts = self.0.lock();
        if texts.kept.contains(&line) {
            return;
        }
        if texts.kept.len() < MAX_TEXTS {
            texts.kept.push(line);
        } else {
            texts.left_out += 1;
        }
    }

    /// All the kept texts, one on each line, or `None` if there are none.
    pub fn joined(&self) -> Option<String> {
        let texts = self.0.lock();
        if texts.kept.is_empty() {
            return None;
        }
        let mut joined = texts.kept.join("\n");
        if texts.left_out > 0 {
            joined += &format!("\n[{} more left out]", texts.left_out);
        }
        Some(joined)
    }
}
