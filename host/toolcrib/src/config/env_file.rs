//! An `envFile`: lines of `NAME=value`. Nothing in a value is expanded, so a `$` in a password stays.

/// An error is the number of a line that is none of these.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let number = text[..text.len() - rest.len()].matches('\n').count() + 1;
        if !rest.starts_with('#') {
            let (name, after) = rest.strip_prefix("export ").unwrap_or(rest).split_once('=').ok_or(number)?;
            let name =
                Some(name.trim()).filter(|it| !it.is_empty() && !it.contains(char::is_whitespace)).ok_or(number)?;
            let text;
            (text, rest) = value(after).ok_or(number)?;
            // Anything else after a closing quote shows that it was not meant as one.
            let trailing = rest.lines().next().unwrap_or_default().trim_start();
            (trailing.is_empty() || trailing.starts_with('#')).then_some(()).ok_or(number)?;
            variables.push((name.into(), text));
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// The value at the start of `text`, and what follows it. One in quotes may span lines.
fn value(text: &str) -> Option<(String, &str)> {
    let start = text.trim_start_matches([' ', '\t']);
    if let Some(quoted) = start.strip_prefix('\'') {
        return quoted.split_once('\'').map(|(value, rest)| (value.into(), rest));
    }
    let Some(quoted) = start.strip_prefix('"') else {
        let (line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
        return Some((line.replace("\t#", " #").split(" #").next()?.trim().into(), rest));
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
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
