//! Request bodies.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_sdk::{Error, Result};

use crate::document::{Document, Node};
use crate::style::{self, Format};

/// How many schemas are looked through for a form's files.
const MAX_PARTS: usize = 32;

/// How the argument `body` is sent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Body {
    media_type: String,
    kind: Kind,
}

#[derive(Debug, Serialize, Deserialize)]
enum Kind {
    Json,
    /// With the formats of the fields that have their own.
    Form(BTreeMap<String, Format>),
    Multipart {
        files: Vec<String>,
        media_types: BTreeMap<String, String>,
    },
    Text,
    Bytes,
}

/// Lower is easier to write: JSON twice, a form, multipart, and text. Anything else is bytes.
fn rank(media_type: &str) -> Option<usize> {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    match &*essence {
        "application/json" => Some(0),
        json if json.ends_with("/json") || json.ends_with("+json") || json.contains("/x-amz-json") => Some(1),
        "application/x-www-form-urlencoded" => Some(2),
        "multipart/form-data" => Some(3),
        other => is_text(other).then_some(4),
    }
}

/// Whether a media type, in lower case and without parameters, is one of text.
pub fn is_text(media_type: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["json", "jsonl", "jsonlines", "/xml", "+xml", "yaml", "javascript", "graphql", "urlencoded"];
    media_type.starts_with("text/") || ENDINGS.iter().any(|it| media_type.ends_with(it))
}

impl Body {
    /// The media type that is easiest for a model to write, and what the document says of it.
    pub fn choose<'a>(request_body: &'a Node<'a>, document: &'a Document<'a>) -> Result<Option<(Self, &'a Node<'a>)>> {
        let content = document.parts(request_body, "content")?;
        let Some((media_type, media)) = content.into_iter().min_by_key(|(it, _)| rank(it).unwrap_or(usize::MAX)) else {
            return Ok(None);
        };
        let encodings = || media.each("encoding").map(|(name, it)| (name.to_owned(), it));
        let kind = match rank(media_type) {
            Some(0 | 1) => Kind::Json,
            Some(2) => Kind::Form(encodings().map(|(name, it)| (name, Format::read(Some(it), true))).collect()),
            Some(3) => Kind::Multipart {
                // Without its schema, a file would be sent as the text of its base64.
                files: document.part(media, "schema")?.map(|schema| files(schema, document)).unwrap_or_default(),
                media_types: encodings()
                    .filter_map(|(name, it)| Some((name, concrete(&it.text("contentType")?)?)))
                    .collect(),
            },
            Some(_) => Kind::Text,
            None if media_type == "*/*" && document.part(media, "schema")?.is_some_and(|it| !is_file(it, document)) => {
                Kind::Json
            }
            None => Kind::Bytes,
        };
        let usual = match kind {
            Kind::Json => "application/json",
            Kind::Text => "text/plain",
            _ => "application/octet-stream",
        };
        Ok(Some((Self { media_type: concrete(media_type).unwrap_or_else(|| usual.into()), kind }, media)))
    }

    /// For a body that is sent as it is given, whatever structure the document says it has.
    pub fn schema_in_place(&self) -> Option<Value> {
        matches!(self.kind, Kind::Text | Kind::Bytes).then(|| json!({"type": "string"}))
    }

    /// What a model has to be told beyond the schema.
    pub fn advice(&self) -> Option<String> {
        match &self.kind {
            Kind::Text => Some(format!("The text of the body, as {}.", self.media_type)),
            Kind::Bytes => Some(format!("The bytes of the body ({}), in base64.", self.media_type)),
            Kind::Multipart { files, .. } if !files.is_empty() => {
                Some(format!("Give files ({}) in base64, or as `data:TYPE;name=NAME;base64,…`.", files.join(", ")))
            }
            _ => None,
        }
    }

    /// The `content-type`, and the bytes.
    pub fn write(&self, value: &Value) -> Result<(String, Vec<u8>)> {
        let fields = || {
            let fields = value
                .as_object()
                .ok_or_else(|| Error::invalid_input("`body` must be an object, as it is sent as a form"));
            fields.map(|fields| fields.iter().filter(|(_, value)| !value.is_null()))
        };
        let bytes = match &self.kind {
            Kind::Json => serde_json::to_vec(value)?,
            Kind::Text => style::text(value).into(),
            Kind::Bytes => File::read("body", value)?.bytes,
            Kind::Form(formats) => {
                let format = |name| formats.get(name).copied().unwrap_or(Format::read(None, true));
                fields()?.flat_map(|(name, value)| format(name).pairs(name, value)).collect::<Vec<_>>().join("&").into()
            }
            Kind::Multipart { files, media_types } => return multipart(fields()?, files, media_types),
        };
        Ok((self.media_type.clone(), bytes))
    }
}

