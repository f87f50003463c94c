//! What the operator says about the catalogue as a whole. It can change while the gateway runs.

use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwap;
use toolcrib_core::ListKind;
use toolcrib_core::text::is_terminal_control;

use crate::{Confirmation, Gateway, Mention, Skill, SkillLimits, Toolset};

/// The most bytes in the name of a toolset, a skill or a step.
const MAX_NAME: usize = 128;

/// Toolsets, skills, and when to ask a person.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Policy {
    /// Of two with one name, the first counts.
    pub toolsets: Vec<Toolset>,
    /// The same. They come before the skills of sources.
    pub skills: Vec<Arc<Skill>>,
    /// What a run of a skill may use.
    pub skill_limits: SkillLimits,
    /// Beside each source's own rule.
    pub confirmation: Confirmation,
    /// The tools that settings outside the policy name, so that a misspelled one is warned of.
    pub other_mentions: Vec<Mention>,
}

impl Policy {
    /// Every tool that a rule or a filter names.
    fn mentions(&self) -> Vec<Mention> {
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
}

pub(crate) type LivePolicy = Arc<ArcSwap<Policy>>;

/// What is wrong with a definition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flaw {
    /// Where in it: `steps[1].bind.text`.
    pub path: String,
    /// What, and how to put it right.
    pub message: String,
}

impl Flaw {
    /// `message`, about the part at `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    pub(crate) fn check_name(path: &str, name: &str) -> Result<(), Self> {
        let is_fit =
            !name.trim().is_empty() && name.len() <= MAX_NAME && !name.contains(|c| is_terminal_control(c) || c == '/');
        is_fit
            .then_some(())
            .ok_or_else(|| Self::new(path, format!("expected 1 to {MAX_NAME} bytes of text with no `/`")))
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", self.path, self.message)
    }
}

impl std::error::Error for Flaw {}

impl Gateway {
    /// Replaces the policy. A request under way keeps to a toolset as that is from now on.
    pub fn apply(&self, policy: Policy) {
        let (new, news) = (Arc::new(policy), self.catalog.news());
        let old = self.policy.swap(new.clone());
        self.catalog.set_mentions(new.mentions());
        let files = |policy: &Policy| policy.skills.iter().flat_map(|skill| skill.resources()).collect::<Vec<_>>();
        if old.toolsets != new.toolsets {
            [ListKind::Tools, ListKind::Resources, ListKind::Prompts].into_iter().for_each(|kind| news.announce(kind));
        } else if files(&old) != files(&new) {
            news.announce(ListKind::Resources);
        }
    }
}
