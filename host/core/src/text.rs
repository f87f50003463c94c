//! Putting other people's text into messages and terminals.

use std::borrow::Cow;
use std::fmt::Write;

/// A little more than the characters in the longest tool ID.
const MAX_ID_CHARS: usize = 400;
/// How many characters of a name [`similarity`] compares. The comparison takes quadratic time.
const MAX_COMPARED_CHARS: usize = 64;
/// The fewest bytes that a name needs to count as similar to a name that contains it.
const MIN_CONTAINED_BYTES: usize = 3;

/// Cuts `text` to at most `max` characters, the last of which is `…` if anything was cut.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    let mut from_last_allowed = text.char_indices().skip(max.saturating_sub(1));
    let Some((last_allowed_at, _)) = from_last_allowed.next() else {
        return text.into();
    };
    let is_too_long = from_last_allowed.next().is_some();
    if is_too_long { format!("{}…", &text[..last_allowed_at]).into() } else { text.into() }
}

/// Cuts text that was given as a tool's ID to a little more than the length of the longest valid ID.
pub fn clip_id(id: &str) -> Cow<'_, str> {
    clip(id, MAX_ID_CHARS)
}

/// Whether `c` can move a terminal's cursor, start an escape sequence or reorder what is shown.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes `text` one line that cannot control a terminal: newlines and tabs become spaces, and the other [control
/// characters](is_terminal_control) are dropped.
pub fn terminal_safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    let spaced = text.chars().map(|c| if matches!(c, '\n' | '\t') { ' ' } else { c });
    spaced.filter(|&c| !is_terminal_control(c)).collect()
}

/// Whether `c` takes up no room, so that it could hide something from a reader.
fn is_zero_width(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}')
        || matches!(c, '\u{fe00}'..='\u{fe0e}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

/// Whether `c` has to be escaped for a reader to see it. Newlines are exempt, since indented JSON is made of lines.
fn is_hidden(c: char) -> bool {
    (is_terminal_control(c) && c != '\n') || is_zero_width(c)
}

/// Serializes `value` as indented JSON in which every character can be seen. The extra escapes do not change what the
/// JSON means.
pub fn terminal_safe_json(value: &impl serde::Serialize) -> String {
    escape_hidden_characters(serde_json::to_string_pretty(value).unwrap_or_default())
}

/// Serializes `value` as one line of JSON in which every character can be seen.
pub fn terminal_safe_json_line(value: &impl serde::Serialize) -> String {
    terminal_safe_json(value).lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// Replaces the invisible characters and terminal controls in the JSON text `json` with `\u` escapes. Newlines are
/// kept.
pub fn escape_hidden_characters(json: String) -> String {
    let is_printable_ascii = json.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_printable_ascii || !json.contains(is_hidden) {
        return json;
    }
    let mut text = String::new();
    for c in json.chars() {
        if is_hidden(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                // Writing to a `String` cannot fail.
                let _ = write!(text, "\\u{unit:04x}");
            }
        } else {
            text.push(c);
        }
    }
    text
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (similarity(word, candidate), candidate));
    // With the order reversed, `min_by` finds the highest score. Unlike `max_by`, it keeps the first of equals.
    let (score, best) = scored.min_by(|(left, _), (right, _)| right.total_cmp(left))?;
    if score >= MIN_SIMILARITY { Some(best) } else { None }
}

/// The least [`similarity`] at which one name is worth suggesting for another.
pub const MIN_SIMILARITY: f64 = 0.5;

/// How alike two names are, from 0 to 1. Case, and the choice of `-` or `_`, make no difference.
pub fn similarity(a: &str, b: &str) -> f64 {
    let a = normalize_name(a);
    let b = normalize_name(b);
    let longest = a.chars().count().max(b.chars().count()).max(1);
    let score = 1.0 - strsim::osa_distance(&a, &b) as f64 / longest as f64;
    let one_contains_the_other = a.len().min(b.len()) >= MIN_CONTAINED_BYTES && (a.contains(&b) || b.contains(&a));
    if !one_contains_the_other {
        return score;
    }
    // Such names always count as close, and a fraction of the score still ranks them among themselves.
    score.max(MIN_SIMILARITY + score / 4.0)
}

fn normalize_name(name: &str) -> String {
    clip(name, MAX_COMPARED_CHARS).to_lowercase().replace('-', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("žluťoučký", 9), "žluťoučký");
        assert_eq!(clip("žluťoučký", 5), "žluť…");
    }

    #[test]
    fn inert_text_cannot_steer_a_terminal() {
        assert_eq!(terminal_safe("a\x1b[2J\r\nb\u{9b}\u{202e}c"), "a[2J bc");
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        let keys = ["timeout", "max_tool_calls"];
        assert_eq!(nearest("timout", keys), Some("timeout"));
        assert_eq!(nearest("Max-Tool-Calls", keys), Some("max_tool_calls"));
        assert_eq!(nearest("colour", keys), None);
    }
}
