//! The document, parsed only as far as it is needed. Most of a large one is examples, responses and
//! webhooks, which are skipped over and never built.

use std::borrow::Cow;
use std::cell::OnceCell;

use encoding_rs::UTF_8;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolcrib_sdk::Result;

/// How many references in a row are followed before they count as a loop.
const MAX_REFERENCE_HOPS: usize = 16;

/// Gives the document as JSON text, whether it was saved as JSON or as YAML. An error continues "its `spec` …".
pub fn to_json(bytes: Vec<u8>) -> Result<String, String> {
    // `decode` removes a byte order mark, and reads UTF-16 if the mark says so.
    let (text, _, is_malformed) = UTF_8.decode(&bytes);
    // Neither JSON nor YAML allows a NUL character. UTF-16 without a mark is full of them when it is read as UTF-8.
    if is_malformed || text.contains('\0') {
        return Err("is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8".into());
    }
    match text.trim_start().chars().next() {
        None => Err("is empty, or the plugin has lost its grant to read it".into()),
        Some('<') => Err("is an HTML page; name the JSON or YAML document that the page shows".into()),
        Some('{') => Ok(text.into_owned()),
        Some(_) => yaml_to_json(&text),
    }
}

fn yaml_to_json(yaml: &str) -> Result<String, String> {
    // The sandbox bounds time and memory, so the parser needs no budget by which to refuse a large document.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        budget: None
    };
    match serde_saphyr::from_str_with_options::<Value>(yaml, options) {
        Ok(value) => Ok(value.to_string()),
        Err(cause) => Err(format!("is not valid YAML: {cause}")),
    }
}

/// A value in the document. Its children are parsed when they are first asked for.
pub struct Node<'a> {
    raw: &'a RawValue,
    children: OnceCell<IndexMap<Cow<'a, str>, Node<'a>>>,
}

impl<'a> Node<'a> {
    fn new(raw: &'a RawValue) -> Self {
        Self { raw, children: OnceCell::new() }
    }

    /// An object's fields, or an array's items under their indexes.
    pub fn children(&self) -> &IndexMap<Cow<'a, str>, Node<'a>> {
        self.children.get_or_init(|| parse_fields(self.raw.get()).unwrap_or_else(|_| self.parse_items()))
    }

    /// An array's items under their indexes. A value that is no array has none.
    fn parse_items(&self) -> IndexMap<Cow<'a, str>, Node<'a>> {
        let items: Vec<&RawValue> = self.parse().unwrap_or_default();
        items.into_iter().enumerate().map(|(index, item)| (index.to_string().into(), Node::new(item))).collect()
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.children().get(key)
    }

    /// The children of the field `key`, if it is there.
    pub fn children_of(&self, key: &str) -> impl Iterator<Item = (&str, &Node<'a>)> + use<'_, 'a> {
        self.get(key).into_iter().flat_map(Node::children).map(|(key, child)| (&**key, child))
    }

    pub fn parse<T: Deserialize<'a>>(&self) -> Option<T> {
        serde_json::from_str(self.raw.get()).ok()
    }

    /// The field `key`, unless it is missing or of another type.
    pub fn field<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse()
    }

    /// Whether the field `required` is true, as a boolean or as a string.
    pub fn is_required(&self) -> bool {
        self.field("required") == Some(true) || self.text("required").as_deref() == Some("true")
    }

    /// The field `key` as text, unless it is blank. A number counts, since YAML authors leave out the quotes.
    pub fn text(&self, key: &str) -> Option<String> {
        match self.field(key)? {
            Value::String(text) if !text.trim().is_empty() => Some(text),
            number @ Value::Number(_) => Some(number.to_string()),
            _ => None,
        }
    }
}

fn parse_fields(text: &str) -> serde_json::Result<IndexMap<Cow<'_, str>, Node<'_>>> {
    /// A field's name, which borrows from the text unless it has escapes.
    #[derive(Deserialize, PartialEq, Eq, Hash)]
    struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

    let fields: IndexMap<Key<'_>, &RawValue> = serde_json::from_str(text)?;
    Ok(fields.into_iter().map(|(Key(key), raw)| (key, Node::new(raw))).collect())
}

pub struct Document<'a> {
    pub root: Node<'a>,
}

impl<'a> Document<'a> {
    pub fn new(json: &'a str) -> Result<Self> {
        let children =
            parse_fields(json).map_err(|cause| format!("its `spec` is not the JSON or YAML of an object: {cause}"))?;
        let root = Node { raw: RawValue::NULL, children: children.into() };
        if root.text("openapi").is_some_and(|version| version.starts_with('3')) {
            return Ok(Self { root });
        }
        if root.get("swagger").is_some() {
            return Err("its `spec` is Swagger 2.0; convert it to OpenAPI 3".into());
        }
        Err("its `spec` is not an OpenAPI 3 document: it has no `openapi: 3.x`".into())
    }

    /// What a `$ref` points to. Other files are never read.
    pub fn lookup(&self, reference: &str) -> Option<&Node<'a>> {
        let pointer = percent_decode_str(reference.strip_prefix("#/")?).decode_utf8().ok()?;
        let mut node = &self.root;
        for token in pointer.split('/') {
            // A JSON pointer writes `/` as `~1`, and `~` as `~0`.
            let key = token.replace("~1", "/").replace("~0", "~");
            node = node.get(&key)?;
        }
        Some(node)
    }

    /// The field `key` of `node`, with any reference followed.
    pub fn resolve_field<'b>(&'b self, node: &'b Node<'a>, key: &str) -> Result<Option<&'b Node<'a>>, String> {
        node.get(key).map(|field| self.resolve(field)).transpose()
    }

    /// The children of the field `key` of `node`, with any reference to them or among them followed.
    pub fn resolve_children<'b>(
        &'b self,
        node: &'b Node<'a>,
        key: &str,
    ) -> Result<Vec<(&'b str, &'b Node<'a>)>, String> {
        let Some(field) = self.resolve_field(node, key)? else {
            return Ok(Vec::new());
        };
        let mut children = Vec::new();
        for (name, child) in field.children() {
            children.push((&**name, self.resolve(child)?));
        }
        Ok(children)
    }

    /// `node` itself, or if it is a reference, what that leads to.
    pub fn resolve<'b>(&'b self, mut node: &'b Node<'a>) -> Result<&'b Node<'a>, String> {
        for _ in 0..MAX_REFERENCE_HOPS {
            let Some(reference) = node.text("$ref") else { return Ok(node) };
            node = self
                .lookup(&reference)
                .ok_or_else(|| format!("`{reference}` is not in this document; bundle all its files into one"))?;
        }
        Err("its references form a loop".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = r#"{"title": "žena"}"#;

    fn to_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        let marked = format!("\u{feff}{JSON}");
        assert_eq!(to_json(to_utf16(&marked, u16::to_le_bytes)).unwrap(), JSON);
        assert_eq!(to_json(to_utf16(&marked, u16::to_be_bytes)).unwrap(), JSON);
        assert_eq!(to_json(marked.into_bytes()).unwrap(), JSON);
    }

    #[test]
    fn utf16_without_a_mark_and_malformed_utf8_are_refused_with_advice() {
        for bytes in [to_utf16(JSON, u16::to_le_bytes), to_utf16(JSON, u16::to_be_bytes), b"title: \xbeena".to_vec()] {
            assert!(to_json(bytes).unwrap_err().ends_with("with a byte order mark; save it as UTF-8"));
        }
    }
}
