//! Warns of a gateway-wide rule or filter that names a tool which does not exist. A misspelled name guards nothing,
//! and nothing else would show that.

use std::collections::HashSet;

use toolcrib_core::{Pattern, Scope};

use super::snapshot::Snapshot;
use super::status::SourceStatus;
use crate::names::SKILL_PREFIX;

/// A tool that a setting names.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Mention {
    /// How the warning starts, such as "toolset `reading` denies".
    setting: String,
    target: Target,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Target {
    /// A whole ID, which may be a pattern.
    Id(String),
    /// The name of a tool in any namespace.
    Name(String),
}

impl Mention {
    /// `setting` names the tool `id`, which may be a pattern.
    pub fn of_id(setting: impl Into<String>, id: impl ToString) -> Self {
        Self { setting: setting.into(), target: Target::Id(id.to_string()) }
    }

    /// `setting` names a tool called `name`, in any namespace.
    pub(crate) fn of_name(setting: &str, name: &str) -> Self {
        Self { setting: setting.into(), target: Target::Name(name.into()) }
    }

    /// Whether it is certain that no tool fits. That is never certain while a source that could have such a tool is
    /// loading or down.
    fn is_missing(&self, snapshot: &Snapshot) -> bool {
        match &self.target {
            Target::Id(id) => is_id_missing(id, snapshot),
            Target::Name(name) => is_name_missing(name, snapshot),
        }
    }

    fn warn(&self, snapshot: &Snapshot) {
        let (Target::Id(named) | Target::Name(named)) = &self.target;
        let everything = Scope::everything();
        let hint = match snapshot.nearest(named, &everything, 1).pop() {
            Some(nearest) => match self.target {
                Target::Id(_) => format!("; did you mean `{nearest}`?"),
                Target::Name(_) => format!("; did you mean `{}`?", nearest.name()),
            },
            None => String::new(),
        };
        tracing::warn!("{} `{named}`, which is no tool{hint}", self.setting);
    }
}

fn is_name_missing(name: &str, snapshot: &Snapshot) -> bool {
    if !snapshot.sources.iter().all(SourceStatus::is_ready) {
        return false;
    }
    let everything = Scope::everything();
    let exists = snapshot.tools(&everything, |_| true).any(|tool| tool.id.name() == name);
    !exists
}

fn is_id_missing(id: &str, snapshot: &Snapshot) -> bool {
    // A skill has an ID too, and a pattern for whole namespaces names no tool.
    if id.starts_with(SKILL_PREFIX) || id.ends_with(":*") || id.starts_with('*') {
        return false;
    }
    let pattern = Pattern::new(id);
    let mut candidates = snapshot.sources.iter().filter(|source| pattern.could_match_in(&source.namespace));
    if !candidates.all(SourceStatus::is_ready) {
        return false;
    }
    let everything = Scope::everything();
    let exists = if id.contains('*') {
        snapshot.tools(&everything, |_| true).any(|tool| pattern.matches(tool.id.as_str()))
    } else {
        snapshot.routes(id, &everything).next().is_some()
    };
    !exists
}

/// The settings' mentions, and which of them have been warned of.
#[derive(Default)]
pub(super) struct Mentions {
    all: Vec<Mention>,
    warned: HashSet<Mention>,
}

impl Mentions {
    /// A mention that stays is not warned of again.
    pub fn replace(&mut self, mentions: Vec<Mention>) {
        self.warned.retain(|mention| mentions.contains(mention));
        self.all = mentions;
    }

    /// Warns, once for each, of the mentions that fit no tool.
    pub fn warn_of_missing_tools(&mut self, snapshot: &Snapshot) {
        for mention in &self.all {
            if !self.warned.contains(mention) && mention.is_missing(snapshot) {
                mention.warn(snapshot);
                self.warned.insert(mention.clone());
            }
        }
    }
}