fn multipart<'a>(
    fields: impl Iterator<Item = (&'a String, &'a Value)>,
    files: &[String],
    media_types: &BTreeMap<String, String>,
) -> Result<(String, Vec<u8>)> {
    // Random, so that no value can hold it and so forge a part.
    let random = RandomState::new();
    let boundary = format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1));
    let mut body = Vec::new();
    for (name, value) in fields {
        let quoted = quote(name);
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let (file_name, own_type, bytes) = match item {
                _ if files.contains(name) => {
                    let File { name: file_name, media_type, bytes } = File::read(name, item)?;
                    (format!("; filename=\"{}\"", quote(file_name.unwrap_or(name))), media_type, bytes)
                }
                Value::Object(_) | Value::Array(_) => {
                    (String::new(), Some("application/json".into()), item.to_string().into())
                }
                _ => (String::new(), None, style::text(item).into()),
            };
            let usual = (!file_name.is_empty()).then(|| "application/octet-stream".into());
            let media_type =
                media_types.get(name).cloned().or(own_type).or(usual).map(|it| format!("Content-Type: {it}\r\n"));
            let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{quoted}\"{file_name}\r\n");
            body.extend(
                [head.as_bytes(), media_type.unwrap_or_default().as_bytes(), b"\r\n", &bytes, b"\r\n"].concat(),
            );
        }
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), body))
}

fn quote(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A")
}

/// Given as base64, or as a data URL, which can also name it and its type.
struct File<'a> {
    name: Option<&'a str>,
    media_type: Option<String>,
    bytes: Vec<u8>,
}

impl<'a> File<'a> {
    fn read(argument: &str, value: &'a Value) -> Result<Self> {
        let invalid = || Error::invalid_input(format!("`{argument}` is a file, so it must be given in base64"));
        let text = value.as_str().ok_or_else(invalid)?.trim();
        let (about, data) = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,")).unwrap_or(("", text));
        Ok(Self {
            name: about.split(';').find_map(|part| part.strip_prefix("name=")),
            media_type: about.split(';').next().filter(|it| it.contains('/')).and_then(concrete),
            bytes: BASE64_STANDARD.decode(data).map_err(|_| invalid())?,
        })
    }
}

/// The first of a list of media types, unless it is a range.
fn concrete(media_types: &str) -> Option<String> {
    media_types
        .split(',')
        .next()
        .filter(|it| !it.contains(|c: char| c == '*' || c.is_control()))
        .map(|it| it.trim().into())
}

/// The properties of `schema` that are files, or lists of files.
fn files<'a>(schema: &'a Node<'a>, document: &'a Document<'a>) -> Vec<String> {
    let (mut files, mut waiting) = (Vec::new(), vec![schema]);
    for _ in 0..MAX_PARTS {
        let Some(Ok(schema)) = waiting.pop().map(|it| document.resolve(it)) else { continue };
        files
            .extend(schema.each("properties").filter(|(_, it)| is_file(it, document)).map(|(name, _)| name.to_owned()));
        waiting.extend(["allOf", "anyOf", "oneOf"].iter().flat_map(|key| schema.each(key)).map(|(_, part)| part));
    }
    files
}

fn is_file<'a>(schema: &'a Node<'a>, document: &'a Document<'a>) -> bool {
    let Ok(one) = document.resolve(schema).and_then(|it| document.resolve(it.get("items").unwrap_or(it))) else {
        return false;
    };
    let is_raw_media = one.get("contentMediaType").is_some() && one.get("contentEncoding").is_none();
    one.text("format").as_deref() == Some("binary") || is_raw_media
}
