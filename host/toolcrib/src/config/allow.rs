//! `allow` and `credentials`: what the operator grants a plugin.

use std::path::Path;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use toolcrib_core::{Language, Pattern, Secret};
use toolcrib_egress::{Credential, Origin, OriginGrant};
use toolcrib_sandbox::{AllowEntry, describe_grant};

use super::values::{ConfigPath, deserialize_from_str, from_text};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Allow {
    #[serde(deserialize_with = "deserialize_shorthand_list")]
    #[schemars(schema_with = "shorthand_list_schema::<FileRule>")]
    pub files: Vec<FileRule>,
    #[serde(deserialize_with = "deserialize_shorthand_list")]
    #[schemars(schema_with = "shorthand_list_schema::<HttpRule>")]
    http: Vec<HttpRule>,
    pub env: Vec<VariableName>,
    /// Left out, it is none, except for our own engines.
    pub tools: Option<Vec<Pattern>>,
    pub storage: bool,
    pub languages: Vec<Language>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct FileRule {
    pub path: ConfigPath,
    pub mount: Option<Mount>,
    #[serde(default)]
    pub write: bool,
    #[serde(default)]
    pub exposes_host: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub(super) struct HttpRule {
    #[serde(deserialize_with = "from_text")]
    #[schemars(with = "String")]
    origin: OriginGrant,
    #[serde(default)]
    private: bool,
}

impl Allow {
    pub fn origins(&self) -> Vec<OriginGrant> {
        self.http.iter().map(HttpRule::to_grant).collect()
    }

    /// Describes each grant, for a person to read.
    pub fn describe(&self) -> Vec<String> {
        let mut grants: Vec<String> = self.files.iter().map(FileRule::describe).collect();
        for origin in self.origins() {
            grants.push(describe_grant("http", &AllowEntry::new(&origin.to_string())));
        }
        for VariableName(name) in &self.env {
            grants.push(describe_grant("env", &AllowEntry::new(name)));
        }
        for pattern in self.tools.as_deref().unwrap_or_default() {
            grants.push(describe_grant("tools", &AllowEntry::new(&pattern.to_string())));
        }
        if self.storage {
            grants.push(describe_grant("storage", &AllowEntry::new("true")));
        }
        for language in &self.languages {
            grants.push(format!("running {language}"));
        }
        grants
    }
}

impl FileRule {
    /// Returns the granted folder as the config names it, with no link resolved.
    pub fn folder(&self) -> &Path {
        let ConfigPath(folder) = &self.path;
        folder
    }

    /// Returns the path at which the plugin sees the folder, if the config chooses one.
    pub fn mount_point(&self) -> Option<&str> {
        let Mount(path) = self.mount.as_ref()?;
        Some(path)
    }

    pub(super) fn describe(&self) -> String {
        let folder = self.folder().to_string_lossy();
        describe_grant("files", &AllowEntry { value: &folder, write: self.write, exposes_host: self.exposes_host })
    }
}

impl HttpRule {
    pub(super) fn to_grant(&self) -> OriginGrant {
        let mut grant = self.origin.clone();
        grant.private = self.private;
        grant
    }
}

/// An absolute path in the plugin's own view, with no `.` or `..`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Mount(pub String);

impl TryFrom<String> for Mount {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let segments: Vec<&str> = text.split('/').filter(|segment| !segment.is_empty()).collect();
        let has_dot_segment = segments.contains(&".") || segments.contains(&"..");
        if !text.starts_with('/') || text.contains('\0') || has_dot_segment {
            return Err("expected an absolute path with no `.` or `..`, like `/notes`");
        }
        Ok(Self(format!("/{}", segments.join("/"))))
    }
}

/// The name of one environment variable.
#[derive(Debug, Clone, PartialEq)]
pub struct VariableName(pub String);

deserialize_from_str!(VariableName);

impl FromStr for VariableName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if name.is_empty() || name.contains(['=', '*', '\0', ' ', ',', '$']) {
            return Err("expected the name of one environment variable, with no value and no `*`");
        }
        Ok(Self(name.into()))
    }
}

impl VariableName {
    pub fn as_str(&self) -> &str {
        let Self(name) = self;
        name
    }
}

/// One entry of `credentials`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "CredentialFields")]
#[schemars(with = "CredentialFields")]
pub struct CredentialRule {
    pub credential: Credential,
    pub value: Secret,
}

#[derive(Deserialize, JsonSchema)]
struct CredentialFields {
    #[serde(deserialize_with = "from_text")]
    #[schemars(with = "String")]
    origin: Origin,
    header: Option<String>,
    value: Secret,
}

impl TryFrom<CredentialFields> for CredentialRule {
    type Error = &'static str;

    fn try_from(fields: CredentialFields) -> Result<Self, Self::Error> {
        let header = fields.header.as_deref().unwrap_or("Authorization");
        let credential = Credential::new(fields.origin, header, &fields.value)?;
        Ok(Self { credential, value: fields.value })
    }
}

/// Reads a list of structs, each of which may be written as just the text of its first field.
pub(super) fn deserialize_shorthand_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    reader: D,
) -> Result<Vec<T>, D::Error> {
    // The reader knows this type by its name.
    #[derive(Deserialize)]
    struct Shorthand<T>(T);

    let items = Vec::<Shorthand<T>>::deserialize(reader)?;
    Ok(items.into_iter().map(|Shorthand(item)| item).collect())
}

/// Returns the schema of what [`deserialize_shorthand_list`] reads.
pub(super) fn shorthand_list_schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {"anyOf": [{"type": "string"}, generator.subschema_for::<T>()]}})
}
