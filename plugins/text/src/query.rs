//! JSONPath.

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
    if let Some(number) = inexact_number(&rooted) {
        let why = "a filter compares numbers as doubles, which cannot tell it from its neighbours";
        return Err(Error::invalid_input(format!("{number} is too large: {why}; select them all, or use a script")));
    }
    let path =
        JsonPath::parse(&rooted).map_err(|cause| Error::invalid_input(format!("`path` is not JSONPath: {cause}")))?;
    Ok(path.query(&json).into_iter().cloned().collect())
}

/// An integer of 2^53 or more that stands outside quotes.
fn inexact_number(path: &str) -> Option<u128> {
    let (mut quote, mut is_escaped) = (None, false);
    let is_separator = |c: char| {
        match (quote, c) {
            _ if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            _ => {}
        }
        quote.is_some() || !(c.is_alphanumeric() || matches!(c, '.' | '_'))
    };
    path.split(is_separator).filter_map(|word| word.parse().ok()).find(|number| *number >= 1 << 53)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_is_true() {
        toolcrib_sdk::testing::check_examples::<json_query>();
    }

    #[test]
    fn a_number_that_a_filter_would_round_is_refused_unless_it_is_text() {
        let json = toolcrib_sdk::json!(["1234567890123456789"]);
        assert!(json_query(json.clone(), "$[?@ == 1234567890123456789]").is_err());
        assert_eq!(json_query(json, "$[?@ == '1234567890123456789']").unwrap().len(), 1);
    }

    #[test]
    fn json_may_come_as_text_and_a_path_without_its_root() {
        for path in ["$.a[0]", ".a[0]", "a[0]"] {
            assert_eq!(json_query(r#"{"a": [9007199254740993]}"#.into(), path).unwrap(), [9007199254740993_u64]);
        }
    }
}
