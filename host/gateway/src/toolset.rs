//! Named parts of the catalogue.

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::{Namespace, Pattern, Tool, ToolId};

use crate::flaw::Flaw;

/// What a toolset's ID has before its name.
pub(crate) const PREFIX: &str = "toolset:";

/// The tools that pass every filter that is not empty.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Toolset {
    /// What follows `toolset:` in its ID.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// A tool is in one of these namespaces.
    pub namespace_filters: Vec<Pattern>,
    /// It has all these tags.
    pub tag_filters: Vec<String>,
    /// Its ID fits one of these.
    pub allow_ids: Vec<Pattern>,
    /// Its ID fits none of these.
    pub deny_ids: Vec<Pattern>,
    /// Skills whose names fit belong to it, beside those that say so themselves.
    pub skills: Vec<Pattern>,
    policy: DefaultPolicy,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum DefaultPolicy {
    #[default]
    #[serde(alias = "")]
    AllowAll,
    DenyAll,
}

impl Toolset {
    /// `toolset:` and its name.
    pub fn id(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    /// Finds what could only be a mistake.
    pub fn check(&self) -> Result<(), Flaw> {
        Flaw::check_name("name", &self.name)?;
        for (key, patterns) in [("allow_ids", &self.allow_ids), ("deny_ids", &self.deny_ids)] {
            // A denial that fits nothing would go unnoticed.
            if let Some(index) = patterns.iter().position(|pattern| fits_no_id(&pattern.to_string())) {
                return Err(Flaw::new(
                    format!("{key}[{index}]"),
                    "this fits no tool ID; expected a list of `namespace:name` or `namespace:*`",
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn contains(&self, id: &ToolId, tool: &Tool) -> bool {
        let has_tag = |wanted: &String| tool.tags().iter().any(|tag| tag.eq_ignore_ascii_case(wanted));
        self.policy == DefaultPolicy::AllowAll
            && passes(&self.namespace_filters, id.namespace())
            && self.tag_filters.iter().all(has_tag)
            && is_allowed(&self.allow_ids, id)
            && !self.deny_ids.iter().any(|pattern| pattern.matches(id.as_str()))
    }

    /// Whether it asks for the tools of `namespace` in a way that does not depend on what they turn out to be.
    pub(crate) fn asks_for_namespace(&self, namespace: &Namespace) -> bool {
        let all = format!("{namespace}:*");
        let could_allow =
            |pattern: &Pattern| pattern.matches(&all) || (pattern.has_colon() && pattern.could_match_in(namespace));
        self.policy == DefaultPolicy::AllowAll
            && passes(&self.namespace_filters, namespace.as_str())
            && self.tag_filters.is_empty()
            && (self.allow_ids.is_empty() || self.allow_ids.iter().any(could_allow))
            && !self.deny_ids.iter().any(|pattern| pattern.matches(&all))
    }

    pub(crate) fn lists_skill(&self, name: &str) -> bool {
        self.policy == DefaultPolicy::AllowAll && self.skills.iter().any(|pattern| pattern.matches(name))
    }
}

/// An empty filter passes everything.
fn passes(filter: &[Pattern], text: &str) -> bool {
    filter.is_empty() || filter.iter().any(|pattern| pattern.matches(text))
}

/// Whether a list of IDs that are allowed has `id`. An empty list allows everything.
pub(crate) fn is_allowed(allow_ids: &[Pattern], id: &ToolId) -> bool {
    allow_ids.is_empty() || allow_ids.iter().any(|pattern| pattern.allows(id.as_str()))
}

/// Whether no tool ID could match `pattern`: it is a bare name, has curly quotes, or is a list that lacks its brackets.
fn fits_no_id(pattern: &str) -> bool {
    let Some((namespace, _)) = pattern.split_once([':', '*']) else { return true };
    pattern.contains(", ") || !namespace.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// The name in a toolset's ID, which may come without its prefix.
pub(crate) fn name_in(id: &str) -> &str {
    id.strip_prefix(PREFIX).unwrap_or(id)
}
