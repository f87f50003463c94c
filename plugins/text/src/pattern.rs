//! Regular expressions.

use regex::Regex;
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
    let mut found = regex.captures_iter(text);
    let (mut seen, mut line, mut column) = (0, 1, 1);
    let mut matches = Vec::new();
    for captures in found.by_ref().take(limit) {
        let whole = captures.get_match();
        for c in text[seen..whole.start()].chars() {
            (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        seen = whole.start();
        let groups = regex.capture_names().zip(captures.iter()).enumerate().skip(1).map(|(number, (name, group))| {
            (name.map_or_else(|| number.to_string(), String::from), group.map(|group| group.as_str()).into())
        });
        matches.push(Match { text: whole.as_str().into(), line, column, groups: groups.collect() });
    }
    Ok(Matches { matches, truncated: found.next().is_some() })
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
    let template = brace_groups(&regex, replacement)?;
    let (mut result, mut seen) = (Replaced { text: String::new(), count: 0 }, 0);
    for captures in regex.captures_iter(text).take(limit.unwrap_or(usize::MAX)) {
        let whole = captures.get_match();
        result.text.push_str(&text[seen..whole.start()]);
        captures.expand(&template, &mut result.text);
        (seen, result.count) = (whole.end(), result.count + 1);
    }
    result.text.push_str(&text[seen..]);
    Ok(result)
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|cause| Error::invalid_input(format!("`pattern` is not valid: {cause}")))
}

/// Writes each group in `replacement` as `${…}`, and refuses one that `regex` does not have. Left
/// alone, the library reads `$1st` as a group called `1st`, and silently puts in nothing for it.
fn brace_groups(regex: &Regex, replacement: &str) -> Result<String> {
    let (mut template, mut rest) = (String::new(), replacement);
    while let Some((before, after)) = rest.split_once('$') {
        template.push_str(before);
        let run = |part: fn(char) -> bool| after.split_at(after.find(|c| !part(c)).unwrap_or(after.len()));
        let (group, after) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None if after.starts_with(|c: char| c.is_ascii_digit()) => run(|c| c.is_ascii_digit()),
            None => run(|c| c.is_ascii_alphanumeric() || c == '_'),
        };
        rest = after;
        if group.is_empty() {
            template.push_str("$$");
            rest = after.strip_prefix('$').unwrap_or(after);
        } else if group.parse().is_ok_and(|n: usize| n < regex.captures_len())
            || regex.capture_names().any(|name| name == Some(group))
        {
            template.extend(["${", group, "}"]);
        } else {
            let message = format!("the pattern has no group `{group}`; for a dollar sign in `replacement`, write `$$`");
            return Err(Error::invalid_input(message));
        }
    }
    Ok(template + rest)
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
        let places: Vec<_> = found.matches.iter().map(|it| (it.line, it.column)).collect();
        assert_eq!((places, found.truncated), (vec![(1, 3), (3, 2)], true));
    }

    #[test]
    fn a_replacement_never_silently_loses_text() {
        assert_eq!(regex_replace("1 2", r"(\d)", "$1st $$ $", Some(1)).unwrap().text, "1st $ $ 2");
        assert_eq!(regex_replace("a", "a", "$5", None).err().unwrap().code(), "validation_input");
    }
}
