//! Parses a SKILL.md. Its front matter is often not quite YAML, and only two of its keys matter.

use serde::Deserialize;

#[derive(Debug, PartialEq)]
pub(super) struct SkillText {
    pub name: Option<String>,
    pub description: String,
    pub instructions: String,
}

/// The error says why the text cannot be a skill.
pub(super) fn parse(text: &str) -> Result<SkillText, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = text.trim_start().lines();
    if !lines.next().is_some_and(is_fence) {
        return Err("it has no front matter; start it with `---`, `name`, `description` and `---`".into());
    }
    let lines: Vec<&str> = lines.collect();
    let Some(closing_fence) = lines.iter().position(|line| is_fence(line)) else {
        return Err("its front matter has no `---` at its end".into());
    };
    let front_matter = &lines[..closing_fence];
    let body = lines[closing_fence + 1..].join("\n");

    let Some(description) = read_description(front_matter) else {
        return Err("its front matter has no `description`".into());
    };
    Ok(SkillText { name: read_name(front_matter), description, instructions: body.trim().into() })
}

fn is_fence(line: &str) -> bool {
    matches!(line.trim_end(), "---" | "...")
}

fn read_description(front_matter: &[&str]) -> Option<String> {
    trim_unless_blank(&read_value(front_matter, "description")?)
}

fn read_name(front_matter: &[&str]) -> Option<String> {
    let value = read_value(front_matter, "name")?;
    let before_comment = value.split(" #").next().unwrap_or_default();
    trim_unless_blank(before_comment)
}

fn trim_unless_blank(text: &str) -> Option<String> {
    let text = text.trim();
    if text.is_empty() { None } else { Some(text.to_owned()) }
}

/// Returns the value of a top-level key. Each key is read by itself, so that a slip in another costs nothing.
fn read_value(front_matter: &[&str], key: &str) -> Option<String> {
    let written = find_written_value(front_matter, key)?;
    let is_quoted_or_block = written.trim_start().starts_with(['"', '\'', '|', '>']);
    if is_quoted_or_block && let Some(value) = parse_yaml_scalar(&written) {
        return Some(value);
    }
    // Plain text is taken as it stands, since YAML would stumble over `: ` and cut the text short at ` #`.
    let words: Vec<&str> = written.split_whitespace().collect();
    Some(words.join(" "))
}

/// Returns what follows the colon of a top-level key, with the blank or indented lines below it.
fn find_written_value(front_matter: &[&str], key: &str) -> Option<String> {
    let top_level = front_matter.iter().filter(|line| !is_blank(line)).map(|line| indentation(line)).min()?;
    for (index, line) in front_matter.iter().enumerate() {
        if indentation(line) == top_level
            && let Some((written_key, first_line)) = line.split_once(':')
            && written_key.trim().trim_matches(['"', '\'']).eq_ignore_ascii_case(key)
        {
            let below = front_matter[index + 1..].iter().copied();
            let mut value_lines = vec![first_line.trim()];
            value_lines.extend(below.take_while(|line| is_blank(line) || indentation(line) > top_level));
            return Some(value_lines.join("\n"));
        }
    }
    None
}

fn parse_yaml_scalar(written: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Document {
        value: String,
    }

    let document: Document = serde_saphyr::from_str(&format!("value: {written}")).ok()?;
    Some(document.value)
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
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
                SkillText { name: Some("pdf".into()), description: expected.into(), instructions: "# Do\n---".into() };
            assert_eq!(parse(&text.replace('\n', "\r\n")), Ok(expected));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_a_description_or_a_reason(text in "---\n(description: |name:|---|[\n\r\t '\"|>é\u{a0}:#])*") {
            match parse(&text) {
                Ok(skill) => prop_assert!(!skill.description.is_empty()),
                Err(reason) => prop_assert!(!reason.is_empty()),
            }
        }
    }
}
