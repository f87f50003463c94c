//! Counting and comparing.

use similar::{ChangeTag, TextDiff};
use toolcrib_sdk::{data, tool};

#[data]
pub struct Counts {
    /// Unicode code points.
    characters: usize,
    /// Runs of characters between white space.
    words: usize,
    lines: usize,
    /// The length in UTF-8.
    bytes: usize,
}

/// Counts the characters, words, lines and bytes in a text.
#[tool(read_only, open_world = false, tags("length", "size"))]
#[example(
    title = "Count a sentence",
    args = {"text": "Grüß dich"},
    result = {"characters": 9, "words": 2, "lines": 1, "bytes": 11}
)]
pub fn count(
    /// The text to measure.
    text: &str,
) -> Counts {
    Counts {
        characters: text.chars().count(),
        words: text.split_whitespace().count(),
        lines: text.lines().count(),
        bytes: text.len(),
    }
}

#[data]
pub struct Difference {
    /// In the unified format; empty if the texts are equal.
    diff: String,
    /// How many lines only the new text has.
    added: usize,
    /// How many lines only the old text has.
    removed: usize,
}

/// Compares two texts line by line, and gives their differences as a unified diff.
#[tool(read_only, open_world = false, tags("compare", "patch"))]
#[example(
    title = "One changed line",
    args = {"old": "a\nb\n", "new": "a\nc\n"},
    result = {"diff": "--- old\n+++ new\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "added": 1, "removed": 1}
)]
pub fn diff(
    /// The text before.
    old: &str,
    /// The text after.
    new: &str,
    /// How many unchanged lines to show around each change.
    #[default(3)]
    context: u16,
) -> Difference {
    let changes = TextDiff::from_lines(old, new);
    let count_lines = |tag| changes.iter_all_changes().filter(|change| change.tag() == tag).count();
    let diff = changes.unified_diff().context_radius(context.into()).header("old", "new").to_string();
    Difference { diff, added: count_lines(ChangeTag::Insert), removed: count_lines(ChangeTag::Delete) }
}

#[cfg(test)]
mod tests {
    use toolcrib_sdk::testing::check_examples;

    use super::*;

    #[test]
    fn the_examples_are_true() {
        check_examples::<count>();
        check_examples::<diff>();
    }

    #[test]
    fn equal_texts_have_an_empty_diff() {
        assert_eq!(diff("a\n", "a\n", 3).diff, "");
    }
}
