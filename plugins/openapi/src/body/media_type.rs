//! Telling media types apart.

/// A family of media types, whose bodies are written in one way. The easiest for a model to write comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    /// `application/json` itself.
    PlainJson,
    /// Any other type that holds JSON, such as `application/merge-patch+json`.
    OtherJson,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Family {
    pub fn of(media_type: &str) -> Self {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        match essence.as_str() {
            "application/json" => Self::PlainJson,
            "application/x-www-form-urlencoded" => Self::Form,
            "multipart/form-data" => Self::Multipart,
            other if is_json(other) => Self::OtherJson,
            other if is_text(other) => Self::Text,
            _ => Self::Binary,
        }
    }
}

fn is_json(media_type: &str) -> bool {
    media_type.ends_with("/json") || media_type.ends_with("+json") || media_type.contains("/x-amz-json")
}

/// Whether a media type, in lower case and without parameters, is one of text.
pub fn is_text(media_type: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["json", "jsonl", "jsonlines", "/xml", "+xml", "yaml", "javascript", "graphql", "urlencoded"];
    media_type.starts_with("text/") || ENDINGS.iter().any(|ending| media_type.ends_with(ending))
}

/// The first of a list of media types, if a header can carry it. A range such as `image/*` names no one type, and a
/// control character could end the header.
pub fn first_if_concrete(media_types: &str) -> Option<String> {
    let first = media_types.split(',').next()?;
    if first.contains('*') || first.contains(char::is_control) {
        return None;
    }
    Some(first.trim().to_owned())
}
