//! The files beside a skill's instructions, as resources under `skill://NAME/PATH`.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::json;
use toolcrib_core::json::fields;
use toolcrib_core::{JsonObject, Result, async_trait};

const SCHEME: &str = "skill://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The files of one skill.
#[async_trait]
pub trait SkillFiles: Send + Sync {
    /// Their paths within the skill, with `/` between the parts.
    fn paths(&self) -> &[String];

    /// What is in the file at one of those paths.
    async fn read(&self, path: &str) -> Result<Vec<u8>>;
}

/// One file of a skill.
pub(crate) struct SkillFile {
    pub uri: String,
    pub path: String,
    files: Arc<dyn SkillFiles>,
}

impl SkillFile {
    pub(super) fn new(skill_name: &str, path: &str, files: Arc<dyn SkillFiles>) -> Self {
        let uri =
            format!("{SCHEME}{}/{}", utf8_percent_encode(skill_name, ESCAPED), utf8_percent_encode(path, ESCAPED));
        Self { uri, path: path.into(), files }
    }

    /// The file's item in `resources/list`.
    pub(super) fn definition(&self, skill_name: &str) -> JsonObject {
        let mut resource = fields(json!({"uri": self.uri, "name": format!("{skill_name}/{}", self.path)}));
        if let Some(media_type) = media_type(&self.path) {
            resource.insert("mimeType".into(), media_type.into());
        }
        resource
    }

    /// The result of `resources/read`.
    pub async fn read(&self) -> Result<JsonObject> {
        let media_type = media_type(&self.path);
        let content = match String::from_utf8(self.files.read(&self.path).await?) {
            Ok(text) => json!({"uri": self.uri, "mimeType": media_type.unwrap_or("text/plain"), "text": text}),
            Err(not_text) => {
                let blob = BASE64_STANDARD.encode(not_text.as_bytes());
                json!({"uri": self.uri, "mimeType": media_type.unwrap_or("application/octet-stream"), "blob": blob})
            }
        };
        Ok(fields(json!({"contents": [content]})))
    }
}

/// The skill's name and the file's path in `uri`, if it has the form of a skill's file.
pub(super) fn parse_uri(uri: &str) -> Option<(String, String)> {
    let decoded = percent_decode_str(uri.strip_prefix(SCHEME)?).decode_utf8().ok()?;
    let (skill_name, path) = decoded.split_once('/')?;
    Some((skill_name.into(), path.into()))
}

fn media_type(path: &str) -> Option<&'static str> {
    let (_, extension) = path.rsplit_once('.')?;
    match extension.to_ascii_lowercase().as_str() {
        "md" => Some("text/markdown"),
        "json" => Some("application/json"),
        "pdf" => Some("application/pdf"),
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        _ => None,
    }
}
