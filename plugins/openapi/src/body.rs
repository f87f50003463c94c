//! Request bodies.

mod file;
pub mod media_type;
mod multipart;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_sdk::{Error, Result};

use self::file::{File, find_file_properties, is_file};
use self::media_type::{Family, first_if_concrete};
use crate::document::{Document, Node};
use crate::style::{self, Format};

/// How the argument `body` is sent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Body {
    media_type: String,
    kind: Kind,
}

#[derive(Debug, Serialize, Deserialize)]
enum Kind {
    Json,
    /// A URL-encoded form, with the format of each field that has one of its own.
    Form(BTreeMap<String, Format>),
    Multipart {
        /// The names of the fields that are files.
        files: Vec<String>,
        /// The media type of each field for which the document sets one.
        media_types: BTreeMap<String, String>,
    },
    Text,
    Bytes,
}

impl Kind {
    /// Works out how a body of `media_type` is written. `media` is the document's Media Type Object for it.
    fn read<'a>(media_type: &str, media: &'a Node<'a>, document: &'a Document<'a>) -> Result<Self> {
        match Family::of(media_type) {
            Family::PlainJson | Family::OtherJson => Ok(Self::Json),
            Family::Form => Ok(Self::read_form(media)),
            Family::Multipart => Self::read_multipart(media, document),
            Family::Text => Ok(Self::Text),
            Family::Binary => {
                // Where any type is accepted, a schema that is not a file's describes JSON.
                if media_type == "*/*"
                    && let Some(schema) = document.resolve_field(media, "schema")?
                    && !is_file(schema, document)
                {
                    return Ok(Self::Json);
                }
                Ok(Self::Bytes)
            }
        }
    }

    fn read_form(media: &Node<'_>) -> Self {
        let mut formats = BTreeMap::new();
        for (name, encoding) in media.children_of("encoding") {
            formats.insert(name.to_owned(), Format::for_pairs(Some(encoding)));
        }
        Self::Form(formats)
    }

    fn read_multipart<'a>(media: &'a Node<'a>, document: &'a Document<'a>) -> Result<Self> {
        // A schema that cannot be resolved is an error: without it, a file would be sent as the text of its base64.
        let files = match document.resolve_field(media, "schema")? {
            Some(schema) => find_file_properties(schema, document),
            None => Vec::new(),
        };
        let mut media_types = BTreeMap::new();
        for (name, encoding) in media.children_of("encoding") {
            if let Some(content_type) = encoding.text("contentType")
                && let Some(media_type) = first_if_concrete(&content_type)
            {
                media_types.insert(name.to_owned(), media_type);
            }
        }
        Ok(Self::Multipart { files, media_types })
    }

    /// The media type that is sent where the document gives only a range.
    fn default_media_type(&self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Text => "text/plain",
            _ => "application/octet-stream",
        }
    }
}

impl Body {
    /// Chooses the media type that is easiest for a model to write. Gives the body with its Media Type Object.
    pub fn choose<'a>(request_body: &'a Node<'a>, document: &'a Document<'a>) -> Result<Option<(Self, &'a Node<'a>)>> {
        let content = document.resolve_children(request_body, "content")?;
        let easiest = content.into_iter().min_by_key(|(media_type, _)| Family::of(media_type));
        let Some((media_type, media)) = easiest else {
            return Ok(None);
        };
        let kind = Kind::read(media_type, media, document)?;
        let media_type = first_if_concrete(media_type).unwrap_or_else(|| kind.default_media_type().into());
        Ok(Some((Self { media_type, kind }, media)))
    }

    /// The schema that replaces the document's, for a body that is given as a string whatever its structure.
    pub fn schema_override(&self) -> Option<Value> {
        match self.kind {
            Kind::Text | Kind::Bytes => Some(json!({"type": "string"})),
            _ => None,
        }
    }

    /// What a model has to be told beyond the schema.
    pub fn usage_note(&self) -> Option<String> {
        match &self.kind {
            Kind::Text => Some(format!("The text of the body, as {}.", self.media_type)),
            Kind::Bytes => Some(format!("The bytes of the body ({}), in base64.", self.media_type)),
            Kind::Multipart { files, .. } if !files.is_empty() => {
                Some(format!("Give files ({}) in base64, or as `data:TYPE;name=NAME;base64,…`.", files.join(", ")))
            }
            _ => None,
        }
    }

    /// Encodes the argument `body`. Gives the `content-type`, and the bytes.
    pub fn encode(&self, value: &Value) -> Result<(String, Vec<u8>)> {
        let bytes = match &self.kind {
            Kind::Json => serde_json::to_vec(value)?,
            Kind::Text => style::to_text(value).into_bytes(),
            Kind::Bytes => File::parse("body", value)?.bytes,
            Kind::Form(formats) => encode_form(value, formats)?.into_bytes(),
            Kind::Multipart { files, media_types } => {
                return multipart::encode(form_fields(value)?, files, media_types);
            }
        };
        Ok((self.media_type.clone(), bytes))
    }
}

fn encode_form(form: &Value, formats: &BTreeMap<String, Format>) -> Result<String> {
    let default_format = Format::for_pairs(None);
    let mut pairs = Vec::new();
    for (name, value) in form_fields(form)? {
        let format = formats.get(name).unwrap_or(&default_format);
        pairs.extend(format.to_pairs(name, value));
    }
    Ok(pairs.join("&"))
}

/// The fields of a form that are sent, which are those that are not null.
fn form_fields(form: &Value) -> Result<impl Iterator<Item = (&String, &Value)>> {
    let Some(fields) = form.as_object() else {
        return Err(Error::invalid_input("`body` must be an object, as it is sent as a form"));
    };
    Ok(fields.iter().filter(|(_, value)| !value.is_null()))
}
