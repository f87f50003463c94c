//! OpenAPI's ways of writing a value into a path, a query, a header or a form.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::Node;

const ALL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// For `allowReserved`. `&`, `#`, `+` and `;` stay escaped even then, or a value could add parameters.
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

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Format {
    style: Style,
    explode: bool,
    allow_reserved: bool,
}

impl Format {
    /// What a parameter or an encoding says. `in_form` picks the defaults of a query.
    pub fn read(node: Option<&Node<'_>>, in_form: bool) -> Self {
        let style = node.and_then(|it| it.field("style")).unwrap_or(if in_form { Style::Form } else { Style::Simple });
        let flag = |key| node.and_then(|it| it.field(key));
        let allow_reserved = in_form && flag("allowReserved") == Some(true);
        Self { style, explode: flag("explode").unwrap_or(style == Style::Form), allow_reserved }
    }

    /// The text that stands for `{name}` in a path.
    pub fn in_path(self, name: &str, value: &Value) -> String {
        let pieces = self.pieces(value, &|text| self.escape(text));
        match self.style {
            Style::Label => format!(".{}", pieces.join(if self.explode { "." } else { "," })),
            Style::Matrix => {
                self.pairs(name, value).iter().map(|it| format!(";{}", it.trim_end_matches('='))).collect()
            }
            _ => pieces.join(","),
        }
    }

    pub fn in_header(self, value: &Value) -> String {
        self.pieces(value, &str::to_owned).join(",")
    }

    /// The `name=value` pairs for a query, a form or a cookie.
    pub fn pairs(self, name: &str, value: &Value) -> Vec<String> {
        let name = utf8_percent_encode(name, ALL_RESERVED).to_string();
        let pieces = || self.pieces(value, &|text| self.escape(text));
        match (value, self.style) {
            (_, Style::DeepObject) => self.deep(name, value),
            (Value::Object(_), _) if self.explode => pieces(),
            (Value::Array(_), _) if self.explode => pieces().iter().map(|item| format!("{name}={item}")).collect(),
            (_, Style::SpaceDelimited) => vec![format!("{name}={}", pieces().join("%20"))],
            (_, Style::PipeDelimited) => vec![format!("{name}={}", pieces().join("%7C"))],
            _ => vec![format!("{name}={}", pieces().join(","))],
        }
    }

    /// OpenAPI defines one level. Deeper ones follow the habit of Rails, PHP and Stripe.
    fn deep(self, name: String, value: &Value) -> Vec<String> {
        let below =
            |key: &str, value| self.deep(format!("{name}%5B{}%5D", utf8_percent_encode(key, ALL_RESERVED)), value);
        match value {
            Value::Object(fields) => fields.iter().flat_map(|(key, field)| below(key, field)).collect(),
            Value::Array(items) => {
                items.iter().enumerate().flat_map(|(at, item)| below(&at.to_string(), item)).collect()
            }
            scalar => vec![format!("{name}={}", self.escape(&text(scalar)))],
        }
    }

    /// An array's items; an object's `key=value` if it is exploded, or else its keys and values in turn.
    fn pieces(self, value: &Value, escape: &dyn Fn(&str) -> String) -> Vec<String> {
        let show = |value| escape(&text(value));
        match value {
            Value::Array(items) => items.iter().map(show).collect(),
            Value::Object(fields) if self.explode => {
                fields.iter().map(|(key, it)| format!("{}={}", escape(key), show(it))).collect()
            }
            Value::Object(fields) => fields.iter().flat_map(|(key, it)| [escape(key), show(it)]).collect(),
            scalar => vec![show(scalar)],
        }
    }

    fn escape(self, text: &str) -> String {
        utf8_percent_encode(text, if self.allow_reserved { SOME_RESERVED } else { ALL_RESERVED }).to_string()
    }
}

/// A string as it is, null as nothing, and all else as JSON. `3.0` is written as the integer that
/// its schema took it for.
pub fn text(value: &Value) -> String {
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
            let written = values
                .each_ref()
                .map(|it| if is_path { format.in_path("c", it) } else { format.pairs("c", it).join("&") });
            assert_eq!(written, expected, "{style:?}, explode {explode}");
        }
    }

    #[test]
    fn a_value_cannot_add_a_parameter_even_where_reserved_characters_are_allowed() {
        let format = Format { style: Style::Form, explode: true, allow_reserved: true };
        assert_eq!(format.pairs("q", &json!("a/b&admin=1#x")), ["q=a/b%26admin=1%23x"]);
    }
}
