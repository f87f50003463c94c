//! Reads typed settings from a [`Node`]: strict about keys, lenient about how a value is spelled.

use std::borrow::Cow;
use std::iter::Enumerate;
use std::path::Path;
use std::slice;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, IntoDeserializer, SeqAccess, Unexpected, Visitor};
use serde::forward_to_deserialize_any;

use super::document::{Node, Value};
use super::error::{ConfigError, Position};
use super::expand::{Variables, resolve_path};

/// A newtype with this name holds a path, which is resolved against its file's folder.
const PATH_NEWTYPE: &str = "ConfigPath";
/// A newtype with this name holds a struct that may be written as just the text of its first field.
const SHORTHAND_NEWTYPE: &str = "Shorthand";

type Result<T> = std::result::Result<T, ConfigError>;

/// What is the same for every value in a file.
pub(super) struct File<'a> {
    pub text: &'a str,
    /// Where relative paths start.
    pub folder: &'a Path,
    pub variables: &'a Variables<'a>,
}

/// A serde deserializer for one node of a file.
pub(super) struct Reader<'a> {
    pub file: &'a File<'a>,
    pub node: &'a Node,
    /// The dotted path to the node, for errors. The path of a file's top level is empty.
    pub key: String,
    /// Whether text is taken as the first field of a struct.
    pub allows_shorthand: bool,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a File<'a>, node: &'a Node, key: String) -> Self {
        Self { file, node, key, allows_shorthand: false }
    }

    fn is_top_level(&self) -> bool {
        self.key.is_empty()
    }

    /// Returns a reader for `node`, which is the value of the key `name` in this table.
    fn entry_reader(&self, name: &str, node: &'a Node) -> Self {
        let key = if self.is_top_level() { name.to_owned() } else { format!("{}.{name}", self.key) };
        Self::new(self.file, node, key)
    }

    /// Returns another reader for this node, which takes no shorthand.
    fn without_shorthand(&self) -> Self {
        Self::new(self.file, self.node, self.key.clone())
    }

    /// Gives an error this node's key and position, unless it has a more exact position already.
    fn with_position<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at_value(&self.key, self.node.position))
    }

    /// Returns a scalar as text, with variables expanded. A null, a list and a table have no text.
    fn expanded_text(&self) -> Result<Option<Cow<'a, str>>> {
        match &self.node.value {
            Value::Text(text) => {
                let expanded = self.with_position(self.file.variables.expand(text))?;
                Ok(Some(Cow::Owned(expanded)))
            }
            Value::Number(_) | Value::Bool(_) => Ok(self.node.as_written(self.file.text).map(Cow::Borrowed)),
            Value::Null | Value::List(_) | Value::Table(_) => Ok(None),
        }
    }

    /// Returns the number as it was typed, if the parser's double or 64-bit integer cannot hold that.
    fn long_number(&self) -> Option<serde_json::Number> {
        let written = self.node.as_written(self.file.text)?;
        let digits = written.trim_start_matches('+').replace('_', "");
        digits.parse().ok().filter(toolcrib_core::number::is_long)
    }

    fn visit_number<V: Visitor<'a>>(&self, number: &serde_json::Number, visitor: V) -> Result<V::Value> {
        if let Some(long) = self.long_number() {
            long.deserialize_any(visitor).map_err(ConfigError::custom)
        } else if let Some(unsigned) = number.as_u64() {
            visitor.visit_u64(unsigned)
        } else if let Some(signed) = number.as_i64() {
            visitor.visit_i64(signed)
        } else {
            visitor.visit_f64(number.as_f64().unwrap_or_default())
        }
    }

    fn visit_list<V: Visitor<'a>>(&self, items: &'a [Node], visitor: V) -> Result<V::Value> {
        let mut list = ListAccess {
            file: self.file,
            list_key: &self.key,
            items: items.iter().enumerate(),
            last_key: self.key.clone(),
            last_position: self.node.position,
        };
        let result = visitor.visit_seq(&mut list);
        // A type may refuse a value after reading it. Such an error is about the last item that was handed out.
        result.map_err(|error| error.at_value(&list.last_key, list.last_position))
    }

    /// Hands `visitor` the entries for which `keep` is true. A null counts as an empty table.
    fn visit_table<V: Visitor<'a>>(&self, keep: impl Fn(&str, &Node) -> bool, visitor: V) -> Result<V::Value> {
        let table = match &self.node.value {
            Value::Table(table) => table.as_slice(),
            Value::Null => &[],
            // serde would fill a struct from a list, by position.
            Value::List(_) => return self.with_position(Err(ConfigError::invalid_type(Unexpected::Seq, &visitor))),
            _ => return self.without_shorthand().deserialize_any(visitor),
        };
        let kept = table.iter().filter(|(key, node)| keep(&key.name, node));
        let entries = kept.map(|(key, node)| (key.name.as_str(), self.entry_reader(&key.name, node)));
        self.with_position(visitor.visit_map(MapDeserializer::new(entries)))
    }

    /// An integer may be written as text, since that is what a variable expands to.
    fn deserialize_integer<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if let Some(text) = self.expanded_text()?
            && let Ok(number) = text.trim().parse::<i64>()
        {
            return self.with_position(visitor.visit_i64(number));
        }
        self.deserialize_any(visitor)
    }

    /// Whether the key `name` is only a place for YAML anchors. Those stand at the top level and start with `x-`.
    fn is_for_anchors(&self, name: &str) -> bool {
        self.is_top_level() && name.starts_with("x-")
    }

    fn refuse_unknown_keys(&self, known: &[&str]) -> Result<()> {
        for (key, _) in self.node.entries() {
            if self.is_for_anchors(&key.name) || known.contains(&key.name.as_str()) {
                continue;
            }
            let section = if self.is_top_level() { String::new() } else { format!(" in `{}`", self.key) };
            let error = ConfigError::new(format!("unknown key `{}`{section}", key.name));
            return Err(error.suggest(&key.name, known).at(key.position));
        }
        Ok(())
    }
}

