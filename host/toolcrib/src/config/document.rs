//! A config file as a tree that remembers where each part stood.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;
use serde_saphyr::granit_parser::Parser;
use serde_saphyr::{Location, Spanned, UserMessageFormatter};

use super::error::{ConfigError, Position};

/// The most bytes in a config file, or in a file that one refers to for a value.
const MAX_FILE: u64 = 4 << 20;

#[derive(Debug)]
pub(super) struct Node {
    pub value: Value,
    pub position: Position,
    /// Where in the text it was defined, in bytes.
    pub source: Option<std::ops::Range<usize>>,
}

#[derive(Debug)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Node>),
    Table(Vec<(Key, Node)>),
}

#[derive(Debug)]
pub(super) struct Key {
    pub name: String,
    pub position: Position,
}

impl Node {
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        refuse_tags(text)?;
        // In YAML 1.1, `no` and `on` are booleans, which surprises whoever uses them as names. And
        // `01234` is a postcode sooner than a number.
        let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false };
        serde_saphyr::from_str_with_options(text, options).map_err(|cause| {
            let message = cause.render_with_formatter(&UserMessageFormatter);
            let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
            let hint = match text.contains('\u{a0}') {
                true => "the file has a no-break space, which YAML does not take for a space",
                false => "text needs quotes if it starts with `*`, looks like a number, or has a `${…}` between braces or brackets",
            };
            let error = ConfigError::new(format!("this is not valid YAML: {message}")).hint(hint);
            cause.location().iter().fold(error, |error, location| error.at(position(location)))
        })
    }

    /// Where the value at a path like `a[1].b` stands, or else the nearest one above it.
    pub fn locate(&self, path: &str) -> Position {
        let mut node = self;
        for part in path.split(['.', '[']) {
            let below = match (&node.value, part.strip_suffix(']')) {
                (Value::List(items), Some(index)) => index.parse().ok().and_then(|index: usize| items.get(index)),
                (Value::Table(table), None) => table.iter().find(|(key, _)| key.name == part).map(|(_, node)| node),
                _ => None,
            };
            let Some(below) = below else { break };
            node = below;
        }
        node.position
    }

    /// A number as it was typed, so that `1.10` can be text without becoming `1.1`.
    pub fn spelling<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.get(self.source.clone()?)
    }
}

/// YAML takes a `!` at the start of a value for a tag and drops it, which would turn a rule into its opposite or into none.
fn refuse_tags(text: &str) -> Result<(), ConfigError> {
    let mut events = Parser::new_from_str(if text.contains('!') { text } else { "" }).map_while(Result::ok);
    let Some((_, span)) = events.find(|(event, _)| event.tag().is_some_and(|tag| !tag.is_yaml_core_schema())) else {
        return Ok(());
    };
    let error = ConfigError::new("YAML takes a `!` at the start of a value for a tag");
    Err(error
        .hint("put the value in quotes; a variable is written `${NAME}`")
        .at((span.start.line() as u64, span.start.col() as u64 + 1)))
}

/// Reads text in UTF-8 or UTF-16, with or without a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    read_text_up_to(path, MAX_FILE)
}

pub(super) fn read_text_up_to(path: &Path, limit: u64) -> io::Result<String> {
    if fs::metadata(path)?.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
    }
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or(match bytes[..] {
        [0, _, ..] => (UTF_16BE, 0),
        [_, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    let (text, is_damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_damaged) {
        None => Ok(text.into_owned()),
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            Err(io::Error::other(format!("line {line} is not valid {}; save the file as UTF-8", encoding.name())))
        }
    }
}

fn position(location: &Location) -> Position {
    (location.line(), location.column())
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, defined } = Spanned::deserialize(deserializer)?;
        let span = defined.span();
        let source = span.byte_offset().zip(span.byte_len()).map(|(at, len)| at as usize..(at + len) as usize);
        Ok(Self { value, position: position(&referenced), source })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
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
        Ok(Number::from_f64(value).map_or_else(|| Value::Text(value.to_string()), Value::Number))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut table = Vec::new();
        while let Some((Spanned { value: name, referenced, .. }, node)) = entries.next_entry()? {
            table.push((Key { name, position: position(&referenced) }, node));
        }
        Ok(Value::Table(table))
    }
}
