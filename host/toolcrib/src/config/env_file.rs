//! Parses an `envFile`: lines of `NAME=value`. Nothing in a value is expanded, so a `$` in a password stays.

/// Returns the names and values. The error is the number of the first line that is not blank, a comment or an
/// assignment.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if !rest.starts_with('#') {
            let Some(assignment) = parse_assignment(rest) else {
                let parsed = &text[..text.len() - rest.len()];
                return Err(parsed.matches('\n').count() + 1);
            };
            variables.push((assignment.name.to_owned(), assignment.value));
            rest = assignment.rest;
        }
        rest = match rest.split_once('\n') {
            Some((_, next_lines)) => next_lines.trim_start(),
            None => "",
        };
    }
    Ok(variables)
}

struct Assignment<'a> {
    name: &'a str,
    value: String,
    /// The text after the value.
    rest: &'a str,
}

/// Parses the assignment at the start of `text`.
fn parse_assignment(text: &str) -> Option<Assignment<'_>> {
    let text = text.strip_prefix("export ").unwrap_or(text);
    let (name, after_equals) = text.split_once('=')?;
    let name = name.trim();
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let (value, rest) = parse_value(after_equals)?;
    // Anything but a comment after a closing quote shows that the quote was not meant to close the value.
    let rest_of_line = rest.lines().next().unwrap_or_default().trim_start();
    if !rest_of_line.is_empty() && !rest_of_line.starts_with('#') {
        return None;
    }
    Some(Assignment { name, value, rest })
}

/// Returns the value at the start of `text`, and what follows it. A value in quotes may span lines.
fn parse_value(text: &str) -> Option<(String, &str)> {
    let trimmed = text.trim_start_matches([' ', '\t']);
    if let Some(quoted) = trimmed.strip_prefix('\'') {
        let (value, rest) = quoted.split_once('\'')?;
        return Some((value.to_owned(), rest));
    }
    if let Some(quoted) = trimmed.strip_prefix('"') {
        return parse_double_quoted(quoted);
    }
    let (line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    // A `#` starts a comment only after a space or a tab.
    let line = line.replace("\t#", " #");
    let value = line.split(" #").next()?;
    Some((value.trim().to_owned(), rest))
}

/// Returns the value up to the closing quote, and what follows that. `text` starts after the opening quote.
fn parse_double_quoted(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => match characters.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            plain => value.push(plain),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_usual_spellings_are_read_and_a_stray_line_is_named() {
        let text = "# note\r\nexport A = a#b $c # why\r\n\r\nB='x \\n'\nC=\"one\ntwo\\n\" # more\nD=\n";
        let expected = [("A", "a#b $c"), ("B", "x \\n"), ("C", "one\ntwo\n"), ("D", "")];
        assert_eq!(parse(text), Ok(expected.map(|(name, value)| (name.into(), value.into())).into()));
        assert_eq!(parse("A=1\n\nwords\nB=2"), Err(3));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_value_survives_double_quotes(value in r#"["'\\n\n#= é$]{0,12}"#) {
            let _may_fail_but_not_panic = parse(&value);
            let quoted = value.replace('\\', r"\\").replace('"', "\\\"");
            prop_assert_eq!(parse(&format!("A=\"{quoted}\"")), Ok(vec![("A".into(), value)]));
        }
    }
}
