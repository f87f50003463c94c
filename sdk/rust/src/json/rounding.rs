//! Finding the numbers that serde_json would round when it reads them.

use std::collections::BTreeMap;

use serde_json::Number;
use serde_json::value::RawValue;

/// The deepest nesting that serde_json reads.
const MAX_DEPTH: usize = 128;

/// Fails with the path of the first number in `json` that this plugin would read as another one.
pub(crate) fn refuse_rounding(json: &str) -> Result<(), String> {
    if keeps_every_digit() {
        return Ok(());
    }
    match find_rounded(json.trim(), MAX_DEPTH) {
        None => Ok(()),
        Some(path) => Err(format!(
            "the number at `{path}` has more digits than this plugin can hold. Send it as a string, or build the \
             plugin with the feature `exact-numbers` of toolcrib-sdk"
        )),
    }
}

/// A double holds any number of 15 digits, unless its exponent is far out.
fn may_have_long_number(json: &str) -> bool {
    let mut is_in_string = false;
    for piece in json.split('"') {
        if is_in_string {
            // After an odd number of backslashes, the quote is part of the string.
            is_in_string = piece.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
            continue;
        }
        let mut runs = piece.as_bytes().split(|byte| !byte.is_ascii_digit() && *byte != b'.');
        if runs.any(|run| run.len() > 15) || piece.contains("e-") || piece.contains("E-") {
            return true;
        }
        is_in_string = true;
    }
    false
}

/// Whether serde_json was built with `arbitrary_precision`, which any crate of the plugin may have asked for.
fn keeps_every_digit() -> bool {
    "0.10".parse::<Number>().is_ok_and(|number| number.to_string() == "0.10")
}

fn find_rounded(json: &str, depth_left: usize) -> Option<String> {
    if !may_have_long_number(json) {
        return None;
    }
    let find_below = |step: &dyn std::fmt::Display, part: &RawValue| {
        let below = find_rounded(part.get(), depth_left.checked_sub(1)?)?;
        Some(format!("/{step}{below}"))
    };
    match json.as_bytes().first()? {
        b'{' => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            fields.iter().find_map(|(key, field)| find_below(key, field))
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            items.iter().enumerate().find_map(|(index, item)| find_below(&index, item))
        }
        b'-' | b'0'..=b'9' if is_rounded(json) => Some(String::new()),
        _ => None,
    }
}

/// Whether neither a 64-bit integer nor a double has the digits of `number`.
pub(crate) fn is_rounded(number: &str) -> bool {
    if number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() {
        return false;
    }
    let double: f64 = number.parse().unwrap_or_default();
    let written = significant_digits(number);
    // Most programs print the shortest digits that name a double. C prints 17.
    written != significant_digits(&format!("{double:e}")) && written != significant_digits(&format!("{double:.16e}"))
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_would_be_rounded_is_found_by_its_path() {
        let held = r#"{"id": 18446744073709551615, "c": 0.10000000000000001, "text": "20000000000000000001"}"#;
        assert_eq!(find_rounded(held, MAX_DEPTH), None);
        for number in ["20000000000000000001", "12345678901234567.89", "1e-400"] {
            let json = format!(r#"{{"a\\": "\"", "rows": [1, {{"amount": {number}}}]}}"#);
            assert_eq!(find_rounded(&json, MAX_DEPTH).as_deref(), Some("/rows/1/amount"), "{number}");
        }
    }
}
