//! OpenAPI's ways of writing a value into a path, a query, a header or a form.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::Node;

/// Escapes all but the characters that RFC 3986 calls unreserved.
const ALL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What is escaped under `allowReserved`. That includes `&`, `#`, `+` and `;`, or a value could add parameters.
const SOME_RESERVED: &AsciiSet = &ALL_RESERVED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',')
    .remove(b'=');

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    DeepObject,
}

/// How a parameter or a form's field is written: OpenAPI's `style`, `explode` and `allowReserved`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Format {
    style: Style,
    explode: bool,
    allow_reserved: bool,
}

impl Format {
    /// Reads the format of a path or header parameter from its node, if it has one.
    pub fn for_path_or_header(node: Option<&Node<'_>>) -> Self {
        Self::read_style(node, Style::Simple)
    }

    /// Reads the format of a query parameter, a cookie or a form's field from its node, if it has one.
    pub fn for_pairs(node: Option<&Node<'_>>) -> Self {
        let allow_reserved = node.and_then(|node| node.field("allowReserved")).unwrap_or(false);
        Self { allow_reserved, ..Self::read_style(node, Style::Form) }
    }

    fn read_style(node: Option<&Node<'_>>, default_style: Style) -> Self {
        let style = node.and_then(|node| node.field("style")).unwrap_or(default_style);
        let explode = node.and_then(|node| node.field("explode")).unwrap_or(style == Style::Form);
        Self { style, explode, allow_reserved: false }
    }

    /// The text that stands for `{name}` in a path.
    pub fn to_path_segment(self, name: &str, value: &Value) -> String {
        match self.style {
            Style::Label => {
                let separator = if self.explode { "." } else { "," };
                format!(".{}", self.flatten_escaped(value).join(separator))
            }
            Style::Matrix => {
                let mut segment = String::new();
                for pair in self.to_pairs(name, value) {
                    segment.push(';');
                    segment.push_str(pair.trim_end_matches('='));
                }
                segment
            }
            _ => self.flatten_escaped(value).join(","),
        }
    }

    /// The value of a header, in which nothing is escaped.
    pub fn to_header_value(self, value: &Value) -> String {
        self.flatten(value, &str::to_owned).join(",")
    }

    /// The `name=value` pairs for a query, a form or a cookie.
    pub fn to_pairs(self, name: &str, value: &Value) -> Vec<String> {
        let name = utf8_percent_encode(name, ALL_RESERVED).to_string();
        if self.style == Style::DeepObject {
            return self.to_deep_object_pairs(&name, value);
        }
        let pieces = self.flatten_escaped(value);
        if self.explode && value.is_object() {
            return pieces;
        }
        if self.explode && value.is_array() {
            return pieces.iter().map(|item| format!("{name}={item}")).collect();
        }
        let separator = match self.style {
            Style::SpaceDelimited => "%20",
            Style::PipeDelimited => "%7C",
            _ => ",",
        };
        vec![format!("{name}={}", pieces.join(separator))]
    }

    /// Writes `name[key]=value`. OpenAPI defines one level. Deeper ones follow the habit of Rails, PHP and Stripe.
    fn to_deep_object_pairs(self, name: &str, value: &Value) -> Vec<String> {
        let mut pairs = Vec::new();
        match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    let key = utf8_percent_encode(key, ALL_RESERVED);
                    pairs.extend(self.to_deep_object_pairs(&format!("{name}%5B{key}%5D"), field));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    pairs.extend(self.to_deep_object_pairs(&format!("{name}%5B{index}%5D"), item));
                }
            }
            scalar => pairs.push(format!("{name}={}", self.escape(&to_text(scalar)))),
        }
        pairs
    }

    fn flatten_escaped(self, value: &Value) -> Vec<String> {
        self.flatten(value, &|text| self.escape(text))
    }

    /// Lists an array's items. For an object, lists each `key=value` if it is exploded, or else its keys and values
    /// in turn.
    fn flatten(self, value: &Value, escape: &dyn Fn(&str) -> String) -> Vec<String> {
        match value {
            Value::Array(items) => items.iter().map(|item| escape(&to_text(item))).collect(),
            Value::Object(fields) => {
                let mut pieces = Vec::new();
                for (key, field) in fields {
                    let key = escape(key);
                    let field = escape(&to_text(field));
                    if self.explode {
                        pieces.push(format!("{key}={field}"));
                    } else {
                        pieces.extend([key, field]);
                    }
                }
                pieces
            }
            scalar => vec![escape(&to_text(scalar))],
        }
    }

    fn escape(self, text: &str) -> String {
        let escaped_characters = if self.allow_reserved { SOME_RESERVED } else { ALL_RESERVED };
        utf8_percent_encode(text, escaped_characters).to_string()
    }
}

/// A string as it is, null as nothing, and all else as JSON. `3.0` is written as the integer that
/// its schema took it for.
pub fn to_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        Value::Number(number) => without_exponent(number.as_str()).trim_end_matches(".0").into(),
        other => other.to_string(),
    }
}

/// Few servers read `1e5` as an integer. A number of more digits than a double holds is left as it is.
fn without_exponent(number: &str) -> String {
    let is_short = number.split_once(['e', 'E']).is_some_and(|(mantissa, _)| mantissa.len() <= f64::DIGITS as usize);
    match number.parse::<f64>() {
        Ok(double) if is_short && double.is_normal() => double.to_string(),
        _ => number.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_style_writes_a_string_an_array_and_an_object_as_the_specification_shows() {
        let values = [json!("a b"), serde_json::from_str(r#"["a", 10e-1]"#).unwrap(), json!({"R": 1, "G": "/"})];
        for (style, explode, expected) in [
            (Style::Simple, false, ["a%20b", "a,1", "R,1,G,%2F"]),
            (Style::Simple, true, ["a%20b", "a,1", "R=1,G=%2F"]),
            (Style::Label, false, [".a%20b", ".a,1", ".R,1,G,%2F"]),
            (Style::Label, true, [".a%20b", ".a.1", ".R=1.G=%2F"]),
            (Style::Matrix, false, [";c=a%20b", ";c=a,1", ";c=R,1,G,%2F"]),
            (Style::Matrix, true, [";c=a%20b", ";c=a;c=1", ";R=1;G=%2F"]),
            (Style::Form, false, ["c=a%20b", "c=a,1", "c=R,1,G,%2F"]),
            (Style::Form, true, ["c=a%20b", "c=a&c=1", "R=1&G=%2F"]),
            (Style::SpaceDelimited, false, ["c=a%20b", "c=a%201", "c=R%201%20G%20%2F"]),
            (Style::PipeDelimited, false, ["c=a%20b", "c=a%7C1", "c=R%7C1%7CG%7C%2F"]),
            (Style::DeepObject, true, ["c=a%20b", "c%5B0%5D=a&c%5B1%5D=1", "c%5BR%5D=1&c%5BG%5D=%2F"]),
        ] {
            let format = Format { style, explode, allow_reserved: false };
            let is_path = matches!(style, Style::Simple | Style::Label | Style::Matrix);
            let written = values.each_ref().map(|value| {
                if is_path { format.to_path_segment("c", value) } else { format.to_pairs("c", value).join("&") }
            });
            assert_eq!(written, expected, "{style:?}, explode {explode}");
        }
    }

    #[test]
    fn a_value_cannot_add_a_parameter_even_where_reserved_characters_are_allowed() {
        let format = Format { style: Style::Form, explode: true, allow_reserved: true };
        assert_eq!(format.to_pairs("q", &json!("a/b&admin=1#x")), ["q=a/b%26admin=1%23x"]);
    }
}
