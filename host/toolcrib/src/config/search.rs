//! `search`: how tools are ranked, and with which embedding model.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolcrib_index::Boosts;

use super::error::ConfigError;
use super::expand::resolve_path;
use super::values::deserialize_from_str;

/// The publisher of a model that is named without one.
const DEFAULT_PUBLISHER: &str = "sentence-transformers";
const DEFAULT_MODEL: &str = "all-MiniLM-L6-v2";
/// By default, meaning and words count equally in a hybrid score.
const DEFAULT_HYBRID_WEIGHT: f32 = 0.5;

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
    weight: Option<Weight>,
    /// metatools-mcp's.
    embedder: String,
    config: Value,
}

/// A number from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Weight(f32);

deserialize_from_str!(Weight);

impl FromStr for Weight {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse::<f32>() {
            Ok(weight) if (0.0..=1.0).contains(&weight) => Ok(Self(weight)),
            _ => Err("expected a number from 0 to 1"),
        }
    }
}

/// Where an embedding model comes from.
pub enum Model {
    /// A model on the model hub, as `PUBLISHER/NAME`.
    Hub(String),
    Folder(PathBuf),
}

impl Search {
    pub fn boosts(&self) -> Boosts {
        let defaults = Boosts::default();
        Boosts {
            name: self.bm25.name_boost.unwrap_or(defaults.name),
            namespace: self.bm25.namespace_boost.unwrap_or(defaults.namespace),
            tags: self.bm25.tags_boost.unwrap_or(defaults.tags),
        }
    }

    /// Returns the share of meaning in a score, or `None` if the strategy uses no embedding model.
    pub fn semantic_weight(&self) -> Option<f32> {
        match self.strategy {
            Strategy::Bm25 | Strategy::Lexical => None,
            Strategy::Semantic => Some(1.0),
            Strategy::Hybrid => Some(self.semantic.weight.map_or(DEFAULT_HYBRID_WEIGHT, |Weight(weight)| weight)),
        }
    }

    /// Returns where the embedding model comes from. A relative path starts beside `config_file`.
    ///
    /// Text that could be either a name on the hub or a path is a folder if there is such a folder.
    pub fn model(&self, config_file: &Path) -> Model {
        let text = self.semantic.model.trim();
        if text.is_empty() {
            return Model::Hub(format!("{DEFAULT_PUBLISHER}/{DEFAULT_MODEL}"));
        }
        let (publisher, name) = text.split_once('/').unwrap_or((DEFAULT_PUBLISHER, text));
        let could_be_on_hub = is_hub_name(publisher) && is_hub_name(name);
        match resolve_path(text, config_file.parent().unwrap_or(config_file)) {
            Ok(folder) if folder.is_dir() || !could_be_on_hub => Model::Folder(folder),
            _ => Model::Hub(format!("{publisher}/{name}")),
        }
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        if self.semantic_weight().is_some() && !self.semantic.embedder.is_empty() {
            let message = "this is metatools-mcp's, and toolcrib embeds only with a model that it runs itself";
            return Err(ConfigError::new(message)
                .hint("remove it, and use `search.semantic.model`")
                .at_key("search.semantic.embedder"));
        }
        Ok(())
    }
}

/// Whether `text` could be the name of a publisher or a model on the hub.
fn is_hub_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
