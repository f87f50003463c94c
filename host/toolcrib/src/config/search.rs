//! `search`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolcrib_index::Boosts;

use super::values::spelled_as_text;
use super::{ConfigError, resolve_path};

/// Whose model a bare name means, and the one that is used if none is named.
const PUBLISHER: &str = "sentence-transformers";
const USUAL_MODEL: &str = "all-MiniLM-L6-v2";

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Search {
    strategy: Strategy,
    pub(super) bm25: Bm25,
    semantic: Semantic,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Strategy {
    #[default]
    Bm25,
    /// The same as `bm25`.
    Lexical,
    Semantic,
    Hybrid,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Bm25 {
    name_boost: Option<u8>,
    namespace_boost: Option<u8>,
    tags_boost: Option<u8>,
    pub max_docs: u64,
    pub max_doctext_len: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Semantic {
    /// A name on the model hub, or a folder.
    model: String,
    /// The share of meaning in a hybrid score, from 0 to 1.
    weight: Option<Share>,
    /// metatools-mcp's.
    embedder: String,
    config: Value,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Share(f32);

spelled_as_text!(Share);

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().ok().filter(|it| (0.0..=1.0).contains(it)).map(Self).ok_or("expected a number from 0 to 1")
    }
}

/// Where an embedding model comes from.
pub enum Model {
    /// `PUBLISHER/NAME`.
    Hub(String),
    Folder(PathBuf),
}

impl Search {
    pub fn boosts(&self) -> Boosts {
        let (bm25, usual) = (&self.bm25, Boosts::default());
        Boosts {
            name: bm25.name_boost.unwrap_or(usual.name),
            namespace: bm25.namespace_boost.unwrap_or(usual.namespace),
            tags: bm25.tags_boost.unwrap_or(usual.tags),
        }
    }

    /// The share of meaning in a score, if it has one.
    pub fn semantic_weight(&self) -> Option<f32> {
        match self.strategy {
            Strategy::Bm25 | Strategy::Lexical => None,
            Strategy::Semantic => Some(1.0),
            Strategy::Hybrid => Some(self.semantic.weight.map_or(0.5, |Share(weight)| weight)),
        }
    }

    /// `file` is where this config is from. Text that could be either is a folder if there is one.
    pub fn model(&self, file: &Path) -> Model {
        let text = Some(self.semantic.model.trim()).filter(|it| !it.is_empty());
        let folder = text.and_then(|text| resolve_path(text, file.parent().unwrap_or(file)).ok());
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let name = text.unwrap_or(USUAL_MODEL);
        let (publisher, name) = name.split_once('/').unwrap_or((PUBLISHER, name));
        match folder {
            Some(folder) if folder.is_dir() || !is_part(publisher) || !is_part(name) => Model::Folder(folder),
            _ => Model::Hub(format!("{publisher}/{name}")),
        }
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        if self.semantic_weight().is_none() || self.semantic.embedder.is_empty() {
            return Ok(());
        }
        let error =
            ConfigError::new("this is metatools-mcp's, and toolcrib embeds only with a model that it runs itself");
        Err(error.hint("remove it, and use `search.semantic.model`").under("search.semantic.embedder".into()))
    }
}
