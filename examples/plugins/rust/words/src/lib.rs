//! The example that there is in every language: arguments, results, errors, progress and config.

use toolcrib_sdk::{Error, Result, config, data, plugin, progress, tool};

plugin! {
    tools: [count, repeat, total, pick, sign],
    config: Settings,
}

#[data]
struct Settings {
    /// What `sign` adds.
    #[serde(default)]
    signature: String,
}

#[data]
struct Counts {
    words: usize,
    chars: usize,
}

/// Counts the words and the characters of a text.
#[tool(read_only, tags("text"))]
#[example(title = "Two words", args = {"text": "hello world"}, result = {"words": 2, "chars": 11})]
fn count(
    /// The text to measure.
    text: &str,
) -> Counts {
    Counts { words: text.split_ascii_whitespace().count(), chars: text.chars().count() }
}

/// Repeats a text.
#[tool]
#[example(title = "Twice", args = {"text": "ha"}, result = "ha ha")]
fn repeat(
    /// What to repeat.
    text: &str,
    /// How often.
    #[default(2)]
    #[schemars(range(max = 100))]
    times: u32,
    /// What goes in between.
    #[default(" ")]
    separator: &str,
) -> String {
    for done in 1..=times {
        progress::report(done.into(), Some(times.into()), None);
        progress::partial(text);
    }
    vec![text; times as usize].join(separator)
}

/// Adds whole numbers up, exactly.
#[tool]
#[example(title = "Three numbers", args = {"numbers": [1, 2, 3]}, result = 6)]
fn total(
    /// The numbers.
    numbers: Vec<i64>,
) -> Result<i64> {
    numbers
        .into_iter()
        .try_fold(0, i64::checked_add)
        .ok_or_else(|| Error::invalid_input("the total does not fit in 64 bits"))
}

/// Picks one word from a list.
#[tool]
#[example(title = "The second", args = {"words": ["a", "b"], "index": 1}, result = "b")]
fn pick(
    /// The list.
    words: Vec<String>,
    /// Counted from 0.
    index: i64,
) -> Result<String> {
    let word = usize::try_from(index).ok().and_then(|index| words.into_iter().nth(index));
    word.ok_or_else(|| Error::invalid_input("there is no word at that index"))
}

/// Adds the configured signature to a text.
#[tool]
#[example(title = "A greeting", args = {"text": "Bye"}, hint = "The text, and then the signature")]
fn sign(
    /// What to sign.
    text: &str,
) -> Result<String> {
    Ok(format!("{text}{}", config::<Settings>()?.signature))
}
