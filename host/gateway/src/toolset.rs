//! Named parts of the catalogue.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::text::{clip, nearest};
use toolcrib_core::{Boundary, CallContext, ErrorCode, Namespace, Pattern, Result, Tool, ToolError, ToolId};

use crate::policy::LivePolicy;
use crate::{Flaw, Gateway, Policy};

const PREFIX: &str = "toolset:";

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
    policy: Stance,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Stance {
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
            if let Some(at) = patterns.iter().position(|it| fits_no_id(&it.to_string())) {
                return Err(Flaw::new(
                    format!("{key}[{at}]"),
                    "this fits no tool ID; expected a list of `namespace:name` or `namespace:*`",
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn holds(&self, id: &ToolId, tool: &Tool) -> bool {
        let has_tag = |wanted: &String| tool.tags().iter().any(|tag| tag.eq_ignore_ascii_case(wanted));
        self.policy == Stance::AllowAll
            && passes(&self.namespace_filters, id.namespace())
            && self.tag_filters.iter().all(has_tag)
            && is_allowed(&self.allow_ids, id)
            && !self.deny_ids.iter().any(|pattern| pattern.matches(id.as_str()))
    }

    /// Whether it asks for the tools of `namespace` in a way that does not depend on what they turn out to be.
    fn names(&self, namespace: &Namespace) -> bool {
        let all = format!("{namespace}:*");
        let could_allow = |it: &Pattern| it.matches(&all) || it.has_colon() && it.could_match_in(namespace);
        self.policy == Stance::AllowAll
            && passes(&self.namespace_filters, namespace.as_str())
            && self.tag_filters.is_empty()
            && (self.allow_ids.is_empty() || self.allow_ids.iter().any(could_allow))
            && !self.deny_ids.iter().any(|pattern| pattern.matches(&all))
    }

    pub(crate) fn lists_skill(&self, name: &str) -> bool {
        self.policy == Stance::AllowAll && self.skills.iter().any(|pattern| pattern.matches(name))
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

/// Such as a bare name, one in curly quotes, or several that lack the brackets of a list.
fn fits_no_id(pattern: &str) -> bool {
    let Some((namespace, _)) = pattern.split_once([':', '*']) else { return true };
    pattern.contains(", ") || !namespace.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// The name in a toolset's ID, which may come without its prefix.
pub(crate) fn name_in(id: &str) -> &str {
    id.strip_prefix(PREFIX).unwrap_or(id)
}

impl Policy {
    /// The toolset with that name or ID.
    pub fn toolset(&self, id: &str) -> Option<&Toolset> {
        self.toolsets.iter().find(|toolset| toolset.name == name_in(id))
    }

    pub(crate) fn visible_toolsets<'a>(&'a self, context: &'a CallContext) -> impl Iterator<Item = &'a Toolset> {
        self.toolsets.iter().filter(|toolset| context.scope().has_toolset(&toolset.name))
    }

    pub(crate) fn find_toolset(&self, id: &str, context: &CallContext) -> Result<&Toolset> {
        self.toolset(id).filter(|toolset| context.scope().has_toolset(&toolset.name)).ok_or_else(|| {
            let hint = match nearest(name_in(id), self.visible_toolsets(context).map(|it| it.name.as_str())) {
                Some(near) => format!("Did you mean `{PREFIX}{near}`?"),
                None => "list_toolsets has those that there are.".into(),
            };
            ToolError::new(ErrorCode::ToolsetNotFound, format!("there is no toolset `{}`. {hint}", clip(id, 200)))
        })
    }
}

/// Toolsets as they are at each moment, so that a call which has waited does not keep rights that have gone.
struct Confinement {
    policy: LivePolicy,
    names: Arc<[String]>,
}

impl Confinement {
    fn any(&self, test: impl Fn(&Toolset) -> bool) -> bool {
        let policy = self.policy.load();
        self.names.iter().filter_map(|name| policy.toolset(name)).any(test)
    }
}

impl Boundary for Confinement {
    fn allows(&self, id: &ToolId, tool: &Tool) -> bool {
        self.any(|toolset| toolset.holds(id, tool))
    }

    fn reaches(&self, namespace: &Namespace) -> bool {
        self.any(|toolset| toolset.names(namespace))
    }

    fn has_toolset(&self, name: &str) -> bool {
        self.names.iter().any(|own| name_in(own) == name)
    }
}

impl Gateway {
    pub(crate) fn within(&self, toolset: &str, context: CallContext) -> CallContext {
        self.within_any([toolset.into()].into(), context)
    }

    pub(crate) fn within_any(&self, names: Arc<[String]>, context: CallContext) -> CallContext {
        context.narrowed(Confinement { policy: self.policy.clone(), names })
    }
}
