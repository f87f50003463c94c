//! Reads typed settings from a [`Node`]: strict about keys, lenient about how a value is spelled.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::Path;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::document::{Node, Value};
use super::error::ConfigError;
use super::expand::{self, Variables};

/// The newtype name by which a path asks to be resolved against its file's folder.
const PATH: &str = "ConfigPath";
/// The one by which a struct asks that text be taken as its first field.
const SHORTHAND: &str = "Shorthand";

type Result<T> = std::result::Result<T, ConfigError>;

/// What is the same for every value in a file.
pub(super) struct File<'a> {
    pub text: &'a str,
    pub folder: &'a Path,
    pub variables: &'a Variables<'a>,
}

pub(super) struct Reader<'a> {
    pub file: &'a File<'a>,
    pub node: &'a Node,
    /// The dotted path to the node, for errors.
    pub key: String,
    pub allows_shorthand: bool,
}

impl<'a> Reader<'a> {
    fn below(&self, key: String, node: &'a Node) -> Self {
        Self { file: self.file, node, key, allows_shorthand: false }
    }

    fn placed<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at_value(&self.key, self.node.position))
    }

    /// A scalar as text, with variables expanded.
    fn text(&self) -> Result<Option<Cow<'a, str>>> {
        Ok(Some(match &self.node.value {
            Value::Text(text) => self.placed(self.file.variables.expand(text))?.into(),
            Value::Number(_) | Value::Bool(_) => return Ok(self.node.spelling(self.file.text).map(Cow::from)),
            _ => return Ok(None),
        }))
    }

    /// The number as it was typed, if the parser's double or 64-bit integer cannot hold that.
    fn long_number(&self) -> Option<serde_json::Number> {
        let typed = self.node.spelling(self.file.text)?.trim_start_matches('+').replace('_', "");
        typed.parse().ok().filter(toolcrib_core::number::is_long)
    }

    fn items<V: Visitor<'a>>(&self, items: &'a [Node], visitor: V) -> Result<V::Value> {
        let items = items.iter().enumerate().map(|(at, item)| self.below(format!("{}[{at}]", self.key), item));
        // A type may refuse a value after reading it. That is about the last item that was handed out.
        let last = RefCell::new((self.key.clone(), self.node.position));
        let items = items.inspect(|item| *last.borrow_mut() = (item.key.clone(), item.node.position));
        let result = visitor.visit_seq(SeqDeserializer::new(items));
        let (key, position) = last.into_inner();
        result.map_err(|error| error.at_value(&key, position))
    }

    fn entries<V: Visitor<'a>>(&self, keep: impl Fn(&str, &Node) -> bool, visitor: V) -> Result<V::Value> {
        let table = match &self.node.value {
            Value::Table(table) => table.as_slice(),
            Value::Null => &[],
            _ => return self.below(self.key.clone(), self.node).scalar_or_list(visitor),
        };
        let dot = if self.key.is_empty() { "" } else { "." };
        let kept = table.iter().filter(|(key, node)| keep(&key.name, node));
        let entries =
            kept.map(|(key, node)| (key.name.as_str(), self.below(format!("{}{dot}{}", self.key, key.name), node)));
        self.placed(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn scalar_or_list<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        use serde::de::{Error, Unexpected};
        match self.node.value {
            // serde would fill a struct from a list, by position.
            Value::List(_) => self.placed(Err(ConfigError::invalid_type(Unexpected::Seq, &visitor))),
            _ => self.deserialize_any(visitor),
        }
    }

    /// A number may be text, since that is what a variable expands to.
    fn number<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.text()?.and_then(|text| text.trim().parse::<i64>().ok()) {
            Some(number) => self.placed(visitor.visit_i64(number)),
            None => self.deserialize_any(visitor),
        }
    }
}

macro_rules! numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            self.number(visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.placed(match &self.node.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(_) if let Some(long) = self.long_number() => {
                long.deserialize_any(visitor).map_err(serde::de::Error::custom)
            }
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::Text(_) => visitor.visit_str(&self.text()?.unwrap_or_default()),
            Value::List(items) => self.items(items, visitor),
            Value::Table(_) => self.entries(|_, _| true, visitor),
        })
    }

    /// A key with no value counts as left out. At the top, keys that start with `x-` may hold anchors.
    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, known: &[&str], visitor: V) -> Result<V::Value> {
        if self.allows_shorthand && matches!(self.node.value, Value::Text(_)) {
            let first = known.iter().take(1).map(|&field| (field, self.below(self.key.clone(), self.node)));
            return visitor.visit_map(MapDeserializer::new(first));
        }
        let is_own = |key: &str| !(self.key.is_empty() && key.starts_with("x-"));
        if let Value::Table(table) = &self.node.value
            && let Some((key, _)) = table.iter().find(|(key, _)| is_own(&key.name) && !known.contains(&&*key.name))
        {
            let section = if self.key.is_empty() { String::new() } else { format!(" in `{}`", self.key) };
            let error = ConfigError::new(format!("unknown key `{}`{section}", key.name));
            return Err(error.suggest(&key.name, known).at(key.position));
        }
        // An empty key is as if left out. But without `toolsets` a caller has every tool, so that one is an empty list.
        self.entries(|key, node| is_own(key) && (key == "toolsets" || !matches!(node.value, Value::Null)), visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.entries(|_, _| true, visitor)
    }

    /// One item may stand without its list.
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match &self.node.value {
            Value::Null => self.items(&[], visitor),
            Value::Text(_) => self.items(std::slice::from_ref(self.node), visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let (key, position) = (self.key.clone(), self.node.position);
        match self.node.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self).map_err(|error| error.at_value(&key, position)),
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.text()?.map(|text| text.trim().to_ascii_lowercase()).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.text()? {
            Some(text) => self.placed(visitor.visit_str(&text)),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.text()? {
            Some(text) => self.placed(visitor.visit_enum(text.trim().to_lowercase().into_deserializer())),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &str, visitor: V) -> Result<V::Value> {
        if name == SHORTHAND {
            return visitor.visit_newtype_struct(Self { allows_shorthand: true, ..self });
        }
        let Some(path) = self.text()?.filter(|_| name == PATH) else { return visitor.visit_newtype_struct(self) };
        let path = self.placed(expand::path(&path, self.file.folder))?;
        visitor.visit_newtype_struct(path.to_string_lossy().into_deserializer())
    }

    numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl<'a> IntoDeserializer<'a, ConfigError> for Reader<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
