//! What the operator says about the catalogue as a whole. It can change while the gateway runs.

use std::sync::Arc;

use arc_swap::ArcSwap;
use toolcrib_core::text::{clip, nearest};
use toolcrib_core::{Boundary, CallContext, ErrorCode, Namespace, Result, Tool, ToolError, ToolId};

use crate::catalog::Mention;
use crate::confirm::Confirmation;
use crate::skill::{Skill, SkillLimits};
use crate::toolset::{self, Toolset};

/// Toolsets, skills, and when to ask a person.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Policy {
    /// Of two toolsets with one name, the first counts.
    pub toolsets: Vec<Toolset>,
    /// Of two skills with one name, the first counts. These come before the skills of sources.
    pub skills: Vec<Arc<Skill>>,
    /// What a run of a skill may use.
    pub skill_limits: SkillLimits,
    /// The rules that hold for all sources, beside each source's own.
    pub confirmation: Confirmation,
    /// The tools that settings outside the policy name, so that a misspelled one is warned of.
    pub other_mentions: Vec<Mention>,
}

/// The policy that is in force. Clones share it, and see it replaced.
pub(crate) type LivePolicy = Arc<ArcSwap<Policy>>;

impl Policy {
    /// The toolset with that name or ID.
    pub fn toolset(&self, id: &str) -> Option<&Toolset> {
        self.toolsets.iter().find(|toolset| toolset.name == toolset::name_in(id))
    }

    pub(crate) fn visible_toolsets<'a>(&'a self, context: &'a CallContext) -> impl Iterator<Item = &'a Toolset> {
        self.toolsets.iter().filter(|toolset| context.scope().has_toolset(&toolset.name))
    }

    /// The toolset with that name or ID, if the caller has it.
    pub(crate) fn find_toolset(&self, id: &str, context: &CallContext) -> Result<&Toolset> {
        if let Some(toolset) = self.toolset(id)
            && context.scope().has_toolset(&toolset.name)
        {
            return Ok(toolset);
        }
        let names = self.visible_toolsets(context).map(|toolset| toolset.name.as_str());
        let hint = match nearest(toolset::name_in(id), names) {
            Some(name) => format!("Did you mean `{}{name}`?", toolset::PREFIX),
            None => "list_toolsets has those that there are.".into(),
        };
        Err(ToolError::new(ErrorCode::ToolsetNotFound, format!("there is no toolset `{}`. {hint}", clip(id, 200))))
    }

    /// Every tool that a rule or a filter names.
    pub(crate) fn mentions(&self) -> Vec<Mention> {
        let mut mentions = self.other_mentions.clone();
        for toolset in &self.toolsets {
            for (verb, patterns) in [("allows", &toolset.allow_ids), ("denies", &toolset.deny_ids)] {
                let setting = format!("toolset `{}` {verb}", toolset.name);
                mentions.extend(patterns.iter().map(|pattern| Mention::of_id(&setting, pattern)));
            }
        }
        for rule in &self.confirmation.when {
            let setting = "`confirmation.when` names";
            mentions.extend(rule.texts_compared_with("tool").into_iter().map(|id| Mention::of_id(setting, id)));
            mentions.extend(rule.texts_compared_with("name").into_iter().map(|name| Mention::of_name(setting, name)));
        }
        mentions
    }

    /// The URIs of the files of all its skills.
    pub(crate) fn skill_file_uris(&self) -> Vec<String> {
        self.skills.iter().flat_map(|skill| skill.files()).map(|file| file.uri).collect()
    }
}

/// `context`, narrowed to the tools of the toolset `name`.
pub(crate) fn confine_to_toolset(context: CallContext, name: &str, policy: &LivePolicy) -> CallContext {
    confine_to_toolsets(context, Arc::new([name.into()]), policy)
}

/// `context`, narrowed to the tools that are in any of the toolsets `names`.
pub(crate) fn confine_to_toolsets(context: CallContext, names: Arc<[String]>, policy: &LivePolicy) -> CallContext {
    context.narrowed(ToolsetBoundary { policy: policy.clone(), names })
}

/// Looks its toolsets up at each check, so that a call which has waited does not keep rights that have gone.
struct ToolsetBoundary {
    policy: LivePolicy,
    names: Arc<[String]>,
}

impl ToolsetBoundary {
    fn any_toolset(&self, test: impl Fn(&Toolset) -> bool) -> bool {
        let policy = self.policy.load();
        self.names.iter().filter_map(|name| policy.toolset(name)).any(test)
    }
}

impl Boundary for ToolsetBoundary {
    fn allows(&self, id: &ToolId, tool: &Tool) -> bool {
        self.any_toolset(|toolset| toolset.contains(id, tool))
    }

    fn reaches(&self, namespace: &Namespace) -> bool {
        self.any_toolset(|toolset| toolset.asks_for_namespace(namespace))
    }

    fn has_toolset(&self, name: &str) -> bool {
        self.names.iter().any(|id| toolset::name_in(id) == name)
    }
}
