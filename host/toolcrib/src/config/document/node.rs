//! A parsed YAML, JSON or TOML file, as a tree that remembers where each part stood.

use std::ops::Range;

use serde_json::Number;

use super::super::error::Position;

#[derive(Debug)]
pub struct Node {
    pub value: Value,
    pub position: Position,
    /// The bytes of the file's text that define the value. A node that toolcrib made up has none.
    pub byte_range: Option<Range<usize>>,
}

#[derive(Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Node>),
    Table(Table),
}

/// Keys and their values, in the file's order.
pub type Table = Vec<(Key, Node)>;

#[derive(Debug)]
pub struct Key {
    pub name: String,
    pub position: Position,
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns the items of a list. Any other value has none.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// Returns the entries of a table. Any other value has none.
    pub fn entries(&self) -> &[(Key, Node)] {
        match &self.value {
            Value::Table(table) => table,
            _ => &[],
        }
    }

    pub fn into_table(self) -> Option<Table> {
        match self.value {
            Value::Table(table) => Some(table),
            _ => None,
        }
    }

    /// Returns the value of the key `name`, if this is a table that has that key.
    pub fn get(&self, name: &str) -> Option<&Node> {
        let (_, node) = self.entries().iter().find(|(key, _)| key.name == name)?;
        Some(node)
    }

    /// Returns the position of the value at a path like `a[1].b`, or else of the nearest value above it.
    pub fn locate(&self, path: &str) -> Position {
        let mut node = self;
        for segment in path.split(['.', '[']) {
            let Some(child) = node.child_at(segment) else {
                break;
            };
            node = child;
        }
        node.position
    }

    /// `segment` is a key, or an index with its closing bracket, such as `1]`.
    fn child_at(&self, segment: &str) -> Option<&Node> {
        let Some(index) = segment.strip_suffix(']') else {
            return self.get(segment);
        };
        let index: usize = index.parse().ok()?;
        self.items().get(index)
    }

    /// Returns the value as it was typed, so that `1.10` can be read as text without becoming `1.1`.
    pub fn as_written<'a>(&self, file_text: &'a str) -> Option<&'a str> {
        file_text.get(self.byte_range.clone()?)
    }
}
