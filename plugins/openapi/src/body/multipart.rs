//! Writing a body of the type `multipart/form-data`.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use serde_json::Value;
use toolcrib_sdk::Result;

use super::file::File;
use crate::style;

/// Gives the `content-type` and the bytes. `files` names the fields that are files, and `media_types` has the types
/// that the document sets for fields.
pub fn encode<'a>(
    fields: impl Iterator<Item = (&'a String, &'a Value)>,
    files: &[String],
    media_types: &BTreeMap<String, String>,
) -> Result<(String, Vec<u8>)> {
    let boundary = random_boundary();
    let mut body = Vec::new();
    for (name, value) in fields {
        // Each item of an array is a part of its own.
        let items = match value {
            Value::Array(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        for item in items {
            let mut part = if files.contains(name) { Part::from_file(name, item)? } else { Part::from_value(item) };
            if let Some(media_type) = media_types.get(name) {
                part.media_type = Some(media_type.clone());
            }
            part.write(name, &boundary, &mut body);
        }
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), body))
}

/// The boundary is random, so that no value can hold it and so forge a part.
fn random_boundary() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}

struct Part<'a> {
    file_name: Option<&'a str>,
    media_type: Option<String>,
    bytes: Vec<u8>,
}

impl<'a> Part<'a> {
    fn from_file(field_name: &'a str, value: &'a Value) -> Result<Self> {
        let file = File::parse(field_name, value)?;
        let media_type = file.media_type.unwrap_or_else(|| "application/octet-stream".into());
        Ok(Self { file_name: Some(file.name.unwrap_or(field_name)), media_type: Some(media_type), bytes: file.bytes })
    }

    fn from_value(value: &Value) -> Self {
        let is_json = value.is_object() || value.is_array();
        let media_type = if is_json { Some("application/json".to_owned()) } else { None };
        Self { file_name: None, media_type, bytes: style::to_text(value).into_bytes() }
    }

    fn write(&self, field_name: &str, boundary: &str, body: &mut Vec<u8>) {
        let field_name = escape_name(field_name);
        body.extend(format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{field_name}\"").bytes());
        if let Some(file_name) = self.file_name {
            body.extend(format!("; filename=\"{}\"", escape_name(file_name)).bytes());
        }
        body.extend_from_slice(b"\r\n");
        if let Some(media_type) = &self.media_type {
            body.extend(format!("Content-Type: {media_type}\r\n").bytes());
        }
        body.extend_from_slice(b"\r\n");
        body.extend_from_slice(&self.bytes);
        body.extend_from_slice(b"\r\n");
    }
}

/// Escapes the characters by which a name could leave its quotes or its header.
fn escape_name(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A")
}
