//! The document, parsed only as far as it is needed. Most of a large one is examples, responses and
//! webhooks, which are skipped over and never built.

use std::borrow::Cow;
use std::cell::OnceCell;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolcrib_sdk::Result;

/// How many references in a row are followed before they count as a loop.
const MAX_HOPS: usize = 16;

/// The document as JSON text, however it was saved. An error goes after "the spec".
pub fn to_json(bytes: Vec<u8>) -> Result<String, String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().map(|&it| unit(it)).collect::<Vec<_>>()).ok()
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    let mut text = text.ok_or("is neither UTF-8 nor UTF-16; save it as UTF-8")?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    match text.trim_start().chars().next() {
        None => Err("is empty, or the plugin has lost its grant to read it".into()),
        Some('{') => Ok(text),
        Some('<') => Err("is an HTML page; name the JSON or YAML document that the page shows".into()),
        Some(_) => {
            // The sandbox bounds time and memory, so the parser need not refuse a large document.
            let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false, budget: None };
            let value = serde_saphyr::from_str_with_options::<Value>(&text, options);
            value.map(|value| value.to_string()).map_err(|cause| format!("is not valid YAML: {cause}"))
        }
    }
}

/// A part of the document.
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
        self.children.get_or_init(|| {
            fields(self.raw.get()).unwrap_or_else(|_| {
                let items: Vec<&RawValue> = self.parse().unwrap_or_default();
                items.into_iter().enumerate().map(|(at, item)| (at.to_string().into(), Node::new(item))).collect()
            })
        })
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.children().get(key)
    }

    /// The children of the field `key`, if it is there.
    pub fn each(&self, key: &str) -> impl Iterator<Item = (&str, &Node<'a>)> + use<'_, 'a> {
        self.get(key).into_iter().flat_map(Node::children).map(|(key, child)| (&**key, child))
    }

    pub fn parse<T: Deserialize<'a>>(&self) -> Option<T> {
        serde_json::from_str(self.raw.get()).ok()
    }

    /// The field `key`, unless it is missing or of another type.
    pub fn field<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse()
    }

    pub fn is_required(&self) -> bool {
        self.field("required") == Some(true) || self.text("required").as_deref() == Some("true")
    }

    /// The field `key` as text. YAML authors leave out the quotes around numbers.
    pub fn text(&self, key: &str) -> Option<String> {
        match self.field(key)? {
            Value::String(text) => Some(text).filter(|text| !text.trim().is_empty()),
            number @ Value::Number(_) => Some(number.to_string()),
            _ => None,
        }
    }
}

fn fields(text: &str) -> serde_json::Result<IndexMap<Cow<'_, str>, Node<'_>>> {
    /// Borrows from the text unless it has escapes.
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
            fields(json).map_err(|cause| format!("its `spec` is not the JSON or YAML of an object: {cause}"))?;
        let root = Node { raw: RawValue::NULL, children: children.into() };
        match root.text("openapi") {
            Some(version) if version.starts_with('3') => Ok(Self { root }),
            _ if root.get("swagger").is_some() => Err("its `spec` is Swagger 2.0; convert it to OpenAPI 3".into()),
            _ => Err("its `spec` is not an OpenAPI 3 document: it has no `openapi: 3.x`".into()),
        }
    }

    /// What a `$ref` points to. Other files are never read.
    pub fn lookup(&self, reference: &str) -> Option<&Node<'a>> {
        let pointer = percent_decode_str(reference.strip_prefix("#/")?).decode_utf8().ok()?;
        pointer.split('/').try_fold(&self.root, |node, step| node.get(&step.replace("~1", "/").replace("~0", "~")))
    }

    /// The field `key` of `node`, with any reference followed.
    pub fn part<'b>(&'b self, node: &'b Node<'a>, key: &str) -> Result<Option<&'b Node<'a>>, String> {
        node.get(key).map(|part| self.resolve(part)).transpose()
    }

    /// The children of the field `key` of `node`, with any reference to them or among them followed.
    pub fn parts<'b>(&'b self, node: &'b Node<'a>, key: &str) -> Result<Vec<(&'b str, &'b Node<'a>)>, String> {
        let children = self.part(node, key)?.into_iter().flat_map(Node::children);
        children.map(|(name, child)| Ok((&**name, self.resolve(child)?))).collect()
    }

    /// `node` itself, or if it is a reference, what that leads to.
    pub fn resolve<'b>(&'b self, mut node: &'b Node<'a>) -> Result<&'b Node<'a>, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = node.text("$ref") else { return Ok(node) };
            node = self
                .lookup(&reference)
                .ok_or_else(|| format!("`{reference}` is not in this document; bundle all its files into one"))?;
        }
        Err("its references form a loop".into())
    }
}
