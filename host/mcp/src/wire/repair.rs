//! Recovers what it can from a message that is not valid JSON: its ID, or a repaired copy of the whole.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::Value;

const ID_KEY: &[u8] = br#""id""#;

/// What some JSON writers emit for numbers that JSON cannot hold.
const NON_FINITE_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
const HIGH_SURROGATES: RangeInclusive<u16> = 0xd800..=0xdbff;
const LOW_SURROGATES: RangeInclusive<u16> = 0xdc00..=0xdfff;
const UNICODE_ESCAPE_LENGTH: usize = r"\u0000".len();

/// Finds the ID of a message that does not parse, so that nobody is left waiting. Returns null if it finds none.
pub(crate) fn id(bytes: &[u8]) -> Value {
    #[derive(Deserialize)]
    struct Envelope {
        id: Value,
    }

    // serde skips the other fields, and checks neither the depth nor the escapes of what it skips.
    if bytes.starts_with(b"{")
        && let Ok(Envelope { id }) = serde_json::from_slice::<Envelope>(bytes)
        && is_valid_id(&id)
    {
        return id;
    }
    id_at_either_end(bytes, bytes)
}

/// Finds the ID of a message of which only the start and the end were kept. Returns null if it finds none.
pub(crate) fn id_at_either_end(head: &[u8], tail: &[u8]) -> Value {
    match leading_id(head).or_else(|| trailing_id(tail)) {
        Some(id) if is_valid_id(&id) => id,
        _ => Value::Null,
    }
}

fn is_valid_id(value: &Value) -> bool {
    value.is_string() || value.is_number()
}

/// Finds an ID that stands before anything nested, and so is the message's own.
fn leading_id(head: &[u8]) -> Option<Value> {
    let key_start = memchr::memmem::find(head, ID_KEY)?;
    let opening_brackets = memchr::memchr2_iter(b'{', b'[', &head[..key_start]).count();
    if opening_brackets != 1 {
        return None;
    }
    let (id, rest) = parse_id_field(&head[key_start..])?;
    // Without a comma after it, the ID may have been cut short.
    if !rest.starts_with(b",") {
        return None;
    }
    Some(id)
}

/// Finds an ID that is the message's last field.
fn trailing_id(tail: &[u8]) -> Option<Value> {
    let key_start = memchr::memmem::rfind(tail, ID_KEY)?;
    let (id, rest) = parse_id_field(&tail[key_start..])?;
    if rest != b"}" {
        return None;
    }
    Some(id)
}

/// Parses the `"id": value` that `field` starts with. Returns the value, and what follows it.
fn parse_id_field(field: &[u8]) -> Option<(Value, &[u8])> {
    let after_colon = field[ID_KEY.len()..].trim_ascii_start().strip_prefix(b":")?;
    let mut values = serde_json::Deserializer::from_slice(after_colon).into_iter::<Value>();
    let id = values.next()?.ok()?;
    let rest = after_colon[values.byte_offset()..].trim_ascii();
    Some((id, rest))
}

/// A message's text after its repair.
pub(crate) struct RepairedJson {
    pub text: String,
    /// Whether a number or a character was replaced. Escaping a control character loses nothing.
    pub has_lost_values: bool,
}

/// Repairs what the usual JSON writers let through: `NaN` and `Infinity` become `null`, half of a
/// surrogate pair or a byte that is not UTF-8 becomes U+FFFD, and a control character is escaped.
pub(crate) fn repair_json(bytes: &[u8]) -> RepairedJson {
    let text = String::from_utf8_lossy(bytes);
    let mut has_lost_values = matches!(text, Cow::Owned(_));
    let mut repaired = String::with_capacity(text.len());
    let mut rest: &str = &text;
    let mut is_in_string = false;

    while let Some(first) = rest.chars().next() {
        let token = if is_in_string { token_in_string(first, rest) } else { token_outside_string(first, rest) };
        let length = match token {
            Token::Unchanged { length } => {
                repaired.push_str(&rest[..length]);
                length
            }
            Token::ControlCharacter => {
                repaired.push_str(&format!("\\u{:04x}", u32::from(first)));
                first.len_utf8()
            }
            Token::LoneSurrogate => {
                repaired.push(char::REPLACEMENT_CHARACTER);
                has_lost_values = true;
                UNICODE_ESCAPE_LENGTH
            }
            Token::NonFiniteNumber { length } => {
                repaired.push_str("null");
                has_lost_values = true;
                length
            }
        };
        if first == '"' {
            is_in_string = !is_in_string;
        }
        rest = &rest[length..];
    }
    RepairedJson { text: repaired, has_lost_values }
}

/// The next piece of a text that is being repaired. Lengths are in bytes.
enum Token {
    Unchanged { length: usize },
    ControlCharacter,
    LoneSurrogate,
    NonFiniteNumber { length: usize },
}

/// `first` is the first character of `text`.
fn token_outside_string(first: char, text: &str) -> Token {
    for number in NON_FINITE_NUMBERS {
        if text.starts_with(number) {
            return Token::NonFiniteNumber { length: number.len() };
        }
    }
    Token::Unchanged { length: first.len_utf8() }
}

/// `first` is the first character of `text`.
fn token_in_string(first: char, text: &str) -> Token {
    match first {
        '\\' => escape_token(text),
        '\0'..' ' => Token::ControlCharacter,
        _ => Token::Unchanged { length: first.len_utf8() },
    }
}

/// `text` starts with a backslash.
fn escape_token(text: &str) -> Token {
    if starts_with_escape_in(text, HIGH_SURROGATES) {
        if starts_with_escape_in(&text[UNICODE_ESCAPE_LENGTH..], LOW_SURROGATES) {
            return Token::Unchanged { length: 2 * UNICODE_ESCAPE_LENGTH };
        }
        return Token::LoneSurrogate;
    }
    if starts_with_escape_in(text, LOW_SURROGATES) {
        return Token::LoneSurrogate;
    }
    // The backslash and the character after it go together, so that an escaped quote does not end the string.
    Token::Unchanged { length: text.chars().take(2).map(char::len_utf8).sum() }
}

/// Whether `text` starts with a `\uXXXX` escape for one of `code_units`.
fn starts_with_escape_in(text: &str, code_units: RangeInclusive<u16>) -> bool {
    let Some(digits) = text.get(..UNICODE_ESCAPE_LENGTH).and_then(|escape| escape.strip_prefix("\\u")) else {
        return false;
    };
    u16::from_str_radix(digits, 16).is_ok_and(|code_unit| code_units.contains(&code_unit))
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
        assert_eq!(serde_json::from_str::<Value>(&repair_json(text).text).unwrap(), expected);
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
            let _may_change_but_not_panic = repair_json(text.as_bytes());
            let valid = json!([text, {&text: -1}]).to_string();
            prop_assert_eq!(repair_json(valid.as_bytes()).text, valid);
        }
    }
}
