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
    let path =
        JsonPath::parse(&rooted).map_err(|cause| Error::invalid_input(format!("`path` is not JSONPath: {cause}")))?;
    Ok(path.query(&json).into_iter().cloned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_is_true() {
        toolcrib_sdk::testing::check_examples::<json_query>();
    }

    #[test]
    fn json_may_come_as_text_and_a_path_without_its_root() {
        for path in ["$.a[0]", ".a[0]", "a[0]"] {
            assert_eq!(json_query(r#"{"a": [9007199254740993]}"#.into(), path).unwrap(), [9007199254740993_u64]);
        }
    }
}