/// A key with no value counts as left out. The exceptions are `toolsets` and `allow`, which are then empty, since a
/// caller or a server without that key has everything.
fn counts_as_left_out(name: &str, node: &Node) -> bool {
    node.is_null() && !matches!(name, "toolsets" | "allow")
}

/// Hands out the items of a list, and remembers which was the last.
struct ListAccess<'a, 'key> {
    file: &'a File<'a>,
    list_key: &'key str,
    items: Enumerate<slice::Iter<'a, Node>>,
    last_key: String,
    last_position: Position,
}

impl<'a> SeqAccess<'a> for ListAccess<'a, '_> {
    type Error = ConfigError;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some((index, item)) = self.items.next() else {
            return Ok(None);
        };
        self.last_key = format!("{}[{index}]", self.list_key);
        self.last_position = item.position;
        seed.deserialize(Reader::new(self.file, item, self.last_key.clone())).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

macro_rules! forward_to_deserialize_integer {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            self.deserialize_integer(visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let result = match &self.node.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) => self.visit_number(number, visitor),
            Value::Text(_) => visitor.visit_str(&self.expanded_text()?.unwrap_or_default()),
            Value::List(items) => self.visit_list(items, visitor),
            Value::Table(_) => self.visit_table(|_, _| true, visitor),
        };
        self.with_position(result)
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value> {
        if self.allows_shorthand && matches!(self.node.value, Value::Text(_)) {
            let first_field = fields.iter().take(1).map(|&field| (field, self.without_shorthand()));
            return visitor.visit_map(MapDeserializer::new(first_field));
        }
        self.refuse_unknown_keys(fields)?;
        self.visit_table(|name, node| !self.is_for_anchors(name) && !counts_as_left_out(name, node), visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.visit_table(|_, _| true, visitor)
    }

    /// One item of text may stand without its list.
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match &self.node.value {
            Value::Null => self.visit_list(&[], visitor),
            Value::Text(_) => self.visit_list(slice::from_ref(self.node), visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.node.is_null() {
            return visitor.visit_none();
        }
        let key = self.key.clone();
        let position = self.node.position;
        visitor.visit_some(self).map_err(|error| error.at_value(&key, position))
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let word = self.expanded_text()?.map(|text| text.trim().to_ascii_lowercase());
        match word.as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.expanded_text()? {
            Some(text) => self.with_position(visitor.visit_str(&text)),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.expanded_text()? {
            Some(text) => self.with_position(visitor.visit_enum(text.trim().to_lowercase().into_deserializer())),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &str, visitor: V) -> Result<V::Value> {
        if name == SHORTHAND_NEWTYPE {
            return visitor.visit_newtype_struct(Self { allows_shorthand: true, ..self });
        }
        match self.expanded_text()? {
            Some(text) if name == PATH_NEWTYPE => {
                let path = self.with_position(resolve_path(&text, self.file.folder))?;
                visitor.visit_newtype_struct(path.to_string_lossy().into_deserializer())
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    forward_to_deserialize_integer!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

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
