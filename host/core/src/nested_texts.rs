//! What tools said beside their data to a script, a skill or a plugin, which gets only the data.

use parking_lot::Mutex;

use crate::text::clip;

/// How many different texts are kept, and how many characters of each. Code that calls tools is there to keep results
/// small, and some tools say all their data again in prose.
const MAX_TEXTS: usize = 10;
const MAX_TEXT: usize = 500;

/// The texts of one running tool's nested calls. They become part of that tool's own `text`.
#[derive(Debug, Default)]
pub struct NestedTexts(Mutex<Texts>);

#[derive(Debug, Default)]
struct Texts {
    kept: Vec<String>,
    left_out: usize,
}

impl NestedTexts {
    /// Keeps what `speaker` said, unless it has said that before.
    pub fn add(&self, speaker: &str, text: &str) {
        let line = format!("{speaker}: {}", clip(text, MAX_TEXT));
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

    /// All the texts, one on each line, if there are any.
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
