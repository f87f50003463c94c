//! Files in a request's body: which schemas stand for one, and how a caller gives one.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use toolcrib_sdk::{Error, Result};

use super::media_type::first_if_concrete;
use crate::document::{Document, Node};

/// How many schemas are looked through for a form's files.
const MAX_SCHEMAS_SEARCHED: usize = 32;

/// A file that a caller gave as base64, or as a data URL, which can also name the file and its type.
pub struct File<'a> {
    pub name: Option<&'a str>,
    pub media_type: Option<String>,
    pub bytes: Vec<u8>,
}

impl<'a> File<'a> {
    pub fn parse(argument: &str, value: &'a Value) -> Result<Self> {
        let not_base64 = || Error::invalid_input(format!("`{argument}` is a file, so it must be given in base64"));
        let text = value.as_str().ok_or_else(not_base64)?.trim();
        let (metadata, base64) = split_data_url(text).unwrap_or(("", text));
        let bytes = BASE64_STANDARD.decode(base64).map_err(|_| not_base64())?;

        let name = metadata.split(';').find_map(|part| part.strip_prefix("name="));
        let first_part = metadata.split(';').next().unwrap_or_default();
        let media_type = if first_part.contains('/') { first_if_concrete(first_part) } else { None };
        Ok(Self { name, media_type, bytes })
    }
}

/// Splits `data:METADATA;base64,DATA` into its metadata and its data.
fn split_data_url(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("data:")?.split_once(";base64,")
}

/// Finds the properties of `schema` that are files, or lists of files.
pub fn find_file_properties<'a>(schema: &'a Node<'a>, document: &'a Document<'a>) -> Vec<String> {
    let mut names = Vec::new();
    let mut unvisited = vec![schema];
    for _ in 0..MAX_SCHEMAS_SEARCHED {
        let Some(next) = unvisited.pop() else { break };
        let Ok(schema) = document.resolve(next) else { continue };
        for (name, property) in schema.children_of("properties") {
            if is_file(property, document) {
                names.push(name.to_owned());
            }
        }
        for keyword in ["allOf", "anyOf", "oneOf"] {
            unvisited.extend(schema.children_of(keyword).map(|(_, subschema)| subschema));
        }
    }
    names
}

/// Whether `schema` stands for a file, or for a list of files.
pub fn is_file<'a>(schema: &'a Node<'a>, document: &'a Document<'a>) -> bool {
    let Ok(schema) = document.resolve(schema) else { return false };
    let Ok(item) = document.resolve(schema.get("items").unwrap_or(schema)) else { return false };
    let is_raw_media = item.get("contentMediaType").is_some() && item.get("contentEncoding").is_none();
    item.text("format").as_deref() == Some("binary") || is_raw_media
}
