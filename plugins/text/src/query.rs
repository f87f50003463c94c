//! JSONPath.

use std::collections::HashMap;
use std::str::Chars;

use serde_json::Number;
use serde_json_path::JsonPath;
use toolcrib_sdk::{Error, Result, Value, tool};

/// Each of JSONPath's comparison operators has one of these characters.
const COMPARISON_CHARACTERS: [char; 3] = ['=', '<', '>'];

/// Queries JSON with a JSONPath expression, and gives the list of values that it selects.
///
/// # Notes
///
/// Paths follow RFC 9535, without its `match` and `search` functions: `$.a.b`, `$.items[0]`,
/// `$.items[*].name`, `$..id` at any depth, and filters such as `$.items[?@.price < 10]`.
#[tool(read_only, open_world = false, tags("jsonpath", "filter", "extract"))]
#[example(
    title = "Filter a list",
    args = {"json": {"items": [{"name": "pen", "price": 2}, {"name": "ink", "price": 12}]}, "path": "$.items[?@.price < 10].name"},
    result = ["pen"]
)]
pub fn json_query(
    /// The JSON to query: a value, or a string that holds one.
    json: Value,
    /// The JSONPath, such as `$.items[*].name`.
    path: &str,
) -> Result<Vec<Value>> {
    let json = match json {
        Value::String(text) => serde_json::from_str(&text)
            .map_err(|cause| Error::invalid_input(format!("`json` is a string that does not hold JSON: {cause}")))?,
        value => value,
    };
    let rooted = add_missing_root(path.trim());
    refuse_inexact_comparison(&rooted, &json)?;
    let path =
        JsonPath::parse(&rooted).map_err(|cause| Error::invalid_input(format!("`path` is not JSONPath: {cause}")))?;
    Ok(path.query(&json).into_iter().cloned().collect())
}

fn add_missing_root(path: &str) -> String {
    if path.starts_with('$') {
        path.to_owned()
    } else if path.starts_with(['.', '[']) {
        format!("${path}")
    } else {
        format!("$.{path}")
    }
}

/// A filter compares numbers as doubles, so it would take two that round to the same double for equal.
fn refuse_inexact_comparison(path: &str, json: &Value) -> Result<()> {
    let expression = remove_string_literals(path);
    if !expression.contains(COMPARISON_CHARACTERS) {
        return Ok(());
    }
    let literals = find_number_literals(&expression);
    let mut numbers_in_json = Vec::new();
    collect_numbers(json, &mut numbers_in_json);

    // Holds each number that a filter may compare another with, under the bits of its double.
    let mut operands = HashMap::new();
    for literal in &literals {
        let bits = refuse_collision(literal, &operands)?;
        operands.insert(bits, literal);
    }
    let compares_two_fields = has_field_after_operator(&expression);
    for number in numbers_in_json {
        let bits = refuse_collision(number, &operands)?;
        if compares_two_fields {
            operands.insert(bits, number);
        }
    }
    Ok(())
}

/// Fails if a different number among `operands` has the same double as `number`. Gives the bits of that double.
fn refuse_collision(number: &Number, operands: &HashMap<u64, &Number>) -> Result<u64> {
    let double: f64 = number.as_str().parse()?;
    let bits = double.to_bits();
    // Beyond a double's range, numbers with the same digits and other exponents all become infinity, or zero.
    let is_out_of_range = !double.is_normal() && !significant_digits(number).is_empty();
    if let Some(&other) = operands.get(&bits)
        && (significant_digits(other) != significant_digits(number) || (is_out_of_range && other != number))
    {
        return Err(Error::invalid_input(format!(
            "a filter compares numbers as doubles, which cannot tell {other} from {number}; select them all, or use a script"
        )));
    }
    Ok(bits)
}

fn has_field_after_operator(expression: &str) -> bool {
    let mut right_sides = expression.split(COMPARISON_CHARACTERS).skip(1);
    right_sides.any(|right_side| right_side.trim_start().starts_with(['@', '$']))
}

fn find_number_literals(expression: &str) -> Vec<Number> {
    let words = expression.split(|character: char| !character.is_alphanumeric() && !"._+-".contains(character));
    words.filter_map(|word| word.parse().ok()).collect()
}

fn collect_numbers<'a>(json: &'a Value, numbers: &mut Vec<&'a Number>) {
    match json {
        Value::Number(number) => numbers.push(number),
        Value::Array(items) => {
            for item in items {
                collect_numbers(item, numbers);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                collect_numbers(field, numbers);
            }
        }
        _ => {}
    }
}

/// The digits of `number` without its sign, point, exponent, and leading and trailing zeros.
fn significant_digits(number: &Number) -> String {
    let mantissa = number.as_str().split(['e', 'E']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').into()
}

fn remove_string_literals(path: &str) -> String {
    let mut expression = String::new();
    let mut characters = path.chars();
    while let Some(character) = characters.next() {
        if matches!(character, '"' | '\'') {
            skip_past_closing_quote(&mut characters, character);
        } else {
            expression.push(character);
        }
    }
    expression
}

fn skip_past_closing_quote(characters: &mut Chars<'_>, quote: char) {
    while let Some(character) = characters.next() {
        if character == quote {
            return;
        }
        if character == '\\' {
            characters.next();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_is_true() {
        toolcrib_sdk::testing::check_examples::<json_query>();
    }

    #[test]
    fn a_filter_that_would_take_two_numbers_for_one_is_refused() {
        let rows = r#"[{"id": 1234567890123456789, "parent": 1234567890123456788, "price": 0.30000000000000000001}]"#;
        for path in ["$[?@.id == 1234567890123456790]", "$[?@.id == @.parent]", "$[?@.price > 0.3]"] {
            assert_eq!(json_query(rows.into(), path).unwrap_err().code(), "validation_input", "{path}");
        }
        assert_eq!(json_query("[1e400]".into(), "$[?@ == 1e500]").unwrap_err().code(), "validation_input");
        for path in ["$[?@.price < 10]", "$[?@.id != '1234567890123456790']"] {
            assert_eq!(json_query(rows.into(), path).unwrap().len(), 1, "{path}");
        }
    }

    #[test]
    fn json_may_come_as_text_and_a_path_without_its_root() {
        for path in ["$.a[0]", ".a[0]", "a[0]"] {
            assert_eq!(json_query(r#"{"a": [9007199254740993]}"#.into(), path).unwrap(), [9007199254740993_u64]);
        }
    }
}
