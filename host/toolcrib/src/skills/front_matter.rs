//! The text of a SKILL.md. Its front matter is often not quite YAML, and only two of its keys matter.

use serde::Deserialize;

#[derive(Debug, PartialEq)]
pub(super) struct Parsed {
    pub name: Option<String>,
    pub description: String,
    pub instructions: String,
}

pub(super) fn parse(text: &str) -> Result<Parsed, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_fence = |line: &&str| matches!(line.trim_end(), "---" | "...");
    let mut lines = text.trim_start().lines();
    lines
        .next()
        .filter(is_fence)
        .ok_or("it has no front matter; start it with `---`, `name`, `description` and `---`")?;
    let head: Vec<_> = lines.clone().take_while(|line| !is_fence(line)).collect();
    lines.nth(head.len()).ok_or("its front matter has no `---` at its end")?;

    let description = value(&head, "description").ok_or("its front matter has no `description`")?;
    Ok(Parsed {
        name: value(&head, "name"),
        description,
        instructions: lines.collect::<Vec<_>>().join("\n").trim().into(),
    })
}

/// Each key is read by itself, so that a slip in another costs nothing.
fn value(head: &[&str], key: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Entry {
        it: String,
    }

    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = head.iter().filter(|line| !line.trim().is_empty()).map(|line| indent(line)).min()?;
    let (at, first) = head.iter().enumerate().filter(|(_, line)| indent(line) == margin).find_map(|(at, line)| {
        let (own, value) = line.split_once(':')?;
        own.trim().trim_matches(['"', '\'']).eq_ignore_ascii_case(key).then_some((at, value.trim()))
    })?;
    let rest = head[at + 1..].iter().copied().take_while(|line| line.trim().is_empty() || indent(line) > margin);
    let written = [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n");

    // Plain text is taken as it stands, since YAML would stumble over `: ` and cut it short at ` #`.
    let is_quoted = written.trim_start().starts_with(['"', '\'', '|', '>']);
    let parsed = is_quoted.then(|| serde_saphyr::from_str(&format!("it: {written}")).ok()).flatten();
    let value = parsed.map_or_else(|| written.split_whitespace().collect::<Vec<_>>().join(" "), |Entry { it }| it);
    let value = if key == "name" { value.split(" #").next().unwrap_or_default() } else { &value };
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_description_is_read_however_it_is_written() {
        for (written, expected) in [
            ("Use when: a PDF has #forms", "Use when: a PDF has #forms"),
            ("\"Says \\\"hi\\\"\" # a comment", "Says \"hi\""),
            ("'It''s so'", "It's so"),
            ("\"Quoted\" at first: and then not", "\"Quoted\" at first: and then not"),
            (">-\n  Two\n  lines", "Two lines"),
            ("|\n  Two\n  lines", "Two\nlines"),
            ("\n  On the\n  next: line", "On the next: line"),
        ] {
            let text = format!(
                "\n--- \nmetadata:\n  name: no\nname: pdf # own\ndescription: {written}\nallowed-tools: [a\n---\n\n# Do\n---\n"
            );
            let expected =
                Parsed { name: Some("pdf".into()), description: expected.into(), instructions: "# Do\n---".into() };
            assert_eq!(parse(&text.replace('\n', "\r\n")), Ok(expected));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_a_description_or_a_reason(text in "---\n(description: |name:|---|[\n\r\t '\"|>é\u{a0}:#])*") {
            prop_assert!(!parse(&text).map_or_else(|why| why, |parsed| parsed.description).is_empty());
        }
    }
}
