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
                script.windows(script.len().min(2)).for_each(|pair| push(&mut out, pair));
            } else {
                push_identifier(&mut out, script);
            }
        }
    }
    out
}

/// An identifier as a person would say it: `get user` for `getUser`.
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
    if parts(identifier).inspect(|part| push(out, part)).count() > 1 {
        push(out, identifier);
    }
}

fn parts(identifier: &[char]) -> impl Iterator<Item = &[char]> {
    identifier.split(|&c| is_joiner(c)).flat_map(|piece| {
        let ends = (1..=piece.len()).filter(|&at| at == piece.len() || starts_part(piece, at));
        ends.scan(0, |start, end| Some(&piece[std::mem::replace(start, end)..end]))
    })
}

/// Whether a new part begins at `at`: the `U` of `getUser`, or the `S` of `HTTPServer`.
fn starts_part(piece: &[char], at: usize) -> bool {
    let rest = &piece[at + 1..];
    let starts_word = rest.first().is_some_and(|c| c.is_lowercase()) && rest != ['s'];
    piece[at].is_uppercase() && (!piece[at - 1].is_uppercase() || starts_word)
}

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
