//! Parses YAML into a tree of [`Node`]s.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;
use serde_saphyr::granit_parser::Parser;
use serde_saphyr::{Location, Spanned, UserMessageFormatter};

use super::super::error::{ConfigError, Position};
use super::node::{Key, Node, Table, Value};

const NO_BREAK_SPACE: char = '\u{a0}';

impl Node {
    /// Parses YAML.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        refuse_tags(text)?;
        // In YAML 1.1, `no` and `on` are booleans, which surprises whoever uses them as names. And `01234` is more
        // often a postcode than a number.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            with_snippet: false
        };
        serde_saphyr::from_str_with_options(text, options).map_err(|cause| syntax_error(&cause, text))
    }
}

fn syntax_error(cause: &serde_saphyr::Error, text: &str) -> ConfigError {
    let rendered = cause.render_with_formatter(&UserMessageFormatter);
    // The parser's message ends with the position, which `ConfigError` shows in its own way.
    let message = match rendered.rsplit_once(" at line ") {
        Some((message, _position)) => message,
        None => &*rendered,
    };
    let hint = if text.contains(NO_BREAK_SPACE) {
        "the file has a no-break space, which YAML does not take for a space"
    } else {
        "text needs quotes if it starts with `*`, looks like a number, or has a `${…}` between braces or brackets"
    };
    let error = ConfigError::new(format!("this is not valid YAML: {message}")).hint(hint);
    match cause.location() {
        Some(location) => error.at(position_of(&location)),
        None => error,
    }
}

/// YAML takes a `!` at the start of a value for a tag and drops it, which would turn a rule into its opposite or into
/// no rule at all.
fn refuse_tags(text: &str) -> Result<(), ConfigError> {
    if !text.contains('!') {
        return Ok(());
    }
    // A syntax error only ends this search. The parse that follows reports it.
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            let position = Position { line: span.start.line() as u64, column: span.start.col() as u64 + 1 };
            return Err(ConfigError::new("YAML takes a `!` at the start of a value for a tag")
                .hint("put the value in quotes; a variable is written `${NAME}`")
                .at(position));
        }
    }
    Ok(())
}

fn position_of(location: &Location) -> Position {
    Position { line: location.line(), column: location.column() }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // For an alias, `referenced` is where the alias stands and `defined` is where its anchor does.
        let Spanned { value, referenced, defined } = Spanned::deserialize(deserializer)?;
        let span = defined.span();
        let byte_range = match (span.byte_offset(), span.byte_len()) {
            (Some(start), Some(length)) => Some(start as usize..(start + length) as usize),
            _ => None,
        };
        Ok(Self { value, position: position_of(&referenced), byte_range })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Number(value.into()))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(Value::Number(value.into()))
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(Value::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        match Number::from_f64(value) {
            Some(number) => Ok(Value::Number(number)),
            // JSON has no infinity and no NaN.
            None => Ok(Value::Text(value.to_string())),
        }
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(node) = items.next_element()? {
            list.push(node);
        }
        Ok(Value::List(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut table = Table::new();
        while let Some((key, node)) = entries.next_entry::<Spanned<String>, Node>()? {
            table.push((Key { position: position_of(&key.referenced), name: key.value }, node));
        }
        Ok(Value::Table(table))
    }
}
