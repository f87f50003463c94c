//! `allow` and `credentials`: what the operator grants a plugin.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use toolcrib_core::{Language, Pattern, Secret};
use toolcrib_egress::{Credential, Origin, OriginGrant};

use super::schema;
use super::values::{ConfigPath, from_text};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Allow {
    #[serde(deserialize_with = "each_or_shorthand")]
    #[schemars(schema_with = "schema::each_or_shorthand::<FileRule>")]
    pub files: Vec<FileRule>,
    #[serde(deserialize_with = "each_or_shorthand")]
    #[schemars(schema_with = "schema::each_or_shorthand::<HttpRule>")]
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
struct HttpRule {
    #[serde(deserialize_with = "from_text")]
    #[schemars(with = "String")]
    origin: OriginGrant,
    #[serde(default)]
    private: bool,
}

impl Allow {
    pub fn origins(&self) -> Vec<OriginGrant> {
        let grant = |HttpRule { mut origin, private }| {
            origin.private = private;
            origin
        };
        self.http.iter().cloned().map(grant).collect()
    }
}

impl Allow {
    /// Each grant, for a person to read.
    pub fn in_words(&self) -> impl Iterator<Item = String> {
        let folder = |it: &FileRule| {
            let (verb, note) = (
                if it.write { "writing" } else { "reading" },
                if it.exposes_host { " (exposes the host)" } else { "" },
            );
            format!("{verb} {}{note}", it.path.0.display())
        };
        (self.files.iter().map(folder))
            .chain(self.origins().into_iter().map(|origin| origin.to_string()))
            .chain(self.env.iter().map(|VariableName(name)| format!("the variable {name}")))
            .chain(self.tools.iter().flatten().map(|tools| format!("the tools {tools}")))
            .chain(self.storage.then(|| "storage".into()))
            .chain(self.languages.iter().map(|language| format!("running {language}")))
    }
}

/// An absolute path in the plugin's own view, with no `.` or `..`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Mount(pub String);

impl TryFrom<String> for Mount {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts: Vec<_> = text.split('/').filter(|part| !part.is_empty()).collect();
        let is_plain =
            text.starts_with('/') && !text.contains('\0') && !parts.iter().any(|part| [".", ".."].contains(part));
        is_plain
            .then(|| Self(format!("/{}", parts.join("/"))))
            .ok_or("expected an absolute path with no `.` or `..`, like `/notes`")
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct VariableName(pub String);

super::values::spelled_as_text!(VariableName);

impl std::str::FromStr for VariableName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_name = !name.is_empty() && !name.contains(['=', '*', '\0', ' ', ',', '$']);
        is_name
            .then(|| Self(name.into()))
            .ok_or("expected the name of one environment variable, with no value and no `*`")
    }
}

/// One entry of `credentials`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "CredentialFields")]
#[schemars(with = "CredentialFields")]
pub struct CredentialRule(pub Credential, pub Secret);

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

    fn try_from(CredentialFields { origin, header, value }: CredentialFields) -> Result<Self, Self::Error> {
        Credential::new(origin, header.as_deref().unwrap_or("Authorization"), &value).map(|it| Self(it, value))
    }
}

/// A list of structs, each of which may be written as just the text of its first field.
fn each_or_shorthand<'de, D: Deserializer<'de>, T: Deserialize<'de>>(reader: D) -> Result<Vec<T>, D::Error> {
    // The reader knows this type by its name.
    #[derive(Deserialize)]
    struct Shorthand<T>(T);

    Ok(Vec::deserialize(reader)?.into_iter().map(|Shorthand(it)| it).collect())
}
