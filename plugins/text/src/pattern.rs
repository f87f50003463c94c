//! Regular expressions.

use regex::{Captures, Regex};
use toolcrib_sdk::{Error, Result, Value, data, tool};

#[data]
pub struct Matches {
    matches: Vec<Match>,
    /// Whether `limit` left some out.
    truncated: bool,
}

#[data]
pub struct Match {
    text: String,
    /// Where it starts, counted from 1.
    line: usize,
    /// Where it starts, in characters counted from 1.
    column: usize,
    /// The text of each capture group, by name or else by number; null if it took no part.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    groups: serde_json::Map<String, Value>,
}

/// Finds the matches of a regular expression in a text, with their lines and capture groups.
///
/// # Notes
///
/// The syntax is that of RE2 and Rust: no look-around and no back-references. Flags go in the
/// pattern: `(?i)` ignores case, `(?m)` lets `^` and `$` match at each line, and `(?s)` lets `.`
/// match a line break.
#[tool(read_only, open_world = false, tags("regexp", "grep", "extract"))]
#[example(
    title = "Extract a version",
    args = {"text": "tool v1.20", "pattern": r"v(?<major>\d+)\.(\d+)"},
    result = {
        "matches": [{"text": "v1.20", "line": 1, "column": 6, "groups": {"major": "1", "2": "20"}}],
        "truncated": false
    }
)]
pub fn regex_search(
    /// The text to search.
    text: &str,
    /// The regular expression. Start it with `(?i)` to ignore case.
    pattern: &str,
    /// The most matches to return.
    #[default(100)]
    limit: usize,
) -> Result<Matches> {
    let regex = compile(pattern)?;
    let mut remaining = regex.captures_iter(text);
    let mut position = Position { offset: 0, line: 1, column: 1 };
    let mut matches = Vec::new();
    for captures in remaining.by_ref().take(limit) {
        let matched = captures.get_match();
        position.advance_to(matched.start(), text);
        matches.push(Match {
            text: matched.as_str().into(),
            line: position.line,
            column: position.column,
            groups: collect_groups(&regex, &captures),
        });
    }
    Ok(Matches { matches, truncated: remaining.next().is_some() })
}

/// A position in a text. It only moves forward, so that all matches are located in one pass.
struct Position {
    /// In bytes, counted from 0.
    offset: usize,
    line: usize,
    column: usize,
}

impl Position {
    fn advance_to(&mut self, offset: usize, text: &str) {
        for character in text[self.offset..offset].chars() {
            if character == '\n' {
                self.line += 1;
                self.column = 1;
            } else {
                self.column += 1;
            }
        }
        self.offset = offset;
    }
}

/// Gives the text of each capture group, under its name or else its number.
fn collect_groups(regex: &Regex, captures: &Captures<'_>) -> serde_json::Map<String, Value> {
    let mut groups = serde_json::Map::new();
    // Group 0 is the whole match.
    for (number, name) in regex.capture_names().enumerate().skip(1) {
        let key = match name {
            Some(name) => name.to_owned(),
            None => number.to_string(),
        };
        let text = captures.get(number).map(|group| group.as_str());
        groups.insert(key, text.into());
    }
    groups
}

#[data]
pub struct Replaced {
    text: String,
    /// How many matches were replaced.
    count: usize,
}

/// Replaces the matches of a regular expression in a text.
#[tool(read_only, open_world = false, tags("regexp", "substitute"))]
#[example(
    title = "Reorder a date",
    args = {"text": "on 2026-03-01", "pattern": r"(\d+)-(\d+)-(\d+)", "replacement": "$3.$2.$1"},
    result = {"text": "on 01.03.2026", "count": 1}
)]
pub fn regex_replace(
    /// The text to change.
    text: &str,
    /// The regular expression. Start it with `(?i)` to ignore case.
    pattern: &str,
    /// What to put in. `$1` or `${name}` is a capture group, and `$$` a dollar sign.
    replacement: &str,
    /// Replace only the first so many; by default all.
    limit: Option<usize>,
) -> Result<Replaced> {
    let regex = compile(pattern)?;
    let template = build_template(&regex, replacement)?;
    let mut replaced = String::new();
    let mut count = 0;
    let mut copied_up_to = 0;
    for captures in regex.captures_iter(text).take(limit.unwrap_or(usize::MAX)) {
        let matched = captures.get_match();
        replaced.push_str(&text[copied_up_to..matched.start()]);
        captures.expand(&template, &mut replaced);
        copied_up_to = matched.end();
        count += 1;
    }
    replaced.push_str(&text[copied_up_to..]);
    Ok(Replaced { text: replaced, count })
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|cause| Error::invalid_input(format!("`pattern` is not valid: {cause}")))
}

/// Writes each group in `replacement` as `${…}`, and refuses one that `regex` does not have. Left
/// alone, the library reads `$1st` as a group called `1st`, and silently puts in nothing for it.
fn build_template(regex: &Regex, replacement: &str) -> Result<String> {
    let mut template = String::new();
    let mut rest = replacement;
    while let Some((literal, after_dollar)) = rest.split_once('$') {
        template.push_str(literal);
        let (group, after_group) = split_group_name(after_dollar);
        if group.is_empty() {
            // Both `$$` and a lone `$` stand for a dollar sign.
            template.push_str("$$");
            rest = after_dollar.strip_prefix('$').unwrap_or(after_dollar);
            continue;
        }
        if !has_group(regex, group) {
            let message = format!("the pattern has no group `{group}`; for a dollar sign in `replacement`, write `$$`");
            return Err(Error::invalid_input(message));
        }
        template.extend(["${", group, "}"]);
        rest = after_group;
    }
    template.push_str(rest);
    Ok(template)
}

/// Splits what follows a `$` into a group's name or number, which may be empty, and the rest.
fn split_group_name(text: &str) -> (&str, &str) {
    if let Some(after_brace) = text.strip_prefix('{')
        && let Some((name, rest)) = after_brace.split_once('}')
    {
        return (name, rest);
    }
    let end = if text.starts_with(|first: char| first.is_ascii_digit()) {
        text.find(|next: char| !next.is_ascii_digit())
    } else {
        text.find(|next: char| !next.is_ascii_alphanumeric() && next != '_')
    };
    text.split_at(end.unwrap_or(text.len()))
}

fn has_group(regex: &Regex, group: &str) -> bool {
    let is_known_number = group.parse::<usize>().is_ok_and(|number| number < regex.captures_len());
    is_known_number || regex.capture_names().any(|name| name == Some(group))
}

#[cfg(test)]
mod tests {
    use toolcrib_sdk::testing::check_examples;

    use super::*;

    #[test]
    fn the_examples_are_true() {
        check_examples::<regex_search>();
        check_examples::<regex_replace>();
    }

    #[test]
    fn places_count_lines_and_characters() {
        let found = regex_search("é x\n\n x x", "x", 2).unwrap();
        let places: Vec<_> = found.matches.iter().map(|matched| (matched.line, matched.column)).collect();
        assert_eq!((places, found.truncated), (vec![(1, 3), (3, 2)], true));
    }

    #[test]
    fn a_replacement_never_silently_loses_text() {
        assert_eq!(regex_replace("1 2", r"(\d)", "$1st $$ $", Some(1)).unwrap().text, "1st $ $ 2");
        assert_eq!(regex_replace("a", "a", "${} ${", None).unwrap().text, "${} ${");
        assert_eq!(regex_replace("a", "a", "$5", None).err().unwrap().code(), "validation_input");
    }
}
