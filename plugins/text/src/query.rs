//! JSONPath.

use std::collections::HashMap;

use serde_json::Number;
use serde_json_path::JsonPath;
use toolcrib_sdk::{Error, Result, Value, tool};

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
    let rooted = match path.trim() {
        path if path.starts_with('$') => path.into(),
        path if path.starts_with(['.', '[']) => format!("${path}"),
        path => format!("$.{path}"),
    };
    refuse_inexact_comparison(&rooted, &json)?;
    let path =
        JsonPath::parse(&rooted).map_err(|cause| Error::invalid_input(format!("`path` is not JSONPath: {cause}")))?;
    Ok(path.query(&json).into_iter().cloned().collect())
}

/// A filter compares numbers as doubles, so it would take two that round to the same double for equal.
fn refuse_inexact_comparison(path: &str, json: &Value) -> Result<()> {
    let code = outside_quotes(path);
    if !code.contains(['=', '<', '>']) {
        return Ok(());
    }
    let compares_two_fields = code.split(['=', '<', '>']).skip(1).any(|rest| rest.trim_start().starts_with(['@', '$']));
    let words = code.split(|c: char| !c.is_alphanumeric() && !"._+-".contains(c));
    let literals: Vec<Number> = words.filter_map(|word| word.parse().ok()).collect();
    let mut numbers: Vec<&Number> = literals.iter().collect();
    collect_numbers(json, &mut numbers);

    let mut compared: HashMap<u64, &Number> = HashMap::new();
    for (index, number) in numbers.into_iter().enumerate() {
        let double = number.as_str().parse::<f64>()?.to_bits();
        if let Some(other) = compared.get(&double)
            && significant_digits(other) != significant_digits(number)
        {
            return Err(Error::invalid_input(format!(
                "a filter compares numbers as doubles, which cannot tell {other} from {number}; select them all, or use a script"
            )));
        }
        if index < literals.len() || compares_two_fields {
            compared.insert(double, number);
        }
    }
    Ok(())
}

fn collect_numbers<'a>(json: &'a Value, numbers: &mut Vec<&'a Number>) {
    match json {
        Value::Number(number) => numbers.push(number),
        Value::Array(items) => items.iter().for_each(|item| collect_numbers(item, numbers)),
        Value::Object(fields) => fields.values().for_each(|field| collect_numbers(field, numbers)),
        _ => {}
    }
}

fn significant_digits(number: &Number) -> String {
    let mantissa = number.as_str().split(['e', 'E']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').into()
}

/// `path` without its string literals.
fn outside_quotes(path: &str) -> String {
    let (mut code, mut quote, mut is_escaped) = (String::new(), None, false);
    for character in path.chars() {
        match (quote, character) {
            _ if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(opening), _) if character == opening => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(character),
            (None, _) => code.push(character),
        }
    }
    code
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
