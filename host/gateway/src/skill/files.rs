//! The files beside a skill's instructions, as resources under `skill://NAME/PATH`.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::json;
use toolcrib_core::json::fields;
use toolcrib_core::{CallContext, JsonObject, Result, async_trait};

use super::{Body, Skill};
use crate::Gateway;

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

pub(crate) struct SkillFile {
    files: Arc<dyn SkillFiles>,
    path: String,
    uri: String,
}

impl SkillFile {
    /// The result of `resources/read`.
    pub async fn read(&self) -> Result<JsonObject> {
        let (uri, kind) = (&self.uri, media_type(&self.path));
        let content = match String::from_utf8(self.files.read(&self.path).await?) {
            Ok(text) => json!({"uri": uri, "mimeType": kind.unwrap_or("text/plain"), "text": text}),
            Err(binary) => {
                let (kind, blob) =
                    (kind.unwrap_or("application/octet-stream"), BASE64_STANDARD.encode(binary.as_bytes()));
                json!({"uri": uri, "mimeType": kind, "blob": blob})
            }
        };
        Ok(fields(json!({"contents": [content]})))
    }
}

fn media_type(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "md" => "text/markdown",
        "json" => "application/json",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        _ => return None,
    })
}

impl Skill {
    /// The URI and the path of each file.
    pub(crate) fn resources(&self) -> impl Iterator<Item = (String, String)> {
        let paths = if let Body::Instructions(files) = &self.body { files.paths() } else { &[] };
        let encode = |text| utf8_percent_encode(text, ESCAPED);
        paths.iter().map(move |path| (format!("{SCHEME}{}/{}", encode(self.name()), encode(path)), path.clone()))
    }
}

impl Gateway {
    fn folders(&self, context: &CallContext) -> Vec<Arc<Skill>> {
        let (policy, snapshot) = (self.policy.load(), self.catalog.snapshot());
        let is_wanted =
            |it: &&Arc<Skill>| matches!(it.body, Body::Instructions(_)) && it.is_visible(&policy, &snapshot, context);
        policy.skills.iter().filter(is_wanted).cloned().collect()
    }

    pub(crate) fn skill_resources(&self, context: &CallContext) -> Vec<JsonObject> {
        let define = |skill: &Skill, (uri, path): (String, String)| {
            let mut resource = fields(json!({"uri": uri, "name": format!("{}/{path}", skill.name())}));
            resource.extend(media_type(&path).map(|kind| ("mimeType".into(), kind.into())));
            resource
        };
        self.folders(context).iter().flat_map(|skill| skill.resources().map(|file| define(skill, file))).collect()
    }

    /// Only a file that is listed is found, so no path leads anywhere else.
    pub(crate) fn skill_file(&self, uri: &str, context: &CallContext) -> Option<SkillFile> {
        let decoded = percent_decode_str(uri.strip_prefix(SCHEME)?).decode_utf8().ok()?;
        let (name, path) = decoded.split_once('/')?;
        let skill = self.folders(context).into_iter().find(|skill| skill.name() == name)?;
        let Body::Instructions(files) = &skill.body else { return None };
        let path = files.paths().iter().find(|own| *own == path)?.clone();
        Some(SkillFile { files: files.clone(), path, uri: uri.into() })
    }
}
