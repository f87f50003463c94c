//! Warns of a name in a source's own settings that is none of its tools. A misspelled name guards nothing, and nothing
//! else would show that.

use std::time::Duration;

use futures_util::future::join_all;
use toolcrib_core::json::text;
use toolcrib_core::text::nearest;
use toolcrib_core::{Caller, ListKind, Tool};

use super::source::Source;
use crate::names::SKILL_PREFIX;

/// How long a source's resources and prompts are waited for, to see whether a filter means one of those.
const RESOURCES_AND_PROMPTS_WAIT: Duration = Duration::from_secs(2);

/// Warns of each name in the settings of `source` that is not among its skills or the `tools` that it has listed.
pub(super) async fn warn_of_typos(source: &Source, tools: &[Tool]) {
    let skills = source.backend.skills().map(|skills| skills.skills()).unwrap_or_default();
    let mut names: Vec<&str> = tools.iter().map(Tool::name).collect();
    names.extend(skills.iter().map(|skill| &*skill.name));

    check_overrides(source, &names);
    check_confirmation_rule(source, &names);
    check_filters(source, &names).await;
}

fn check_overrides(source: &Source, names: &[&str]) {
    for name in source.options.overrides.keys() {
        if !names.contains(&name.as_str()) {
            tracing::warn!("{} has no tool `{name}` to override{}", source.id, suggestion(name, names));
        }
    }
}

fn check_confirmation_rule(source: &Source, names: &[&str]) {
    let Source { id, options, .. } = source;
    let Some(rule) = &options.confirm_when else {
        return;
    };
    for name in rule.texts_compared_with("name") {
        if !names.contains(&name) {
            let hint = suggestion(name, names);
            tracing::warn!("{id}: `confirm_when` names `{name}`, which is none of its tools{hint}");
        }
    }
    let namespace_prefix = format!("{}:", options.namespace);
    for tool_id in rule.texts_compared_with("tool") {
        let name = tool_id.strip_prefix(&namespace_prefix).or_else(|| tool_id.strip_prefix(SKILL_PREFIX));
        let exists = name.is_some_and(|name| names.contains(&name));
        if !exists {
            let hint = suggestion(name.unwrap_or(tool_id), names);
            tracing::warn!("{id}: `confirm_when` names `{tool_id}`, which is no ID of its tools{hint}");
        }
    }
}

async fn check_filters(source: &Source, names: &[&str]) {
    let Source { id, options, .. } = source;
    let filters = [
        ("include", &options.include),
        ("exclude", &options.exclude),
        ("includeTools", &options.include_tools),
        ("excludeTools", &options.exclude_tools),
    ];
    // The resources and prompts are listed at most once, and only if a pattern fits no tool.
    let mut other_names = None;
    for (key, patterns) in filters {
        for pattern in patterns {
            if names.iter().any(|name| options.matches_widely(pattern, name)) {
                continue;
            }
            if other_names.is_none() {
                other_names = Some(list_resource_and_prompt_names(source).await);
            }
            if other_names.iter().flatten().any(|name| options.matches_widely(pattern, name)) {
                continue;
            }
            let hint = suggestion(&pattern.to_string(), names);
            tracing::warn!("{id}: `{key}` has `{pattern}`, which fits no tool{hint}");
        }
    }
}

/// A list that fails is left out, and if any takes too long, all are.
async fn list_resource_and_prompt_names(source: &Source) -> Vec<String> {
    let Some(resources_and_prompts) = source.backend.resources_and_prompts() else {
        return Vec::new();
    };
    let kinds = [ListKind::Resources, ListKind::Templates, ListKind::Prompts];
    let listing = join_all(kinds.map(|kind| resources_and_prompts.list(kind, false, &Caller::Local)));
    let Ok(lists) = tokio::time::timeout(RESOURCES_AND_PROMPTS_WAIT, listing).await else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for list in lists.into_iter().flatten() {
        names.extend(list.iter().map(|item| text(item, "name").to_owned()));
    }
    names
}

/// The end of a warning, which offers the one of `names` that is nearest to `wrong`. It is empty if none is near.
fn suggestion(wrong: &str, names: &[&str]) -> String {
    match nearest(wrong, names.iter().copied()) {
        Some(name) => format!("; did you mean `{name}`?"),
        None => String::new(),
    }
}
