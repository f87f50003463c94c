//! Cutting prose and identifiers into the words that are indexed and searched for.

use std::borrow::Cow;

use frostem::{Algorithm, Stemmer};

/// Longer runs are hashes and encoded data, which nobody searches for.
const MAX_WORD: usize = 64;

/// Words that say nothing about a tool: grammar, pronouns, and the politeness of requests. Sorted.
#[rustfmt::skip]
const STOP_WORDS: &[&str] = &[
    "a", "about", "also", "am", "an", "and", "any", "are", "as", "assist", "at", "be", "been", "being", "but", "by",
    "can", "could", "d", "did", "do", "does", "for", "from", "give", "had", "has", "have", "he", "hello", "help", "her",
    "hey", "hi", "him", "his", "how", "i", "if", "in", "interested", "into", "is", "it", "its", "just", "kindly",
    "know", "let", "like", "ll", "looking", "m", "may", "me", "might", "mine", "my", "need", "of", "on", "or", "our",
    "please", "possible", "provide", "re", "really", "s", "she", "should", "so", "some", "such", "t", "tell", "than",
    "thank", "thanks", "that", "the", "their", "them", "then", "there", "these", "they", "this", "those", "to", "us",
    "ve", "very", "want", "was", "we", "were", "what", "when", "where", "which", "while", "who", "why", "will", "wish",
    "with", "would", "you", "your",
];

/// The words of `text` in lower case, each followed by a space.
///
/// An identifier gives its parts and also itself without separators, so that `get_user`, `getUser`
/// and `getuser` all meet. Chinese, Japanese and Korean, which need no spaces, give each pair of
/// neighbouring characters.
pub(crate) fn words(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 1);
    for run in text.split(|c: char| !c.is_alphanumeric() && !is_joiner(c)) {
        let chars: Vec<char> = run.chars().collect();
        for script in chars.chunk_by(|&a, &b| is_cjk(a) == is_cjk(b)) {
            if is_cjk(script[0]) {
                for pair in script.windows(script.len().min(2)) {
                    push(&mut out, pair);
                }
            } else {
                push_identifier(&mut out, script);
            }
        }
    }
    out
}

/// An identifier as a person would say it: `get user` for `getUser`.
#[cfg(feature = "semantic")]
pub(crate) fn spaced(identifier: &str) -> String {
    let chars: Vec<char> = identifier.chars().collect();
    let runs = chars.split(|c| !c.is_alphanumeric());
    runs.flat_map(parts).map(String::from_iter).collect::<Vec<_>>().join(" ")
}

/// What a word is looked up by.
pub(crate) fn stem(word: &str) -> Cow<'_, str> {
    Stemmer::new(Algorithm::English).stem(word)
}

fn push_identifier(out: &mut String, identifier: &[char]) {
    let parts = parts(identifier);
    for part in &parts {
        push(out, part);
    }
    if parts.len() > 1 {
        push(out, identifier);
    }
}

/// The parts of an identifier, which `_`, `-` and changes of case separate.
fn parts(identifier: &[char]) -> Vec<&[char]> {
    let mut parts = Vec::new();
    for piece in identifier.split(|&c| is_joiner(c)) {
        let mut start = 0;
        for end in 1..=piece.len() {
            if end == piece.len() || starts_part(piece, end) {
                parts.push(&piece[start..end]);
                start = end;
            }
        }
    }
    parts
}

/// Whether a new part begins at `at`: the `U` of `getUser`, or the `S` of `HTTPServer`.
fn starts_part(piece: &[char], at: usize) -> bool {
    let rest = &piece[at + 1..];
    // The `s` of `URLs` is a plural, and starts no word with the `L`.
    let starts_word = rest.first().is_some_and(|c| c.is_lowercase()) && rest != ['s'];
    piece[at].is_uppercase() && (!piece[at - 1].is_uppercase() || starts_word)
}

/// Appends `word` in lower case and without joiners, unless it is too long or a stop word.
fn push(out: &mut String, word: &[char]) {
    let start = out.len();
    out.extend(word.iter().filter(|&&c| !is_joiner(c)).flat_map(|c| c.to_lowercase()));
    if word.len() > MAX_WORD || is_stop_word(&out[start..]) {
        out.truncate(start);
    } else {
        out.push(' ');
    }
}

pub(crate) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.binary_search(&word).is_ok()
}

fn is_joiner(c: char) -> bool {
    matches!(c, '_' | '-')
}

pub(crate) fn is_cjk(c: char) -> bool {
    matches!(c,
        '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_into_words() {
        for (text, expected) in [
            ("Please tell me the Weather!", "weather "),
            ("get_user getUser", "get user getuser get user getuser "),
            ("HTTPServer URLs", "http server httpserver urls "),
            ("查询天气 x车", "查询 询天 天气 x 车 "),
            ("-- _ \"(", ""),
        ] {
            assert_eq!(words(text), expected, "{text}");
        }
    }

    #[test]
    fn stop_words_are_sorted_for_the_binary_search() {
        assert!(STOP_WORDS.is_sorted());
    }
}
