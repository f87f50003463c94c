//! Warns of a rule or a filter that names a tool which does not exist. A misspelled name guards nothing, and nothing
//! else would show that.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use toolcrib_core::json::text;
use toolcrib_core::text::nearest;
use toolcrib_core::{Caller, ListKind, Pattern, Scope, Tool};

use super::{Catalog, Snapshot, Source, SourceState, SourceStatus};
use crate::skill;

/// How long a source's resources and prompts are waited for, to see whether a filter means one of those.
const LIBRARY_WAIT: Duration = Duration::from_secs(2);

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

/// The settings' mentions, and those that have been warned of.
#[derive(Default)]
pub(super) struct Mentions {
    all: Vec<Mention>,
    warned: HashSet<Mention>,
}

impl Mention {
    /// `setting` names the tool `id`, which may be a pattern.
    pub fn of_id(setting: impl Into<String>, id: impl ToString) -> Self {
        Self { setting: setting.into(), target: Target::Id(id.to_string()) }
    }

    pub(crate) fn of_name(setting: &str, name: &str) -> Self {
        Self { setting: setting.into(), target: Target::Name(name.into()) }
    }

    /// Whether it is certain that no tool fits. It is not while a source that could have one is loading or down.
    fn fits_nothing(&self, snapshot: &Snapshot) -> bool {
        let everything = Scope::default();
        let is_ready = |source: &SourceStatus| source.state == SourceState::Ready;
        let mut tools = snapshot.tools(&everything, |_| true);
        match &self.target {
            Target::Name(name) => snapshot.sources.iter().all(is_ready) && !tools.any(|tool| tool.id.name() == name),
            // A skill has an ID too, and a pattern for a whole namespace names no tool.
            Target::Id(id) if id.starts_with(skill::PREFIX) || id.ends_with(":*") || id.starts_with('*') => false,
            Target::Id(id) => {
                let pattern = Pattern::new(id);
                let mut candidates = snapshot.sources.iter().filter(|source| pattern.could_match_in(&source.namespace));
                if !candidates.all(is_ready) {
                    return false;
                }
                if id.contains('*') {
                    return !tools.any(|tool| pattern.matches(tool.id.as_str()));
                }
                snapshot.routes(id, &everything).next().is_none()
            }
        }
    }

    fn warn(&self, snapshot: &Snapshot) {
        let (Target::Id(named) | Target::Name(named)) = &self.target;
        let everything = Scope::default();
        let hint = match (snapshot.nearest(named, &everything, 1).pop(), &self.target) {
            (Some(near), Target::Id(_)) => format!("; did you mean `{near}`?"),
            (Some(near), Target::Name(_)) => format!("; did you mean `{}`?", near.name()),
            (None, _) => String::new(),
        };
        tracing::warn!("{} `{named}`, which is no tool{hint}", self.setting);
    }
}

impl Catalog {
    /// Replaces the mentions that are checked as sources load.
    pub(crate) fn set_mentions(&self, all: Vec<Mention>) {
        let mut mentions = self.0.mentions.lock();
        mentions.warned.retain(|mention| all.contains(mention));
        mentions.all = all;
        drop(mentions);
        // Until something has loaded, the sources are still being added.
        if self.snapshot().sources.iter().any(|source| source.state == SourceState::Ready) {
            self.check_mentions();
        }
    }

    /// Warns, once for each, of the mentions that fit no tool.
    pub(super) fn check_mentions(&self) {
        let snapshot = self.snapshot();
        let Mentions { all, warned } = &mut *self.0.mentions.lock();
        for mention in all.iter() {
            if !warned.contains(mention) && mention.fits_nothing(&snapshot) {
                mention.warn(&snapshot);
                warned.insert(mention.clone());
            }
        }
    }
}

impl Source {
    /// Warns of each name in the source's own settings that is not among the `tools` that it has listed.
    pub(super) async fn warn_of_typos(&self, tools: &[Tool]) {
        let Self { id, options, .. } = self;
        let skills = self.backend.skills().map(|skills| skills.skills()).unwrap_or_default();
        let names: Vec<_> = tools.iter().map(Tool::name).chain(skills.iter().map(|skill| &*skill.name)).collect();
        let hint = |word: &str| match nearest(word, names.iter().copied()) {
            Some(near) => format!("; did you mean `{near}`?"),
            None => String::new(),
        };

        for name in options.overrides.keys().filter(|name| !names.contains(&name.as_str())) {
            tracing::warn!("{id} has no tool `{name}` to override{}", hint(name));
        }

        if let Some(rule) = &options.confirm_when {
            for name in rule.texts_compared_with("name").into_iter().filter(|name| !names.contains(name)) {
                tracing::warn!("{id}: `confirm_when` names `{name}`, which is none of its tools{}", hint(name));
            }
            let prefix = format!("{}:", options.namespace);
            for tool_id in rule.texts_compared_with("tool") {
                let name = tool_id.strip_prefix(&prefix).or_else(|| tool_id.strip_prefix(skill::PREFIX));
                if name.is_none_or(|name| !names.contains(&name)) {
                    let hint = hint(name.unwrap_or(tool_id));
                    tracing::warn!("{id}: `confirm_when` names `{tool_id}`, which is no ID of its tools{hint}");
                }
            }
        }

        let filters = [
            ("include", &options.include),
            ("exclude", &options.exclude),
            ("includeTools", &options.include_tools),
            ("excludeTools", &options.exclude_tools),
        ];
        let mut library_names = None;
        for (key, patterns) in filters {
            for pattern in patterns {
                if names.iter().any(|name| options.fits(pattern, name)) {
                    continue;
                }
                if library_names.is_none() {
                    library_names = Some(self.resource_and_prompt_names().await);
                }
                if !library_names.iter().flatten().any(|name| options.fits(pattern, name)) {
                    tracing::warn!("{id}: `{key}` has `{pattern}`, which fits no tool{}", hint(&pattern.to_string()));
                }
            }
        }
    }

    async fn resource_and_prompt_names(&self) -> Vec<String> {
        let Some(library) = self.backend.resources_and_prompts() else {
            return Vec::new();
        };
        let kinds = [ListKind::Resources, ListKind::Templates, ListKind::Prompts];
        let lists = join_all(kinds.map(|kind| library.list(kind, false, &Caller::Local)));
        let mut names = Vec::new();
        for list in tokio::time::timeout(LIBRARY_WAIT, lists).await.unwrap_or_default().into_iter().flatten() {
            names.extend(list.iter().map(|item| text(item, "name").to_owned()));
        }
        names
    }
}
