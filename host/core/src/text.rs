//! Putting other people's text into messages and terminals.

use std::borrow::Cow;
use std::fmt::Write;

/// `text`, cut to at most `max` characters, the last of which is `…` if anything was cut.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(at, _)| at).skip(max.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(end), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// What was given as a tool's ID, cut a little past the longest that there can be.
pub fn clip_id(id: &str) -> Cow<'_, str> {
    clip(id, 400)
}

/// Whether `c` can move a terminal's cursor, start an escape sequence or reorder what is shown.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one line that a terminal only shows: breaks become spaces, and the other
/// [active](is_terminal_control) characters are dropped.
pub fn terminal_safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    let spaced = text.chars().map(|c| if matches!(c, '\n' | '\t') { ' ' } else { c });
    spaced.filter(|&c| !is_terminal_control(c)).collect()
}

/// Whether `c` takes up no room, so that it could hide something from a reader.
fn is_unseen(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}')
        || matches!(c, '\u{fe00}'..='\u{fe0e}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

/// `value` as indented JSON in which every character can be seen. Escaping more than JSON needs means the same.
pub fn terminal_safe_json(value: &impl serde::Serialize) -> String {
    escape_hidden_characters(serde_json::to_string_pretty(value).unwrap_or_default())
}

/// The same on one line.
pub fn terminal_safe_json_line(value: &impl serde::Serialize) -> String {
    terminal_safe_json(value).lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// The same for text that is JSON already.
pub fn escape_hidden_characters(json: String) -> String {
    let is_hidden = |c| is_terminal_control(c) && c != '\n' || is_unseen(c);
    if json.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !json.contains(is_hidden) {
        return json;
    }
    let mut text = String::new();
    for c in json.chars() {
        if is_hidden(c) {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(text, "\\u{unit:04x}"));
        } else {
            text.push(c);
        }
    }
    text
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (similarity(word, candidate), candidate));
    // `min_by` keeps the first of equals, so the order of the candidates breaks ties.
    let (score, best) = scored.min_by(|a, b| b.0.total_cmp(&a.0))?;
    (score >= CLOSE).then_some(best)
}

/// The least [`similarity`] at which one name is worth suggesting for another.
pub const CLOSE: f64 = 0.5;

/// How alike two names are, from 0 to 1. Case, and the choice of `-` or `_`, make no difference.
pub fn similarity(a: &str, b: &str) -> f64 {
    // The comparison is quadratic, so only the start of a long name takes part.
    let fold = |name: &str| clip(name, 64).to_lowercase().replace('-', "_");
    let (a, b) = (fold(a), fold(b));
    let longest = a.chars().count().max(b.chars().count()).max(1);
    let score = 1.0 - strsim::osa_distance(&a, &b) as f64 / longest as f64;
    let one_holds_the_other = a.len().min(b.len()) >= 3 && (a.contains(&b) || b.contains(&a));
    if one_holds_the_other { score.max(CLOSE + score / 4.0) } else { score }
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
