//! JSON numbers, which toolcrib keeps as the text that they came as.
//!
//! Most numbers are a 64-bit integer or a double. Some have more digits than either holds, and code that needs a
//! machine number has to refuse those, since rounding one changes an amount or names another record.

use serde_json::{Number, Value};

/// The most significant digits that a program prints of a double.
const DOUBLE_DIGITS: usize = 17;

/// The absolute value of a number as `0.DIGITS` times a power of ten, with no zero at either end of the digits.
#[derive(Debug, PartialEq)]
struct Magnitude {
    digits: String,
    exponent: i64,
}

impl Magnitude {
    /// Parses the text of a JSON number. Returns `None` if the exponent does not fit in 64 bits.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('-');
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = format!("{whole}{fraction}");
        let significant = all_digits.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self { digits: String::new(), exponent: 0 });
        }
        let digits_before_point = significant.len() as i64 - fraction.len() as i64;
        let exponent = exponent.parse::<i64>().ok()?.checked_add(digits_before_point)?;
        Some(Self { digits: significant.trim_end_matches('0').into(), exponent })
    }
}

/// Whether `number` is written with no fraction and no exponent.
fn is_written_as_integer(number: &Number) -> bool {
    !number.as_str().contains(['.', 'e', 'E'])
}

/// The double that `number` stands for, unless making it one would change a digit.
///
/// `0.1` counts as a double, and so does `0.10000000000000001`, which is how C prints the same one.
pub fn as_double(number: &Number) -> Option<f64> {
    let double = number.as_f64()?;
    let text = number.as_str();
    let is_short = text.len() <= f64::DIGITS as usize && !text.contains(['e', 'E']);
    if is_short {
        return Some(double);
    }
    let written = Magnitude::parse(text)?;
    if written.digits.len() > DOUBLE_DIGITS {
        return None;
    }
    let shortest = format!("{double:e}");
    let to_as_many_digits = format!("{double:.*e}", written.digits.len().saturating_sub(1));
    if Magnitude::parse(&shortest)? == written || Magnitude::parse(&to_as_many_digits)? == written {
        return Some(double);
    }
    None
}

/// The integer that `number` is, however it is written: to JSON Schema, `5.0` and `5e0` are integers too.
pub fn as_integer(number: &Number) -> Option<i128> {
    if is_written_as_integer(number) {
        return number.as_i128();
    }
    let Magnitude { digits, exponent } = Magnitude::parse(number.as_str())?;
    if digits.is_empty() {
        return Some(0);
    }
    let trailing_zeros = u32::try_from(exponent.checked_sub(digits.len() as i64)?).ok()?;
    let size = digits.parse::<i128>().ok()?.checked_mul(10_i128.checked_pow(trailing_zeros)?)?;
    if number.as_str().starts_with('-') { Some(-size) } else { Some(size) }
}

/// Whether two numbers are the same, however each is written.
pub fn are_equal(one: &Number, other: &Number) -> bool {
    let is_negative = |number: &Number| number.as_str().starts_with('-');
    match (Magnitude::parse(one.as_str()), Magnitude::parse(other.as_str())) {
        (Some(size), Some(other_size)) if size == other_size => {
            size.digits.is_empty() || is_negative(one) == is_negative(other)
        }
        _ => one == other,
    }
}

/// Whether `number` has more digits than a 64-bit integer or a double holds.
pub fn is_long(number: &Number) -> bool {
    if is_written_as_integer(number) {
        return !number.is_i64() && !number.is_u64();
    }
    as_double(number).is_none()
}

/// Writes each double in `value` in its shortest form, so that `1.50` and `1.5` become the same text.
pub fn normalize_doubles(value: &mut Value) {
    for_each_number(value, &mut |number| {
        if !is_written_as_integer(number)
            && let Some(shortest) = as_double(number).and_then(Number::from_f64)
        {
            *number = shortest;
        }
    });
}

/// Makes every number in `value` the nearest double, unless it is a 64-bit integer or no double is near.
pub fn round_to_doubles(value: &mut Value) {
    for_each_number(value, &mut |number| {
        if !number.is_i64()
            && !number.is_u64()
            && let Some(nearest) = number.as_f64().and_then(Number::from_f64)
        {
            *number = nearest;
        }
    });
}

/// Calls `change` on every number in `value`, at any depth.
pub fn for_each_number(value: &mut Value, change: &mut impl FnMut(&mut Number)) {
    match value {
        Value::Number(number) => change(number),
        Value::Array(items) => {
            for item in items {
                for_each_number(item, change);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                for_each_number(field, change);
            }
        }
        _ => {}
    }
}

/// The JSON pointer to the first number in `value` for which `wanted` returns true.
pub fn find(value: &Value, wanted: fn(&Number) -> bool) -> Option<String> {
    match value {
        Value::Number(number) if wanted(number) => Some(String::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            let below = find(item, wanted)?;
            Some(format!("/{index}{below}"))
        }),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            let below = find(field, wanted)?;
            Some(format!("/{key}{below}"))
        }),
        _ => None,
    }
}

/// The most digits, and the largest exponent, of a number that is checked against a schema. The check is exact, so
/// its time grows faster than the number's length.
pub const MAX_DIGITS: usize = 10_000;

/// Whether the length or the exponent of `number` exceeds [`MAX_DIGITS`].
pub fn is_too_long_to_check(number: &Number) -> bool {
    let text = number.as_str();
    if text.len() > MAX_DIGITS {
        return true;
    }
    let Some((_, exponent)) = text.split_once(['e', 'E']) else {
        return false;
    };
    match exponent.parse::<i64>() {
        Ok(power) => power.unsigned_abs() > MAX_DIGITS as u64,
        Err(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn number(text: &str) -> Number {
        text.parse().unwrap()
    }

    #[test]
    fn a_number_that_a_double_would_change_is_not_one() {
        for text in ["0.1", "1.50", "0.10000000000000001", "1e300", "-0.0", "9007199254740992", "0e999"] {
            assert_eq!(as_double(&number(text)), text.parse().ok(), "{text}");
        }
        for text in ["9007199254740993", "12345678901234567.89", "0.1234567890123456789", "1e400", "1e-400"] {
            assert_eq!(as_double(&number(text)), None, "{text}");
        }
    }

    #[test]
    fn an_integer_is_one_however_it_is_written() {
        for (text, integer) in [("5.0", 5), ("-12e2", -1200), ("9007199254740993.00", 9007199254740993), ("0.0", 0)] {
            assert_eq!(as_integer(&number(text)), Some(integer), "{text}");
        }
        for text in ["5.0000000000000000001", "0.5", "1e400", "1e-9223372036854775808"] {
            assert_eq!(as_integer(&number(text)), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_double_is_one_as_any_program_prints_it(double in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
            prop_assert_eq!(as_double(&Number::from_f64(double).unwrap()), Some(double));
            prop_assert_eq!(as_double(&number(&format!("{double:.16e}"))), Some(double));
        }
    }
}
