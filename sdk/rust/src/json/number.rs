//! Which JSON numbers a machine number holds.

/// A double holds every number of this many digits, unless its exponent is far out.
const SAFE_DIGITS: usize = 15;

/// Whether `json` may have a number that a double does not hold. This is a quick look, which errs towards yes.
pub(super) fn may_have_long_number(json: &str) -> bool {
    let mut is_in_string = false;
    for piece in json.split('"') {
        if is_in_string {
            // After an odd number of backslashes, the quote is part of the string.
            let backslashes = piece.bytes().rev().take_while(|&byte| byte == b'\\').count();
            is_in_string = backslashes % 2 == 1;
            continue;
        }
        if has_exponent_or_many_digits(piece) {
            return true;
        }
        is_in_string = true;
    }
    false
}

/// Looks through a piece of JSON that lies between strings.
fn has_exponent_or_many_digits(piece: &str) -> bool {
    let mut digits_in_a_row = 0;
    for byte in piece.bytes() {
        match byte {
            b'0'..=b'9' | b'.' => digits_in_a_row += 1,
            b'e' | b'E' if digits_in_a_row > 0 => return true,
            _ => digits_in_a_row = 0,
        }
        if digits_in_a_row > SAFE_DIGITS {
            return true;
        }
    }
    false
}

/// Whether a double has all the digits of `number`.
pub(crate) fn fits_double(number: &str) -> bool {
    let double: f64 = number.parse().unwrap_or_default();
    let written = significant_digits(number);
    // Most programs print the shortest digits that name a double. C prints 17.
    let shortest = significant_digits(&format!("{double:e}"));
    let seventeen = significant_digits(&format!("{double:.16e}"));
    double.is_finite() && (written == shortest || written == seventeen)
}

/// Whether `number` is an `i64` or a `u64`.
pub(super) fn fits_64_bit_integer(number: &str) -> bool {
    number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok()
}

/// Whether a `Value` keeps every digit. That is so under serde_json's `arbitrary_precision`, which any crate of the
/// plugin may have asked for.
pub(super) fn value_keeps_every_digit() -> bool {
    "0.10".parse::<serde_json::Number>().is_ok_and(|number| number.to_string() == "0.10")
}

/// The digits of `number` without its sign, point, exponent, and leading and trailing zeros.
fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').into()
}
