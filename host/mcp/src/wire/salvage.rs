//! Getting what can be got out of a message that is not valid JSON.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

const ID_KEY: &[u8] = br#""id""#;

/// The ID of a message that does not parse, so that nobody is left waiting. Null if none is found.
pub(crate) fn id(bytes: &[u8]) -> Value {
    #[derive(Deserialize)]
    struct Envelope {
        id: Value,
    }
    // Skipping a value checks neither its depth nor its escapes.
    let whole = serde_json::from_slice(bytes).ok().filter(|_| bytes.starts_with(b"{"));
    whole.map(|Envelope { id }| id).filter(is_id).unwrap_or_else(|| id_at_either_end(bytes, bytes))
}

/// The same for a message of which only the two ends were kept.
pub(crate) fn id_at_either_end(head: &[u8], tail: &[u8]) -> Value {
    leading_id(head).or_else(|| trailing_id(tail)).filter(is_id).unwrap_or_default()
}

fn is_id(value: &Value) -> bool {
    value.is_string() || value.is_number()
}

/// An ID that stands before anything nested.
fn leading_id(head: &[u8]) -> Option<Value> {
    let at = memchr::memmem::find(head, ID_KEY)?;
    let (id, rest) = id_after(&head[at..]).filter(|_| memchr::memchr2_iter(b'{', b'[', &head[..at]).count() == 1)?;
    rest.starts_with(b",").then_some(id)
}

/// An ID that is the message's last field.
fn trailing_id(tail: &[u8]) -> Option<Value> {
    let (id, rest) = id_after(&tail[memchr::memmem::rfind(tail, ID_KEY)?..])?;
    (rest == b"}").then_some(id)
}

fn id_after(field: &[u8]) -> Option<(Value, &[u8])> {
    let value = field[ID_KEY.len()..].trim_ascii_start().strip_prefix(b":")?;
    let mut values = serde_json::Deserializer::from_slice(value).into_iter();
    Some((values.next()?.ok()?, value[values.byte_offset()..].trim_ascii()))
}

/// Mends what the usual JSON writers let through: `NaN` and `Infinity` become `null`, half of a
/// surrogate pair or a byte that is not UTF-8 becomes U+FFFD, and a control character is escaped.
pub(crate) fn mend(bytes: &[u8]) -> Mended {
    let text = String::from_utf8_lossy(bytes);
    let mut has_lost_values = matches!(text, Cow::Owned(_));
    let (mut mended, mut rest, mut is_in_string) = (String::with_capacity(text.len()), &*text, false);
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    while let Some(next) = rest.chars().next() {
        let word = || ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.starts_with(word));
        let (length, replacement): (usize, Option<String>) = match next {
            '\\' if is_in_string => match (unit(rest), rest.get(6..).and_then(unit)) {
                (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (12, None),
                (Some(0xd800..=0xdfff), _) => (6, Some("\u{fffd}".into())),
                _ => (rest.chars().take(2).map(char::len_utf8).sum(), None),
            },
            '\0'..' ' if is_in_string => (1, Some(format!("\\u{:04x}", u32::from(next)))),
            _ if !is_in_string && let Some(word) = word() => (word.len(), Some("null".into())),
            _ => (next.len_utf8(), None),
        };
        is_in_string ^= next == '"';
        has_lost_values |= replacement.is_some() && !next.is_control();
        mended.push_str(replacement.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    Mended { text: mended, has_lost_values }
}

pub(crate) struct Mended {
    pub text: String,
    /// Whether a number or a character was replaced. Escaping a control character loses nothing.
    pub has_lost_values: bool,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unreadable_message_gives_its_own_id_or_none() {
        let deep = format!(r#"{{"params":{}{},"id":7,"method":"m"}}"#, "[".repeat(500), "]".repeat(500));
        for (text, expected) in [
            ("hello", json!(null)),
            (r#"{"jsonrpc":"2.0","id":7,"method":"m","params":{"a":NaN}}"#, json!(7)),
            (r#"{"method":"m","params":{"id":1,"a":NaN},"id":7}"#, json!(7)),
            (r#"{"method":"m","params":{"a":NaN,"id":1}}"#, json!(null)),
            (r#"{"params":{"a":"\ud800"},"id":7,"method":"m"}"#, json!(7)),
            (&deep, json!(7)),
        ] {
            assert_eq!(id(text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn only_what_json_cannot_hold_is_mended() {
        let text = b"[NaN, -Infinity, \"NaN \\\" \\ud83d\\ude00 \\ud800 \\\\ud800 \\udc00 \xff \t\"]";
        let expected = json!([null, null, "NaN \" 😀 \u{fffd} \\ud800 \u{fffd} \u{fffd} \t"]);
        assert_eq!(serde_json::from_str::<Value>(&mend(text).text).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_cut_request_never_gives_another_id(cut in 0..84usize) {
            let text = r#"{"jsonrpc":"2.0","id":1234,"method":"tools/call","params":{"name":"t","arguments":{"id":"x"}}}"#;
            prop_assert!([json!(null), json!(1234)].contains(&id(&text.as_bytes()[..cut])));
        }

        #[test]
        fn valid_json_needs_no_mending(text in r#"(["\\é\n]|\\u|d800|dc00|NaN|-Infinity){0,12}"#) {
            let _may_change_but_not_panic = mend(text.as_bytes());
            let valid = json!([text, {&text: -1}]).to_string();
            prop_assert_eq!(mend(valid.as_bytes()).text, valid);
        }
    }
}
